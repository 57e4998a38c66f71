// Loads the textures that the scene program samples. Diffuse shading needs no metallic or roughness map.
import { isBlockTexture, uploadBlockTexture } from "./block_textures.js";
import * as mpk from "./mpk.js";

const SLOTS = [
  mpk.MPK_SLOT_BASE_COLOR,
  mpk.MPK_SLOT_ALPHA,
  mpk.MPK_SLOT_EMISSION,
  mpk.MPK_SLOT_NORMAL,
  mpk.MPK_SLOT_OCCLUSION,
];

async function loadImage(gl, url, isSrgb) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`HTTP status ${response.status}`);
  const buffer = await response.arrayBuffer();
  const texture = gl.createTexture();
  const options = { premultiplyAlpha: "none", colorSpaceConversion: "none" };
  const bitmap = isBlockTexture(buffer) ? null : await createImageBitmap(new Blob([buffer]), options);
  gl.bindTexture(gl.TEXTURE_2D, texture);
  if (!bitmap) return { texture, ...uploadBlockTexture(gl, buffer) };
  gl.texImage2D(gl.TEXTURE_2D, 0, isSrgb ? gl.SRGB8_ALPHA8 : gl.RGBA8, gl.RGBA, gl.UNSIGNED_BYTE, bitmap);
  gl.generateMipmap(gl.TEXTURE_2D);
  return { texture, isBottomUp: false };
}

function createSampler(gl, { wrap, filter }) {
  const sampler = gl.createSampler();
  const isLinear = filter === mpk.MPK_FILTER_LINEAR;
  const mode = [gl.REPEAT, gl.CLAMP_TO_EDGE, gl.MIRRORED_REPEAT, gl.CLAMP_TO_EDGE][wrap];
  gl.samplerParameteri(sampler, gl.TEXTURE_WRAP_S, mode);
  gl.samplerParameteri(sampler, gl.TEXTURE_WRAP_T, mode);
  gl.samplerParameteri(sampler, gl.TEXTURE_MAG_FILTER, isLinear ? gl.LINEAR : gl.NEAREST);
  gl.samplerParameteri(sampler, gl.TEXTURE_MIN_FILTER, isLinear ? gl.LINEAR_MIPMAP_LINEAR : gl.NEAREST_MIPMAP_NEAREST);
  const anisotropy = isLinear && gl.getExtension("EXT_texture_filter_anisotropic");
  if (anisotropy) gl.samplerParameterf(sampler, anisotropy.TEXTURE_MAX_ANISOTROPY_EXT, 16);
  return sampler;
}

/** Returns five textures per material. One that is absent is white; so is one that fails to load, with a warning. */
export function loadMaterialTextures(gl, file, fileUrl, showWarning) {
  const white = { texture: gl.createTexture(), sampler: null, uvSet: 0, channel: 0, transform: [0, 0, 0, 0, 0, 0] };
  gl.bindTexture(gl.TEXTURE_2D, white.texture);
  gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA8, 1, 1, 0, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4).fill(255));
  const images = new Map();

  async function loadTexture(material, slot) {
    const record = mpk.findTexture(file, material, slot);
    if (!record) return white;
    const isSrgb = slot === mpk.MPK_SLOT_BASE_COLOR || slot === mpk.MPK_SLOT_EMISSION;
    const key = `${isSrgb} ${record.path}`;
    // The prefix and the escaping keep a path such as "//host/a.png" or "a#1.png" a path on the file's server.
    const url = new URL(`./${record.path.split("/").map(encodeURIComponent).join("/")}`, fileUrl);
    const reportError = (error) => showWarning(`texture ${record.path} skipped: ${error.message}`);
    if (!images.has(key)) images.set(key, loadImage(gl, url, isSrgb).catch(reportError));
    const image = await images.get(key);
    if (!image) return white;
    const {
      uvSet,
      channel,
      wrap,
      transform: [a, b, c, d, e, f],
    } = record;
    const isFlipped = (file.info.uvOrigin === mpk.MPK_UV_ORIGIN_BOTTOM) !== image.isBottomUp; // Row 0 is at V = 0.
    return {
      texture: image.texture,
      sampler: createSampler(gl, record),
      uvSet,
      channel,
      isLoaded: true,
      hasBorder: wrap === mpk.MPK_WRAP_BORDER,
      transform: isFlipped ? [a, b, c, -d, -e, 1 - f] : [a, b, c, d, e, f],
    };
  }
  return Promise.all(
    Array.from(file.materials, (material) => Promise.all(SLOTS.map((slot) => loadTexture(material, slot)))),
  );
}
