// ---- Interpolation of tracks, with steps ----

/**
 * Returns the fractional sample index, clamped to the clip. NaN is treated as 0.
 * @param {MpkClip} clip
 * @param {number} seconds
 */
function getSamplePosition(clip, seconds) {
  const position = seconds * clip.sampleRate;
  return position > 0 ? Math.min(position, clip.sampleCount - 1) : 0;
}

/**
 * Rounds down, with a tolerance: the rounding of a frame's time must not delay a step by a frame.
 * @param {number} position
 */
function snapPosition(position) {
  return Math.floor(position * (1 + 2 ** -22) + 1e-4);
}

/**
 * Returns how many of the `count` ascending values from `samples[first]` are at most `sample`.
 * @param {Uint32Array} samples
 * @param {number} first
 * @param {number} count
 * @param {number} sample
 */
function countSamples(samples, first, count, sample) {
  let low = 0;
  while (low < count) {
    const middle = Math.floor((low + count) / 2);
    if (samples[first + middle] <= sample) low = middle + 1;
    else count = middle;
  }
  return low;
}

/**
 * Returns the left limit of the step that ends the interval at `position`, or null if there is none.
 * @param {MpkFile} file
 * @param {number} rangeIndex An index into `file.stepRanges`.
 * @param {number} width The floats of one sample.
 * @param {number} position
 */
function findLeftLimit(file, rangeIndex, width, position) {
  if (!file.stepRanges.length) return null;
  const { firstStep, stepCount, firstValue } = file.stepRanges.get(rangeIndex);
  const sample = Math.floor(position);
  const step = countSamples(file.steps, firstStep, stepCount, sample);
  if (step === stepCount || file.steps[firstStep + step] !== sample + 1) return null;
  return file.stepValues.subarray(firstValue + step * width);
}

/**
 * @param {Float32Array} samples
 * @param {number} width The floats of one sample.
 * @param {number} position
 * @param {Float32Array | null} leftLimit
 * @param {Float32Array | Float64Array} result
 * @param {number} resultOffset
 */
function interpolateSamples(samples, width, position, leftLimit, result, resultOffset) {
  const last = samples.length / width - 1;
  const sample = Math.min(Math.floor(position), last);
  const start = (leftLimit && sample < last && snapPosition(position) > sample ? sample + 1 : sample) * width;
  const isHeld = sample === last || start !== sample * width;
  for (let i = 0; i < width; i++) {
    const before = samples[start + i];
    const after = isHeld ? before : leftLimit ? leftLimit[i] : samples[start + width + i];
    result[resultOffset + i] = before + (after - before) * (position - sample);
  }
}

/**
 * Samples `track` of `file` into the joint or morph target `target` of `pose`.
 * @param {MpkFile} file
 * @param {MpkTrack} track
 * @param {number} position
 * @param {MpkPose} pose
 */
function sampleTrack(file, track, position, pose, target = track.target) {
  const { property, firstValue } = track;
  const width = TRACK_WIDTHS[property];
  const samples = file.values.subarray(firstValue, firstValue + track.sampleCount * width);
  const leftLimit = findLeftLimit(file, track.recordIndex, width, position);
  const isWeight = property === MPK_TRACK_WEIGHT;
  const offset = isWeight ? target : target * MPK_TRANSFORM_LENGTH + TRANSFORM_OFFSETS[property];
  interpolateSamples(samples, width, position, leftLimit, isWeight ? pose.morphWeights : pose.transforms, offset);
}
