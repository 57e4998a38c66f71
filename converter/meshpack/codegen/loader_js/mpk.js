// @ts-check
// mpk.js: zero-copy loader for meshpack's .mpk files (version 1). An ES module with no import; MIT license.
//
//     const file = openMpk(await (await fetch("rocket.mpk")).arrayBuffer());
//     for (const draw of file.draws) console.log(file.meshes.get(draw.mesh).name, draw.indexCount);
//
// After openMpk returns, every string offset, range, record index and vertex index in the file is in bounds.
// Vertex data, including joint indices, is not validated. docs/mpk-format.md specifies each field.
// A matrix is 12 floats: three rows, each of which multiplies the column (x, y, z, 1).

// ---- Constants, which are those of mpk.h ----

// @constants

/**
 * @typedef {object} MpkVertexFormat
 * @property {string} name For example, "unorm16x4". It is also the WebGPU name.
 * @property {"float" | "uint" | "sint" | "unorm" | "snorm"} kind
 * @property {number} bitCount Of the first component.
 * @property {number} componentCount
 * @property {number} size In bytes.
 */

/** @type {Readonly<Record<number, MpkVertexFormat>>} By the `format` of an attribute. */
export const MPK_VERTEX_FORMATS = {
  // @vertex_formats
};

// #include "records.js"

// ---- Records. A signed field that is a record index is -1 for none. ----

// @records

/** Views of the buffer passed to `openMpk`, which must remain unmodified. An absent section is empty. */
export class MpkFile {
  /** @param {Container} container Call `openMpk` instead, which validates the file. */
  constructor(container) {
    /** The section directory, including unknown sections. */
    this.sections = container.directory;
    // @file_members
  }
}

/**
 * Validates the entire file and returns views of it.
 * @param {ArrayBufferLike | ArrayBufferView} source The `byteOffset` of a view must be a multiple of 8.
 * @param {MpkMeshoptDecoder} [decoder] Required for a compressed file, which is decoded into a new buffer.
 * @returns {MpkFile}
 * @throws {MpkError}
 */
export function openMpk(source, decoder) {
  const container = new Container(createByteView(source));
  if (isCompressed(source)) {
    if (decoder) return openMpk(decodeContainer(container, decoder));
    throw new MpkError("COMPRESSED", "the file is compressed: pass meshoptimizer's MeshoptDecoder to openMpk");
  }
  container.readDirectory();
  checkSectionCounts(container);
  const file = new MpkFile(container);
  checkUtf8(file.strings);
  checkStringsAndFloats(container, file.strings);
  checkSpace(file.info);
  checkLayout(file);
  checkMeshes(file);
  checkMaterials(file);
  checkMaterialExtensions(file);
  checkDraws(file, file.draws, "INDX", file.indices);
  checkLods(file);
  checkMeshlets(file);
  checkAnimation(file);
  if (file.scene) checkHierarchy(file, file.scene);
  checkSkins(file);
  checkClipExtensions(file);
  checkVisibility(file);
  checkSteps(file);
  return file;
}

// #include "checks.js"

// #include "container.js"

// #include "validation.js"

// #include "node_validation.js"

// #include "lod_validation.js"

// #include "playback_validation.js"

// #include "lookup.js"

// #include "sampling.js"

// #include "animation.js"

// #include "nodes.js"

// #include "skins.js"

// #include "playback.js"

// #include "morphs.js"

// #include "lods.js"

// #include "chunk_validation.js"

// #include "compression.js"
