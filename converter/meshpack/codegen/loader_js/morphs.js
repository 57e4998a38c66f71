// ---- Morph targets. `deltas` has six floats for each vertex of the file: position, then normal. ----

/**
 * Adds the weighted targets to `deltas`, or zeroes the elements that they move if `shouldClear` is true.
 * @param {MpkFile} file
 * @param {Float32Array} morphWeights
 * @param {Float32Array} deltas
 * @param {boolean} shouldClear
 */
function updateDeltas(file, morphWeights, deltas, shouldClear) {
  const { sparseCounts, deltaVertices } = file;
  const isSparse = sparseCounts.length > 0;
  const values = file.deltas.span.createArray(Float32Array);
  for (const { firstVertex, vertexCount, firstMorph, morphCount } of file.meshes) {
    for (let morph = firstMorph; morph < firstMorph + morphCount; morph++) {
      const weight = morphWeights[morph];
      if (weight === 0) continue;
      const first = file.morphs.get(morph).firstDelta;
      const count = isSparse ? sparseCounts[morph] : vertexCount;
      for (let i = 0; i < count; i++) {
        const source = (first + i) * 6;
        const sum = (firstVertex + (isSparse ? deltaVertices[first + i] : i)) * 6;
        for (let j = 0; j < 6; j++) deltas[sum + j] = shouldClear ? 0 : deltas[sum + j] + weight * values[source + j];
      }
    }
  }
  return deltas;
}

/**
 * Adds every morph target times its weight to `deltas`, in time proportional to the stored deltas of the targets
 * with a nonzero weight.
 * @param {MpkFile} file
 * @param {Float32Array} morphWeights
 * @param {Float32Array} deltas
 */
export function applyMorphs(file, morphWeights, deltas = new Float32Array(file.info.vertexCount * 6)) {
  return updateDeltas(file, morphWeights, deltas, false);
}

/**
 * Zeroes the elements of `deltas` that `applyMorphs` changes for the same weights, in similar time.
 * @param {MpkFile} file
 * @param {Float32Array} morphWeights
 * @param {Float32Array} deltas
 */
export function clearMorphs(file, morphWeights, deltas) {
  return updateDeltas(file, morphWeights, deltas, true);
}
