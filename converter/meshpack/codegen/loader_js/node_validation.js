// ---- Validation of the hierarchy sections ----

const MAX_PROPERTY_DEPTH = 32;

/**
 * @param {MpkFile} file
 * @param {MpkScene} scene
 */
function checkHierarchy(file, scene) {
  checkNodes(file, scene);
  checkNodeReferences(file, scene);
  checkCollections(file, scene);
  checkCamerasAndLights(file);
  checkCurves(file);
  checkColliders(file);
  checkProperties(file, scene);
  checkReference(scene, "properties", scene.rootPropertyCount);
  checkElements("MSHP", file.meshProperties, scene.rootPropertyCount, "RANGE", -1);
  checkElements("MATP", file.materialProperties, scene.rootPropertyCount, "RANGE", -1);
  checkNodeTracks(file);
}

/**
 * @param {MpkFile} file
 * @param {MpkScene} scene
 */
function checkNodes(file, scene) {
  const memberships = new RangeSequence("MEMB", file.memberships.length);
  for (const node of file.nodes) {
    checkLimit(node, "role", MPK_ROLE_TRIGGER + 1, "VALUE");
    checkReference(node, "parent", node.recordIndex, "HIERARCHY");
    checkReference(node, "mesh", file.meshes.length);
    checkReference(node, "instance", file.instances.length);
    checkReference(node, "camera", file.cameras.length);
    checkReference(node, "light", file.lights.length);
    checkReference(node, "curve", file.curves.length);
    checkReference(node, "collider", file.colliders.length);
    checkReference(node, "attachment", file.attachments.length);
    checkReference(node, "properties", scene.rootPropertyCount);
    if (node.instance >= 0) {
      checkField(node, "mesh", node.mesh >= 0, "HIERARCHY", "a mesh, as the node has an instance");
      const isMutual = file.instanceNodes.get(node.instance).node === node.recordIndex;
      checkField(node, "instance", isMutual, "HIERARCHY", "an instance that refers to the node");
    }
    memberships.appendRange(node, "firstMembership", node.membershipCount);
  }
  memberships.checkCoverage();
}

/**
 * @param {MpkFile} file
 * @param {MpkScene} scene
 */
function checkNodeReferences(file, scene) {
  checkReference(scene, "activeCamera", file.nodes.length);
  const isCamera = scene.activeCamera < 0 || file.nodes.get(scene.activeCamera).camera >= 0;
  checkField(scene, "activeCamera", isCamera, "HIERARCHY", "a node with a camera");
  checkReference(file.instanceNodes.get(0), "node", 0, "HIERARCHY");
  for (const instanceNode of file.instanceNodes.getRange(1, file.instances.length - 1)) {
    checkLimit(instanceNode, "node", file.nodes.length, "RANGE");
    const isMutual = file.nodes.get(instanceNode.node).instance === instanceNode.recordIndex;
    checkField(instanceNode, "node", isMutual, "HIERARCHY", "a node that refers to the instance");
  }
  for (const attachment of file.attachments) checkLimit(attachment, "joint", file.joints.length, "RANGE");
}

/**
 * @param {MpkFile} file
 * @param {MpkScene} scene
 */
function checkCollections(file, scene) {
  for (const collection of file.collections) {
    checkReference(collection, "parent", collection.recordIndex, "HIERARCHY");
    checkReference(collection, "properties", scene.rootPropertyCount);
  }
  checkElements("MEMB", file.memberships, file.collections.length, "RANGE");
}

/** @param {MpkFile} file */
function checkCamerasAndLights(file) {
  for (const camera of file.cameras) checkLimit(camera, "type", MPK_CAMERA_ORTHOGRAPHIC + 1, "VALUE");
  for (const light of file.lights) {
    checkLimit(light, "type", MPK_LIGHT_AREA + 1, "VALUE");
    checkLimit(light, "shape", MPK_AREA_ELLIPSE + 1, "VALUE");
    checkLimit(light, "castsShadows", 2, "VALUE");
  }
}

/** @param {MpkFile} file */
function checkCurves(file) {
  const splines = new RangeSequence("SPLN", file.splines.length);
  const points = new RangeSequence("CPNT", file.controlPoints.length);
  const samples = new RangeSequence("CSMP", file.curveSamples.length);
  for (const curve of file.curves) splines.appendRange(curve, "firstSpline", curve.splineCount);
  for (const spline of file.splines) {
    checkLimit(spline, "type", MPK_SPLINE_NURBS + 1, "VALUE");
    checkLimit(spline, "isCyclic", 2, "VALUE");
    points.appendRange(spline, "firstPoint", spline.pointCount);
    samples.appendRange(spline, "firstSample", spline.sampleCount);
  }
  for (const sequence of [splines, points, samples]) sequence.checkCoverage();
}

/** @param {MpkFile} file */
function checkColliders(file) {
  const vertices = new RangeSequence("CVTX", file.colliderVertices.length);
  const indices = new RangeSequence("CIDX", file.colliderIndices.length);
  for (const collider of file.colliders) {
    checkLimit(collider, "shape", MPK_COLLIDER_MESH + 1, "VALUE");
    vertices.appendRange(collider, "firstVertex", collider.vertexCount);
    indices.appendRange(collider, "firstIndex", collider.indexCount);
    checkField(collider, "indexCount", collider.indexCount % 3 === 0, "RANGE", "a multiple of 3");
    checkElements(
      "CIDX",
      file.colliderIndices.subarray(collider.firstIndex, indices.end),
      collider.vertexCount,
      "INDEX",
    );
  }
  vertices.checkCoverage();
  indices.checkCoverage();
}

/**
 * @param {MpkFile} file
 * @param {MpkProperty} property
 */
function checkPropertyValue(file, property) {
  checkLimit(property, "type", MPK_PROPERTY_GROUP + 1, "VALUE");
  switch (property.type) {
    case MPK_PROPERTY_BOOL:
      return checkField(property, "integer", property.integer === 0n || property.integer === 1n, "VALUE", "0 or 1");
    case MPK_PROPERTY_FLOAT:
      return checkField(property, "real", Number.isFinite(property.real), "VALUE", "a finite value");
    case MPK_PROPERTY_STRING: {
      const isValid = isStringValid(file.strings, property.stringOffset);
      return checkField(property, "stringOffset", isValid, "STRING", "the offset of a string");
    }
    case MPK_PROPERTY_NODE:
      return checkReference(property, "node", file.nodes.length);
  }
}

/**
 * Records are in breadth-first order: the children of one depth end where the next depth ends.
 * @param {MpkFile} file
 * @param {MpkScene} scene
 */
function checkProperties(file, scene) {
  const children = new RangeSequence("PROP", file.properties.length, scene.rootPropertyCount);
  let depth = 0;
  let depthEnd = children.end;
  for (const property of file.properties) {
    checkPropertyValue(file, property);
    if (property.recordIndex === depthEnd) [depth, depthEnd] = [depth + 1, children.end];
    checkField(property, "type", depth > 0 || property.type === MPK_PROPERTY_GROUP, "HIERARCHY", "a group at the root");
    checkCondition(depth <= MAX_PROPERTY_DEPTH, "HIERARCHY", `PROP: the depth exceeds ${MAX_PROPERTY_DEPTH}`);
    if (property.type < MPK_PROPERTY_ARRAY) continue;
    checkField(property, "firstChild", property.firstChild > property.recordIndex, "HIERARCHY", "a later record");
    children.appendRange(property, "firstChild", property.childCount);
  }
  children.checkCoverage();
}

/** @param {MpkFile} file */
function checkNodeTracks(file) {
  const values = new RangeSequence("NVAL", file.nodeValues.length);
  let previous = { clip: -1, node: -1 };
  for (const track of file.nodeTracks) {
    checkLimit(track, "clip", file.clips.length, "RANGE");
    checkLimit(track, "node", file.nodes.length, "RANGE");
    const isSorted = (track.clip - previous.clip || track.node - previous.node) > 0;
    checkField(track, "node", isSorted, "ANIMATION", "records in strictly ascending order of (clip, node)");
    previous = track;
    const clip = file.clips.get(track.clip);
    checkSampleCount(track, "translationCount", clip);
    checkSampleCount(track, "rotationCount", clip);
    checkSampleCount(track, "scaleCount", clip);
    values.appendRange(
      track,
      "firstValue",
      3 * track.translationCount + 4 * track.rotationCount + 3 * track.scaleCount,
    );
  }
  values.checkCoverage();
}
