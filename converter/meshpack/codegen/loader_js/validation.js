// ---- Validation of strings, geometry, materials and animation ----

const TRACK_WIDTHS = [3, 4, 3, 1]; // By the `property` of a track.
const RENDER_STATE_LIMIT = 16;

/** @param {Uint8Array} strings */
function checkUtf8(strings) {
  checkCondition(strings.at(-1) === 0, "STRING", `STRS: the last byte is ${strings.at(-1)}: expected 0`);
  try {
    UTF8_DECODER.decode(strings.slice());
  } catch {
    throw new MpkError("STRING", "STRS: invalid UTF-8");
  }
}

/**
 * @param {Uint8Array} strings
 * @param {number} offset
 */
function isStringValid(strings, offset) {
  return offset === 0 || (offset < strings.length && strings[offset - 1] === 0);
}

/**
 * @param {Container} container
 * @param {Uint8Array} strings
 */
function checkStringsAndFloats(container, strings) {
  for (const [tag, { recordSize, stringWords = [], floatWords = [] }] of Object.entries(SECTION_TYPES)) {
    const span = container.spans.get(tag);
    const wordCount = recordSize / 4;
    if (!span || stringWords.length + floatWords.length === 0) continue;
    const words = span.createArray(Uint32Array);
    const isString = Uint8Array.from({ length: wordCount }, (_, word) => Number(stringWords.includes(word)));
    const isFloat = Uint8Array.from({ length: wordCount }, (_, word) => Number(floatWords.includes(word)));
    for (let index = 0; index < span.count; index++) {
      for (let word = 0; word < wordCount; word++) {
        const value = words[index * wordCount + word];
        if ((value & 0x7f800000) === 0x7f800000 && isFloat[word]) {
          throw new MpkError("VALUE", `${tag}[${index}]: the float at byte ${word * 4} is not finite`);
        }
        if (isString[word] && !isStringValid(strings, value)) {
          throw new MpkError("STRING", `${tag}[${index}]: ${value} is not the offset of a string`);
        }
      }
    }
  }
}

/** @param {MpkInfo} info */
function checkSpace(info) {
  checkLimit(info, "up", 6, "VALUE");
  checkLimit(info, "forward", 6, "VALUE");
  checkField(info, "forward", info.up % 3 !== info.forward % 3, "VALUE", "an axis other than that of up");
  checkLimit(info, "handedness", 2, "VALUE");
  checkLimit(info, "winding", 2, "VALUE");
  checkLimit(info, "uvOrigin", 2, "VALUE");
  checkField(info, "scale", info.scale > 0, "VALUE", "a value above 0");
}

/** @param {MpkFile} file */
function checkLayout({ info, streams, attributes, vertices }) {
  checkCondition(streams.length <= 8, "LAYOUT", `STRM: ${streams.length} records: expected at most 8`);
  checkCondition(attributes.length <= 16, "LAYOUT", `ATTR: ${attributes.length} records: expected at most 16`);
  const hash = ~updateCrc(-1, new TextEncoder().encode(info.layout)) >>> 0;
  checkField(info, "layoutHash", info.layoutHash === hash, "LAYOUT", `${hash}`);
  const names = new Set();
  const strides = new Array(streams.length).fill(0);
  let text = "";
  let streamIndex = 0;
  let byteCount = 0;
  for (const attribute of attributes) {
    const { name, stream } = attribute;
    const format = MPK_VERTEX_FORMATS[attribute.format];
    checkLimit(attribute, "stream", streams.length, "LAYOUT", streamIndex);
    checkField(attribute, "format", format !== undefined, "LAYOUT", "a known format");
    checkField(attribute, "name", !names.has(name), "LAYOUT", "a unique name");
    checkField(attribute, "offset", attribute.offset === strides[stream], "LAYOUT", `${strides[stream]}`);
    text += `${strides[stream] ? "," : stream ? "|" : ""}${name}:${format.name}`;
    names.add(name);
    strides[stream] += format.size;
    streamIndex = stream;
  }
  for (const stream of streams) {
    const stride = strides[stream.recordIndex];
    checkField(
      stream,
      "stride",
      stride > 0 && stream.stride === stride,
      "LAYOUT",
      "the size of one or more attributes",
    );
    checkField(stream, "offset", stream.offset === byteCount, "LAYOUT", `${byteCount}`);
    byteCount += stride * info.vertexCount;
  }
  checkField(info, "layout", info.layout === text, "LAYOUT", text);
  checkCondition(vertices.length === byteCount, "LAYOUT", `VERT: ${vertices.length} bytes: expected ${byteCount}`);
  checkField(info, "layout", names.has("position"), "LAYOUT", "an attribute named position");
}

/** @param {MpkFile} file */
function checkMeshes(file) {
  const morphs = new RangeSequence("MRPH", file.morphs.length);
  const deltas = new RangeSequence("DLTA", file.deltas.length);
  const { sparseCounts, deltaVertices } = file;
  const isSparse = sparseCounts.length > 0;
  const vertexCount = isSparse ? deltas.total : 0;
  checkOptionalCount("DCNT", sparseCounts.length, file.morphs.length);
  checkCondition(
    deltaVertices.length === vertexCount,
    "RANGE",
    `DVTX: ${deltaVertices.length} records: expected ${vertexCount}`,
  );
  for (const mesh of file.meshes) {
    checkRange(mesh, "firstVertex", mesh.vertexCount, file.info.vertexCount);
    morphs.appendRange(mesh, "firstMorph", mesh.morphCount);
    for (const morph of file.morphs.getRange(mesh.firstMorph, mesh.morphCount)) {
      deltas.appendRange(morph, "firstDelta", isSparse ? sparseCounts[morph.recordIndex] : mesh.vertexCount);
      checkAscending("DVTX", deltaVertices.subarray(morph.firstDelta, deltas.end), mesh.vertexCount, "INDEX");
    }
  }
  morphs.checkCoverage();
  deltas.checkCoverage();
}

/**
 * @param {MpkRecordList<MpkTexture>} textures
 * @param {number} minSlot
 * @param {number} slotLimit
 */
function checkTextures(textures, minSlot, slotLimit) {
  for (const texture of textures) {
    checkLimit(texture, "slot", slotLimit, "VALUE", minSlot);
    checkLimit(texture, "wrap", 4, "VALUE");
    checkLimit(texture, "filter", 2, "VALUE");
    checkLimit(texture, "channel", 4, "VALUE");
  }
}

/** @param {MpkFile} file */
function checkMaterials(file) {
  const textures = new RangeSequence("TEXR", file.textures.length);
  for (const material of file.materials) {
    checkLimit(material, "renderState", RENDER_STATE_LIMIT, "VALUE");
    textures.appendRange(material, "firstTexture", material.textureCount);
  }
  textures.checkCoverage();
  checkTextures(file.textures, 0, MPK_SLOT_OCCLUSION);
}

/** @param {MpkFile} file */
function checkMaterialExtensions(file) {
  const textures = new RangeSequence("TEXX", file.extensionTextures.length);
  checkOptionalCount("MATX", file.materialExtensions.length, file.materials.length);
  for (const extension of file.materialExtensions) {
    checkReference(extension, "colorSet", 100, "VALUE");
    checkLimit(extension, "unlit", 2, "VALUE");
    textures.appendRange(extension, "firstTexture", extension.textureCount);
  }
  textures.checkCoverage();
  checkTextures(file.extensionTextures, MPK_SLOT_OCCLUSION, MPK_SLOT_COUNT);
}

/**
 * @param {MpkFile} file
 * @param {MpkRecordList<MpkDraw>} draws
 * @param {string} indexTag
 * @param {Uint16Array | Uint32Array} indices
 */
function checkDraws(file, draws, indexTag, indices) {
  const indexLimit = indices.BYTES_PER_ELEMENT === 2 ? 0xffff : Infinity;
  let totalIndexCount = 0;
  for (const draw of draws) {
    const { firstIndex, indexCount, baseVertex } = draw;
    checkLimit(draw, "renderState", RENDER_STATE_LIMIT, "VALUE");
    checkLimit(draw, "mesh", file.meshes.length, "RANGE");
    checkLimit(draw, "material", file.materials.length, "RANGE");
    checkField(draw, "instanceCount", draw.instanceCount > 0, "RANGE", "at least 1");
    checkField(draw, "indexCount", indexCount > 0 && indexCount % 3 === 0, "RANGE", "a positive multiple of 3");
    checkRange(draw, "firstInstance", draw.instanceCount, file.instances.length);
    checkRange(draw, "firstIndex", indexCount, indices.length);
    // Checked per draw, so overlapping draws cannot add scan time.
    checkLimit(draw, "indexCount", indices.length - totalIndexCount + 1, "RANGE");
    totalIndexCount += indexCount;
    const { firstVertex, vertexCount } = file.meshes.get(draw.mesh);
    const vertexEnd = firstVertex + vertexCount;
    checkLimit(draw, "baseVertex", vertexEnd, "INDEX", firstVertex);
    const drawIndices = indices.subarray(firstIndex, firstIndex + indexCount);
    checkElements(indexTag, drawIndices, Math.min(vertexEnd - baseVertex, indexLimit), "INDEX");
  }
  checkCondition(
    totalIndexCount === indices.length,
    "RANGE",
    `${indexTag}: draws use ${totalIndexCount} of ${indices.length} indices`,
  );
}

/**
 * @template {string} F
 * @param {MpkRecord & Record<F, number>} track
 * @param {F} field
 * @param {MpkClip} clip
 */
function checkSampleCount(track, field, clip) {
  const isValid = track[field] === 1 || track[field] === clip.sampleCount;
  checkField(track, field, isValid, "ANIMATION", "1 or the sample count of its clip");
}

/** @param {MpkFile} file */
function checkAnimation(file) {
  const tracks = new RangeSequence("TRAK", file.tracks.length);
  const values = new RangeSequence("VALS", file.values.length);
  for (const joint of file.joints) checkReference(joint, "parent", joint.recordIndex, "ANIMATION");
  for (const clip of file.clips) {
    checkField(clip, "sampleRate", clip.sampleRate > 0, "ANIMATION", "a value above 0");
    checkField(clip, "sampleCount", clip.sampleCount > 0, "ANIMATION", "at least 1");
    tracks.appendRange(clip, "firstTrack", clip.trackCount);
    for (const track of file.tracks.getRange(clip.firstTrack, clip.trackCount)) {
      checkLimit(track, "property", TRACK_WIDTHS.length, "VALUE");
      checkLimit(track, "target", (track.property === MPK_TRACK_WEIGHT ? file.morphs : file.joints).length, "RANGE");
      checkSampleCount(track, "sampleCount", clip);
      values.appendRange(track, "firstValue", track.sampleCount * TRACK_WIDTHS[track.property]);
    }
  }
  tracks.checkCoverage();
  values.checkCoverage();
}
