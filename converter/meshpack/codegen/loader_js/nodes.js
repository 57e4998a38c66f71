// ---- Node lookup, properties and node matrices. A file without a hierarchy has no nodes and no properties. ----

/**
 * An integer is a bigint only if a number cannot represent it. A node reference is an `MpkNode` or null.
 * @typedef {boolean | number | bigint | string | MpkNode | null | MpkPropertyValue[] | MpkPropertyGroup} MpkPropertyValue
 * @typedef {{[name: string]: MpkPropertyValue | undefined}} MpkPropertyGroup
 */

/**
 * @param {MpkFile} file
 * @param {string} name
 */
export function findNode(file, name) {
  return file.nodes.find((node) => node.name === name);
}

/**
 * @param {MpkFile} file
 * @param {MpkNode | null} parent Null gives null.
 * @param {string} name
 */
export function findChild(file, parent, name) {
  return parent && file.nodes.find((node) => node.parent === parent.recordIndex && node.name === name);
}

/**
 * Returns a group of custom properties as an object with no prototype.
 * @param {MpkFile} file
 * @param {number | undefined} group The `properties` field of a record. -1 and undefined give an empty object.
 * @returns {MpkPropertyGroup}
 */
export function readProperties(file, group) {
  const members = Object.create(null);
  if (group === undefined || group < 0) return members;
  const { type, firstChild, childCount } = file.properties.get(group);
  if (type !== MPK_PROPERTY_GROUP) return members;
  for (const member of file.properties.getRange(firstChild, childCount)) {
    if (!(member.name in members)) members[member.name] = readPropertyValue(file, member);
  }
  return members;
}

/**
 * @param {MpkFile} file
 * @param {MpkProperty} property
 * @returns {MpkPropertyValue}
 */
function readPropertyValue(file, property) {
  switch (property.type) {
    case MPK_PROPERTY_BOOL:
      return property.integer === 1n;
    case MPK_PROPERTY_INT:
      return Number.isSafeInteger(Number(property.integer)) ? Number(property.integer) : property.integer;
    case MPK_PROPERTY_FLOAT:
      return property.real;
    case MPK_PROPERTY_STRING:
      return property.span.container.getString(property.stringOffset);
    case MPK_PROPERTY_NODE:
      return property.node < 0 ? null : file.nodes.get(property.node);
    case MPK_PROPERTY_ARRAY: {
      const elements = file.properties.getRange(property.firstChild, property.childCount);
      return Array.from(elements, (element) => readPropertyValue(file, element));
    }
    default:
      return readProperties(file, property.recordIndex);
  }
}

/**
 * Returns the local matrix of each node at `seconds`, clamped to the clip's duration.
 * @param {MpkFile} file
 * @param {MpkClip | null} clip Null gives the rest pose.
 * @param {number} seconds
 * @param {Float32Array} matrices
 */
export function sampleNodes(file, clip, seconds, matrices = new Float32Array(file.nodes.length * MPK_MATRIX_LENGTH)) {
  for (const node of file.nodes) matrices.set(node.matrix, node.recordIndex * MPK_MATRIX_LENGTH);
  const transform = new Float32Array(MPK_TRANSFORM_LENGTH);
  for (const track of file.nodeTracks) {
    if (track.clip !== clip?.recordIndex) continue;
    const position = getSamplePosition(clip, seconds);
    const leftLimits = findLeftLimit(file, file.tracks.length + track.recordIndex, MPK_TRANSFORM_LENGTH, position);
    let start = track.firstValue;
    for (const [property, sampleCount] of [track.translationCount, track.rotationCount, track.scaleCount].entries()) {
      const width = TRACK_WIDTHS[property];
      const samples = file.nodeValues.subarray(start, start + sampleCount * width);
      const offset = TRANSFORM_OFFSETS[property];
      interpolateSamples(samples, width, position, leftLimits && leftLimits.subarray(offset), transform, offset);
      start += samples.length;
    }
    const matrix = composeMatrix(transform, getMatrix(matrices, track.node));
    multiplyMatrices(track.baseMatrix, matrix, matrix);
  }
  return matrices;
}

/**
 * Returns the world matrix of each node.
 * @param {MpkFile} file
 * @param {Float32Array} localMatrices
 * @param {Float32Array | null} skinMatrices For nodes that are attached to joints. If null, they follow their parents.
 * @param {Float32Array} matrices
 */
export function computeNodeMatrices(
  file,
  localMatrices,
  skinMatrices,
  matrices = new Float32Array(localMatrices.length),
) {
  matrices.set(localMatrices);
  for (const node of file.nodes) {
    const matrix = getMatrix(matrices, node.recordIndex);
    if (skinMatrices && node.attachment >= 0) {
      const attachment = file.attachments.get(node.attachment);
      multiplyMatrices(attachment.matrix, matrix, matrix);
      multiplyMatrices(getMatrix(skinMatrices, attachment.joint), matrix, matrix);
    } else if (node.parent >= 0) {
      multiplyMatrices(getMatrix(matrices, node.parent), matrix, matrix);
    }
  }
  return matrices;
}

/**
 * Returns the matrices that replace those of `file.instances` when drawing.
 * @param {MpkFile} file
 * @param {Float32Array} worldMatrices The result of `computeNodeMatrices`.
 * @param {Float32Array} matrices
 */
export function computeInstanceMatrices(
  file,
  worldMatrices,
  matrices = new Float32Array(file.instances.length * MPK_MATRIX_LENGTH),
) {
  for (const instance of file.instances) matrices.set(instance.matrix, instance.recordIndex * MPK_MATRIX_LENGTH);
  for (const { recordIndex, node, meshMatrix } of file.instanceNodes) {
    if (node >= 0) multiplyMatrices(getMatrix(worldMatrices, node), meshMatrix, getMatrix(matrices, recordIndex));
  }
  return matrices;
}
