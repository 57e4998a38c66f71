// ---- Skins, and binding by joint name ----

const DEFAULT_CLIP_EXTENSION = Object.freeze({
  skin: -1,
  isLooping: 0,
  firstEvent: 0,
  eventCount: 0,
  firstVisibilityTrack: 0,
  visibilityTrackCount: 0,
  firstRootSample: 0,
  rootSampleCount: 0,
});

/**
 * @param {MpkFile} file
 * @param {string} name
 */
export function findJoint(file, name) {
  return file.joints.find((joint) => joint.name === name);
}

/**
 * @param {MpkFile} file
 * @param {string} name
 */
export function findSkin(file, name) {
  return file.skins.find((skin) => skin.name === name);
}

/**
 * Returns the default values if `clip` is null or the file has no CLPX section.
 * @param {MpkFile} file
 * @param {MpkClip | null} clip
 * @returns {Omit<MpkClipExtension, keyof MpkRecord>}
 */
export function getClipExtension(file, clip) {
  return clip && file.clipExtensions.length ? file.clipExtensions.get(clip.recordIndex) : DEFAULT_CLIP_EXTENSION;
}

/**
 * Returns the first skin that deforms `mesh`, or null.
 * @param {MpkFile} file
 * @param {MpkMesh} mesh
 */
export function getMeshSkin(file, mesh) {
  const skin = file.meshSkins[mesh.recordIndex] ?? -1;
  return skin < 0 ? null : file.skins.get(skin);
}

/**
 * Returns the only skin that `clip` animates, or null.
 * @param {MpkFile} file
 * @param {MpkClip | null} clip
 */
export function getClipSkin(file, clip) {
  const { skin } = getClipExtension(file, clip);
  return skin < 0 ? null : file.skins.get(skin);
}

/**
 * Returns the joints of `skin`, or all if it is null, by index. Names are without the prefix "SKIN/".
 * @param {MpkFile} file
 * @param {MpkSkin | null} skin
 */
function listUnprefixedNames(file, skin) {
  const joints = skin ? file.joints.getRange(skin.firstJoint, skin.jointCount) : file.joints;
  const names = new Map(Array.from(joints, (joint) => [joint.recordIndex, joint.name]));
  for (const { name: skinName, firstJoint, jointCount } of skin ? [skin] : file.skins) {
    for (const { name, recordIndex } of file.joints.getRange(firstJoint, jointCount)) {
      if (name.startsWith(`${skinName}/`)) names.set(recordIndex, name.slice(skinName.length + 1));
    }
  }
  return names;
}

/**
 * Finds "Head", also if it is stored as "Hero/Head" in the skin "Hero".
 * @param {MpkFile} file
 * @param {MpkSkin | null} skin Null searches every joint.
 * @param {string} name
 */
export function findSkinJoint(file, skin, name) {
  for (const [joint, jointName] of listUnprefixedNames(file, skin)) {
    if (jointName === name) return file.joints.get(joint);
  }
  return null;
}

/**
 * Like `sampleClip`, but writes only the joints of `skin` and the morph weights of its meshes.
 * @param {MpkFile} file
 * @param {MpkSkin | null} skin Null stands for the whole file.
 * @param {MpkClip | null} clip
 * @param {number} seconds
 */
export function sampleSkin(file, skin, clip, seconds, pose = sampleClip(file, null, 0)) {
  if (!skin) return sampleClip(file, clip, seconds, pose);
  const { firstJoint, jointCount } = skin;
  const skinMorphs = new Set();
  for (const joint of file.joints.getRange(firstJoint, jointCount)) resetJoint(joint, pose);
  for (const [meshIndex, skinIndex] of file.meshSkins.entries()) {
    if (skinIndex !== skin.recordIndex) continue;
    const { firstMorph, morphCount } = file.meshes.get(meshIndex);
    for (const { recordIndex, weight } of file.morphs.getRange(firstMorph, morphCount)) {
      pose.morphWeights[recordIndex] = weight;
      skinMorphs.add(recordIndex);
    }
  }
  if (!clip) return pose;
  for (const track of file.tracks.getRange(clip.firstTrack, clip.trackCount)) {
    const { target } = track;
    const isSkinJoint = target >= firstJoint && target < firstJoint + jointCount;
    if (track.property === MPK_TRACK_WEIGHT ? skinMorphs.has(target) : isSkinJoint) {
      sampleTrack(file, track, getSamplePosition(clip, seconds), pose);
    }
  }
  return pose;
}

/**
 * Returns, for each joint of `source`, the joint of `skin` that has its name, or -1.
 * @param {MpkFile} file
 * @param {MpkSkin | null} skin Null stands for every joint of `file`.
 * @param {MpkFile} source
 * @param {MpkSkin | null} sourceSkin Only its joints are bound. Null stands for every joint of `source`.
 */
export function bindJoints(file, skin, source, sourceSkin) {
  const jointsByName = new Map([...listUnprefixedNames(file, skin)].reverse().map(([joint, name]) => [name, joint]));
  const jointMap = new Int32Array(source.joints.length).fill(-1);
  for (const [sourceJoint, name] of listUnprefixedNames(source, sourceSkin)) {
    if (sourceJoint > 0) jointMap[sourceJoint] = jointsByName.get(name) || -1; // Joint 0 never moves.
  }
  return jointMap;
}

/**
 * Samples `clip` of `source` into the joints that `jointMap` selects in a pose of `file`. Other joints are
 * unchanged. Both files must have the same coordinate space.
 * @param {MpkFile} file
 * @param {MpkFile} source
 * @param {MpkClip | null} clip
 * @param {Int32Array} jointMap The result of `bindJoints`.
 * @param {number} seconds
 */
export function sampleBoundClip(file, source, clip, jointMap, seconds, pose = sampleClip(file, null, 0)) {
  for (const joint of jointMap) if (joint >= 0) resetJoint(file.joints.get(joint), pose);
  if (!clip) return pose;
  for (const track of source.tracks.getRange(clip.firstTrack, clip.trackCount)) {
    if (track.property === MPK_TRACK_WEIGHT || jointMap[track.target] < 0) continue;
    sampleTrack(source, track, getSamplePosition(clip, seconds), pose, jointMap[track.target]);
  }
  return pose;
}
