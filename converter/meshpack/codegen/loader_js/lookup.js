// ---- Record lookup. The `find` functions are linear searches that return null if no record matches. ----

const DEFAULT_MATERIAL_EXTENSION = Object.freeze({
  colorSet: 0,
  transmission: 0,
  ior: 1.5,
  unlit: 0,
  firstTexture: 0,
  textureCount: 0,
});

/**
 * @param {MpkFile} file
 * @param {string} name
 */
export function findAttribute(file, name) {
  return file.attributes.find((attribute) => attribute.name === name);
}

/**
 * @param {MpkFile} file
 * @param {string} name
 */
export function findClip(file, name) {
  return file.clips.find((clip) => clip.name === name);
}

/**
 * Returns the default values if the file has no MATX section.
 * @param {MpkFile} file
 * @param {MpkMaterial} material
 * @returns {Omit<MpkMaterialExtension, keyof MpkRecord>}
 */
export function getMaterialExtension(file, material) {
  const extensions = file.materialExtensions;
  return extensions.length ? extensions.get(material.recordIndex) : DEFAULT_MATERIAL_EXTENSION;
}

/**
 * @param {MpkFile} file
 * @param {MpkMaterial} material
 * @param {number} slot One of the `MPK_SLOT_` constants.
 */
export function findTexture(file, material, slot) {
  const isExtension = slot >= MPK_SLOT_OCCLUSION;
  const { firstTexture, textureCount } = isExtension ? getMaterialExtension(file, material) : material;
  for (const texture of (isExtension ? file.extensionTextures : file.textures).getRange(firstTexture, textureCount)) {
    if (texture.slot === slot) return texture;
  }
  return null;
}
