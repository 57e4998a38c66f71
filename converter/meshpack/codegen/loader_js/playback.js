// ---- Visibility, loops, events and root motion ----

/**
 * Each element is 0 or 1. Draw an instance if both it and its mesh are visible.
 * @typedef {{meshes: Uint8Array, instances: Uint8Array, nodes: Uint8Array}} MpkVisibility
 */

/**
 * @param {MpkFile} file
 * @returns {MpkVisibility}
 */
function allocateVisibility(file) {
  const [meshes, instances, nodes] = [file.meshes, file.instances, file.nodes].map(
    ({ length }) => new Uint8Array(length),
  );
  return { meshes, instances, nodes };
}

/**
 * @param {MpkFile} file
 * @param {MpkClip | null} clip Null gives the rest state.
 * @param {number} seconds
 */
export function sampleVisibility(file, clip, seconds, visibility = allocateVisibility(file)) {
  /** @type {(record: MpkHiddenTarget | MpkVisibilityTrack, value: number) => void} */
  const setVisibility = ({ targetType, target }, value) => {
    if (targetType === MPK_TARGET_MESH) {
      visibility.meshes[target] = value;
      return;
    }
    if (file.scene) visibility.nodes[target] = value;
    const instance = file.scene ? file.nodes.get(target).instance : target;
    if (instance >= 0) visibility.instances[instance] = value;
  };
  for (const values of [visibility.meshes, visibility.instances, visibility.nodes]) values.fill(1);
  for (const hiddenTarget of file.hiddenTargets) setVisibility(hiddenTarget, 0);
  const { firstVisibilityTrack, visibilityTrackCount } = getClipExtension(file, clip);
  const sample = clip ? snapPosition(getSamplePosition(clip, seconds)) : 0;
  for (const track of file.visibilityTracks.getRange(firstVisibilityTrack, visibilityTrackCount)) {
    const toggleCount = countSamples(file.toggles, track.firstToggle, track.toggleCount, sample);
    setVisibility(track, (toggleCount % 2) ^ track.isInitiallyVisible);
  }
  return visibility;
}

/**
 * Returns the number of completed loops. The limit keeps it exact.
 * @param {MpkClip} clip
 * @param {number} seconds
 * @param {boolean} isLooping
 */
function countLoops(clip, seconds, isLooping) {
  const count = isLooping && clip.sampleCount > 1 ? seconds / getClipDuration(clip) : 0;
  return count > 0 ? Math.floor(Math.min(count, 1e15)) : 0;
}

/**
 * Returns the time within the clip, for the functions that sample it.
 * @param {MpkClip} clip
 * @param {number} seconds Since playback began.
 * @param {boolean} isLooping
 */
export function getClipTime(clip, seconds, isLooping) {
  const duration = getClipDuration(clip);
  const time = seconds - countLoops(clip, seconds, isLooping) * duration;
  return time > 0 ? Math.min(time, duration) : 0;
}

/**
 * Iterates over the events with start <= time < end, in playback order.
 * @param {MpkFile} file
 * @param {MpkClip} clip
 * @param {number} start In seconds since playback began.
 * @param {number} end
 * @param {boolean} isLooping
 * @returns {Generator<MpkEvent, undefined, undefined>}
 */
export function* findEvents(file, clip, start, end, isLooping) {
  const { firstEvent, eventCount } = getClipExtension(file, clip);
  const duration = getClipDuration(clip);
  if (!eventCount || !(start < end)) return;
  // One more loop on both sides covers rounding, and an event at the very end of the clip.
  const lastLoop = isLooping && duration > 0 ? countLoops(clip, end, true) + 1 : 0;
  for (let loop = Math.max(countLoops(clip, start, isLooping) - 1, 0); loop <= lastLoop; loop++) {
    for (const event of file.events.getRange(firstEvent, eventCount)) {
      const time = loop * duration + Math.min(event.time, duration);
      if (time >= start && time < end) yield event;
    }
  }
}

/**
 * Returns the root motion, including that of completed loops; zero if the clip has none.
 * @param {MpkFile} file
 * @param {MpkClip} clip
 * @param {number} seconds Since playback began.
 * @param {boolean} isLooping
 * @param {Float64Array} displacement
 */
export function sampleRootMotion(file, clip, seconds, isLooping, displacement = new Float64Array(3)) {
  const { firstRootSample, rootSampleCount } = getClipExtension(file, clip);
  if (!rootSampleCount) return displacement.fill(0);
  const samples = file.rootSamples.span.createArray(Float32Array, firstRootSample * 12, rootSampleCount * 3);
  const position = getSamplePosition(clip, getClipTime(clip, seconds, isLooping));
  const rangeIndex = file.tracks.length + file.nodeTracks.length + clip.recordIndex;
  interpolateSamples(samples, 3, position, findLeftLimit(file, rangeIndex, 3, position), displacement, 0);
  const loopCount = countLoops(clip, seconds, isLooping);
  for (let i = 0; i < 3; i++) displacement[i] += loopCount * (samples[samples.length - 3 + i] - samples[i]);
  return displacement;
}
