// ---- Levels of detail and meshlets ----

/**
 * Gershgorin's bound on the largest eigenvalue of transpose(M) * M. It is exact unless M has shear.
 * @param {Float32Array} matrix
 */
function computeMaxSquaredScale(matrix) {
  /** @type {(i: number, j: number) => number} */
  const dotColumns = (i, j) =>
    Math.abs(matrix[i] * matrix[j] + matrix[4 + i] * matrix[4 + j] + matrix[8 + i] * matrix[8 + j]);
  return Math.max(...[0, 1, 2].map((i) => dotColumns(i, 0) + dotColumns(i, 1) + dotColumns(i, 2)));
}

/**
 * Returns the record of `level`, whose draws are in `file.lodDraws` and index `file.lodIndices`. Returns null for
 * level 0, whose draws are in `file.draws`, and for a level that the mesh does not have.
 * @param {MpkFile} file
 * @param {number} meshIndex
 * @param {number} level
 */
export function getLod(file, meshIndex, level) {
  if (meshIndex >= file.meshLods.length) return null;
  const { firstLod, lodCount } = file.meshLods.get(meshIndex);
  return level >= 1 && level <= lodCount ? file.lods.get(firstLod + level - 1) : null;
}

/**
 * Returns the coarsest level of a mesh whose error covers at most `maxPixels`; 0 if the mesh has no other.
 * @param {MpkFile} file
 * @param {number} meshIndex
 * @param {Float32Array | null} matrix The instance's, or null for the identity.
 * @param {number} distance The view-space depth of the nearest point of the instance, in world units.
 * @param {number} verticalFov In radians.
 * @param {number} viewportHeight In pixels.
 * @param {number} maxPixels
 */
export function selectLod(file, meshIndex, matrix, distance, verticalFov, viewportHeight, maxPixels) {
  if (!(distance > 0 && verticalFov > 0 && verticalFov < 3.1415 && viewportHeight > 0 && maxPixels >= 0)) return 0;
  const scale = matrix ? Math.sqrt(computeMaxSquaredScale(matrix)) : 1;
  const maxError = (2 * distance * Math.tan(verticalFov / 2) * maxPixels) / viewportHeight;
  let level = 0;
  while ((getLod(file, meshIndex, level + 1)?.error ?? NaN) * scale <= maxError) level++;
  return level;
}

/**
 * Returns null if the file has no meshlets.
 * @param {MpkFile} file
 * @param {MpkDraw} draw A record of `file.draws` or `file.lodDraws`.
 */
export function getMeshletRange(file, draw) {
  if (!file.meshletRanges.length) return null;
  return file.meshletRanges.get(draw.recordIndex + (draw.span.tag === "DRAW" ? 0 : file.draws.length));
}

/**
 * Returns true only if every triangle of `meshlet` is a culled back face when seen from `eye`.
 * @param {MpkMeshlet} meshlet
 * @param {ArrayLike<number>} eye In mesh space.
 */
export function isMeshletBackfacing({ center, radius, coneAxis, coneCutoff }, eye) {
  const x = center[0] - eye[0];
  const y = center[1] - eye[1];
  const z = center[2] - eye[2];
  return x * coneAxis[0] + y * coneAxis[1] + z * coneAxis[2] - radius > Math.abs(coneCutoff) * Math.hypot(x, y, z);
}
