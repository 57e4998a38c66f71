// ---- Validation of levels of detail and meshlets ----

/** @param {MpkFile} file */
function checkLods(file) {
  const lods = new RangeSequence("LODS", file.lods.length);
  const draws = new RangeSequence("LDRW", file.lodDraws.length);
  checkOptionalCount("MLOD", file.meshLods.length, file.meshes.length, "DIRECTORY");
  const hasSameSize = file.lodIndices.BYTES_PER_ELEMENT === file.indices.BYTES_PER_ELEMENT;
  checkCondition(
    !file.lodIndices.length || hasSameSize,
    "DIRECTORY",
    "LIDX: the record size differs from that of INDX",
  );
  for (const levels of file.meshLods) {
    checkLimit(levels, "radius", Infinity, "VALUE");
    lods.appendRange(levels, "firstLod", levels.lodCount);
    let minError = 0;
    for (const lod of file.lods.getRange(levels.firstLod, levels.lodCount)) {
      checkLimit(lod, "error", Infinity, "VALUE", minError);
      checkField(lod, "drawCount", lod.drawCount > 0, "RANGE", "at least 1");
      draws.appendRange(lod, "firstDraw", lod.drawCount);
      for (const draw of file.lodDraws.getRange(lod.firstDraw, lod.drawCount)) {
        checkField(draw, "mesh", draw.mesh === levels.recordIndex, "RANGE", "the mesh of its level");
      }
      minError = lod.error;
    }
  }
  lods.checkCoverage();
  draws.checkCoverage();
  checkDraws(file, file.lodDraws, "LIDX", file.lodIndices);
}

/**
 * @param {MpkFile} file
 * @param {MpkMeshlet} meshlet
 * @param {MpkMesh} mesh
 */
function checkMeshletIndices(file, { firstVertex, vertexCount, firstTriangle, triangleCount }, mesh) {
  const vertices = file.meshletVertices.subarray(firstVertex, firstVertex + vertexCount);
  checkElements("MLVX", vertices, mesh.firstVertex + mesh.vertexCount, "INDEX", mesh.firstVertex);
  for (let index = firstTriangle; index < firstTriangle + triangleCount; index++) {
    const word = file.meshletTriangles[index];
    const maxCorner = Math.max(word & 0xff, (word >> 8) & 0xff, (word >> 16) & 0xff);
    if (maxCorner < vertexCount) continue;
    throw new MpkError("INDEX", `MLTR[${index}]: a corner is ${maxCorner}: expected a value in [0, ${vertexCount})`);
  }
}

/** @param {MpkFile} file */
function checkMeshlets(file) {
  const meshlets = new RangeSequence("MLET", file.meshlets.length);
  const drawCount = file.draws.length;
  const vertices = new RangeSequence("MLVX", file.meshletVertices.length);
  const triangles = new RangeSequence("MLTR", file.meshletTriangles.length);
  checkOptionalCount("MLRG", file.meshletRanges.length, drawCount + file.lodDraws.length, "DIRECTORY");
  for (const range of file.meshletRanges) {
    const index = range.recordIndex;
    const draw = index < drawCount ? file.draws.get(index) : file.lodDraws.get(index - drawCount);
    const mesh = file.meshes.get(draw.mesh);
    const firstTriangle = triangles.end;
    meshlets.appendRange(range, "firstMeshlet", range.meshletCount);
    for (const meshlet of file.meshlets.getRange(range.firstMeshlet, range.meshletCount)) {
      checkLimit(meshlet, "radius", Infinity, "VALUE");
      checkLimit(meshlet, "vertexCount", MPK_MAX_MESHLET_VERTICES + 1, "RANGE", 1);
      checkLimit(meshlet, "triangleCount", MPK_MAX_MESHLET_TRIANGLES + 1, "RANGE", 1);
      vertices.appendRange(meshlet, "firstVertex", meshlet.vertexCount);
      triangles.appendRange(meshlet, "firstTriangle", meshlet.triangleCount);
      checkMeshletIndices(file, meshlet, mesh);
    }
    const hasEveryTriangle = (triangles.end - firstTriangle) * 3 === draw.indexCount;
    checkField(range, "meshletCount", hasEveryTriangle, "RANGE", "meshlets with as many triangles as the draw");
  }
  for (const sequence of [meshlets, vertices, triangles]) sequence.checkCoverage();
}
