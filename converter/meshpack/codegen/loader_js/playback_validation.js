// ---- Validation of skins, events, root motion, visibility and steps ----

/** @param {MpkFile} file */
function checkSkins(file) {
  let nextJoint = 1;
  for (const skin of file.skins) {
    checkRange(skin, "firstJoint", skin.jointCount, file.joints.length);
    checkField(skin, "jointCount", skin.jointCount > 0, "ANIMATION", "at least 1");
    checkLimit(skin, "firstJoint", file.joints.length, "ANIMATION", nextJoint);
    nextJoint = skin.firstJoint + skin.jointCount;
  }
  checkOptionalCount("MSKN", file.meshSkins.length, file.meshes.length);
  checkElements("MSKN", file.meshSkins, file.skins.length, "RANGE", -1);
}

/** @param {MpkFile} file */
function checkClipExtensions(file) {
  const events = new RangeSequence("EVNT", file.events.length);
  const tracks = new RangeSequence("VIST", file.visibilityTracks.length);
  const samples = new RangeSequence("ROOT", file.rootSamples.length);
  checkOptionalCount("CLPX", file.clipExtensions.length, file.clips.length);
  for (const extension of file.clipExtensions) {
    const isCountValid = [0, file.clips.get(extension.recordIndex).sampleCount].includes(extension.rootSampleCount);
    checkLimit(extension, "isLooping", 2, "VALUE");
    checkField(extension, "rootSampleCount", isCountValid, "ANIMATION", "0 or the sample count of its clip");
    checkReference(extension, "skin", file.skins.length);
    events.appendRange(extension, "firstEvent", extension.eventCount);
    tracks.appendRange(extension, "firstVisibilityTrack", extension.visibilityTrackCount);
    samples.appendRange(extension, "firstRootSample", extension.rootSampleCount);
    let minTime = 0;
    for (const event of file.events.getRange(extension.firstEvent, extension.eventCount)) {
      checkLimit(event, "time", Infinity, "ANIMATION", minTime);
      minTime = event.time;
    }
  }
  for (const sequence of [events, tracks, samples]) sequence.checkCoverage();
}

/**
 * Checks the target of `record`, and returns its sort key.
 * @param {MpkFile} file
 * @param {MpkHiddenTarget | MpkVisibilityTrack} record
 * @param {number} previousSortKey
 */
function checkVisibilityTarget(file, record, previousSortKey) {
  const sortKey = record.targetType * 2 ** 32 + record.target;
  checkLimit(record, "targetType", MPK_TARGET_NODE + 1, "VALUE");
  if (record.targetType === MPK_TARGET_MESH) checkLimit(record, "target", file.meshes.length, "RANGE");
  else if (file.scene) checkLimit(record, "target", file.nodes.length, "RANGE");
  else checkLimit(record, "target", file.instances.length, "RANGE", 1);
  checkCondition(file.joints.length > 0, "ANIMATION", `${record.span.tag}: the file has no joints`);
  checkField(record, "target", sortKey > previousSortKey, "ANIMATION", "strictly ascending (targetType, target)");
  return sortKey;
}

/** @param {MpkFile} file */
function checkVisibility(file) {
  const toggles = new RangeSequence("TOGL", file.toggles.length);
  let sortKey = -1;
  for (const hiddenTarget of file.hiddenTargets) sortKey = checkVisibilityTarget(file, hiddenTarget, sortKey);
  for (const { recordIndex, firstVisibilityTrack, visibilityTrackCount } of file.clipExtensions) {
    const { sampleCount } = file.clips.get(recordIndex);
    sortKey = -1;
    for (const track of file.visibilityTracks.getRange(firstVisibilityTrack, visibilityTrackCount)) {
      sortKey = checkVisibilityTarget(file, track, sortKey);
      checkLimit(track, "isInitiallyVisible", 2, "VALUE");
      toggles.appendRange(track, "firstToggle", track.toggleCount);
      checkAscending("TOGL", file.toggles.subarray(track.firstToggle, toggles.end), sampleCount, "ANIMATION", 1);
    }
  }
  toggles.checkCoverage();
}

/**
 * Iterates over the owners of `file.stepRanges`: every track, every node track, and the root motion of every clip.
 * @param {MpkFile} file
 */
function* iterateStepOwners(file) {
  for (const clip of file.clips) {
    for (const { property } of file.tracks.getRange(clip.firstTrack, clip.trackCount)) {
      yield { clip, width: TRACK_WIDTHS[property] };
    }
  }
  for (const track of file.nodeTracks) yield { clip: file.clips.get(track.clip), width: MPK_TRANSFORM_LENGTH };
  for (const clip of file.clips) yield { clip, width: 3 };
}

/** @param {MpkFile} file */
function checkSteps(file) {
  const steps = new RangeSequence("STEP", file.steps.length);
  const values = new RangeSequence("SVAL", file.stepValues.length);
  checkOptionalCount("TSTP", file.stepRanges.length, file.tracks.length + file.nodeTracks.length + file.clips.length);
  let rangeIndex = 0;
  for (const { clip, width } of file.stepRanges.length ? iterateStepOwners(file) : []) {
    const range = file.stepRanges.get(rangeIndex++);
    steps.appendRange(range, "firstStep", range.stepCount);
    values.appendRange(range, "firstValue", range.stepCount * width);
    checkAscending("STEP", file.steps.subarray(range.firstStep, steps.end), clip.sampleCount, "ANIMATION", 1);
  }
  steps.checkCoverage();
  values.checkCoverage();
}
