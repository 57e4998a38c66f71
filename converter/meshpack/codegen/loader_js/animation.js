// ---- Clip sampling and joint matrices. A function that is not given its output array allocates it. ----

/** The floats of a transform: translation (3), rotation (x, y, z, w) and scale (3). */
export const MPK_TRANSFORM_LENGTH = 10;
/** The floats of a matrix. */
export const MPK_MATRIX_LENGTH = 12;
const TRANSFORM_OFFSETS = [0, 3, 7]; // By the `property` of a track.
const temporaryMatrix = new Float32Array(MPK_MATRIX_LENGTH);

/**
 * @typedef {object} MpkPose
 * @property {Float32Array} transforms The local transform of each joint.
 * @property {Float32Array} morphWeights
 */

/** @param {MpkClip} clip */
export function getClipDuration(clip) {
  return (clip.sampleCount - 1) / clip.sampleRate;
}

/**
 * Returns a view of element `index` of an array of matrices.
 * @param {Float32Array} matrices
 * @param {number} index
 */
export function getMatrix(matrices, index) {
  return matrices.subarray(index * MPK_MATRIX_LENGTH, (index + 1) * MPK_MATRIX_LENGTH);
}

/**
 * Returns a view of the transform of joint `index`.
 * @param {MpkPose} pose
 * @param {number} index
 */
export function getTransform(pose, index) {
  return pose.transforms.subarray(index * MPK_TRANSFORM_LENGTH, (index + 1) * MPK_TRANSFORM_LENGTH);
}

/**
 * @param {MpkJoint} joint
 * @param {MpkPose} pose
 */
function resetJoint(joint, pose) {
  const offset = joint.recordIndex * MPK_TRANSFORM_LENGTH;
  pose.transforms.set(joint.translation, offset);
  pose.transforms.set(joint.rotation, offset + TRANSFORM_OFFSETS[MPK_TRACK_ROTATION]);
  pose.transforms.set(joint.scale, offset + TRANSFORM_OFFSETS[MPK_TRACK_SCALE]);
}

/**
 * @param {MpkFile} file
 * @returns {MpkPose}
 */
function allocatePose({ joints, morphs }) {
  return {
    transforms: new Float32Array(joints.length * MPK_TRANSFORM_LENGTH),
    morphWeights: new Float32Array(morphs.length),
  };
}

/**
 * Returns the pose at `seconds`, clamped to the clip's duration. Rotations are not normalized.
 * @param {MpkFile} file
 * @param {MpkClip | null} clip Null gives the rest pose.
 * @param {number} seconds
 */
export function sampleClip(file, clip, seconds, pose = allocatePose(file)) {
  for (const joint of file.joints) resetJoint(joint, pose);
  for (const morph of file.morphs) pose.morphWeights[morph.recordIndex] = morph.weight;
  if (!clip) return pose;
  const position = getSamplePosition(clip, seconds);
  for (const track of file.tracks.getRange(clip.firstTrack, clip.trackCount)) sampleTrack(file, track, position, pose);
  return pose;
}

/**
 * Returns translation * rotation * scale.
 * @param {Float32Array} transform
 * @param {Float32Array} result
 */
export function composeMatrix(transform, result = new Float32Array(MPK_MATRIX_LENGTH)) {
  const [tx, ty, tz, x, y, z, w, sx, sy, sz] = transform;
  // `k` normalizes the quaternion without a square root.
  const normSquared = x * x + y * y + z * z + w * w;
  const k = normSquared > 0 ? 2 / normSquared : 0;
  result.set([
    sx * (1 - k * (y * y + z * z)),
    sy * k * (x * y - z * w),
    sz * k * (x * z + y * w),
    tx,
    sx * k * (x * y + z * w),
    sy * (1 - k * (x * x + z * z)),
    sz * k * (y * z - x * w),
    ty,
    sx * k * (x * z - y * w),
    sy * k * (y * z + x * w),
    sz * (1 - k * (x * x + y * y)),
    tz,
  ]);
  return result;
}

/**
 * Returns a * b, which applies `b` first.
 * @param {Float32Array} a
 * @param {Float32Array} b
 * @param {Float32Array} result It may be `a` or `b`.
 */
export function multiplyMatrices(a, b, result = new Float32Array(MPK_MATRIX_LENGTH)) {
  for (let row = 0; row < MPK_MATRIX_LENGTH; row += 4) {
    for (let j = 0; j < 4; j++) {
      temporaryMatrix[row + j] =
        a[row] * b[j] + a[row + 1] * b[4 + j] + a[row + 2] * b[8 + j] + (j === 3 ? a[row + 3] : 0);
    }
  }
  result.set(temporaryMatrix);
  return result;
}

/**
 * Returns the world matrix of each joint, for attaching objects to it.
 * @param {MpkFile} file
 * @param {MpkPose} pose
 * @param {Float32Array} matrices
 */
export function computeJointMatrices(file, pose, matrices = new Float32Array(file.joints.length * MPK_MATRIX_LENGTH)) {
  for (const { recordIndex, parent } of file.joints) {
    const matrix = composeMatrix(getTransform(pose, recordIndex), getMatrix(matrices, recordIndex));
    if (parent >= 0) multiplyMatrices(getMatrix(matrices, parent), matrix, matrix);
  }
  return matrices;
}

/**
 * Returns each joint's world matrix times its inverse bind matrix, for a skinning shader.
 * @param {MpkFile} file
 * @param {MpkPose} pose
 * @param {Float32Array} matrices
 */
export function computeSkinMatrices(file, pose, matrices = new Float32Array(file.joints.length * MPK_MATRIX_LENGTH)) {
  computeJointMatrices(file, pose, matrices);
  for (const joint of file.joints) {
    const matrix = getMatrix(matrices, joint.recordIndex);
    multiplyMatrices(matrix, joint.inverseBind, matrix);
  }
  return matrices;
}
