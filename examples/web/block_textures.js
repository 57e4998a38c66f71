// Uploads the DDS and KTX2 files that `--textures` writes. All of their formats have 16 bytes per 4x4 texels.

const BPTC = "EXT_texture_compression_bptc";
const RGTC = "EXT_texture_compression_rgtc";
const ASTC = "WEBGL_compressed_texture_astc";
const FORMATS = [
  { dxgiFormat: 83, vkFormat: 141, extension: RGTC, name: "COMPRESSED_RED_GREEN_RGTC2_EXT" },
  { dxgiFormat: 95, vkFormat: 143, extension: BPTC, name: "COMPRESSED_RGB_BPTC_UNSIGNED_FLOAT_EXT" },
  { dxgiFormat: 98, vkFormat: 145, extension: BPTC, name: "COMPRESSED_RGBA_BPTC_UNORM_EXT" },
  { dxgiFormat: 99, vkFormat: 146, extension: BPTC, name: "COMPRESSED_SRGB_ALPHA_BPTC_UNORM_EXT" },
  { vkFormat: 157, extension: ASTC, name: "COMPRESSED_RGBA_ASTC_4x4_KHR" },
  { vkFormat: 158, extension: ASTC, name: "COMPRESSED_SRGB8_ALPHA8_ASTC_4x4_KHR" },
];

const readText = (buffer, start, end) => new TextDecoder("latin1").decode(buffer.slice(start, end));

export function isBlockTexture(buffer) {
  return /^(DDS |«KTX)/.test(readText(buffer, 0, 4));
}

/** `levelOffsets` has only the first offset: the levels of a DDS file are contiguous. */
function parseDds(buffer, readWord) {
  const format = readText(buffer, 84, 88) === "DX10" && FORMATS.find(({ dxgiFormat }) => dxgiFormat === readWord(128));
  const isBottomUp = readText(buffer, 68, 76) === "mpk-v-up";
  return {
    format,
    width: readWord(16),
    height: readWord(12),
    levelCount: readWord(28),
    isBottomUp,
    levelOffsets: [148],
  };
}

function parseKtx2(buffer, readWord) {
  const isSupercompressed = readWord(44) !== 0;
  const levelCount = Math.min(readWord(40) || 1, 32);
  return {
    format: !isSupercompressed && FORMATS.find(({ vkFormat }) => vkFormat === readWord(12)),
    width: readWord(20),
    height: readWord(24),
    levelCount,
    isBottomUp: readText(buffer, readWord(56), readWord(56) + readWord(60)).includes("KTXorientation\0ru"),
    levelOffsets: Array.from({ length: levelCount }, (_, level) => readWord(80 + 24 * level)),
  };
}

/** Fills the bound texture. */
export function uploadBlockTexture(gl, buffer) {
  const view = new DataView(buffer);
  const parseHeader = readText(buffer, 0, 4) === "DDS " ? parseDds : parseKtx2;
  const header = parseHeader(buffer, (offset) => view.getUint32(offset, true));
  const { format } = header;
  if (!format) throw new Error("unsupported format: expected BC5, BC6H, BC7 or LDR ASTC 4x4");
  const extension = gl.getExtension(format.extension);
  const levelCount = header.levelCount || 1;
  if (!extension) throw new Error(`this browser lacks ${format.extension}`);
  for (let level = 0, offset = 0; level < levelCount; level++) {
    const [width, height] = [header.width, header.height].map((size) => Math.max(size >> level, 1));
    offset = header.levelOffsets[level] ?? offset;
    const blocks = new Uint8Array(buffer, offset, Math.ceil(width / 4) * Math.ceil(height / 4) * 16);
    gl.compressedTexImage2D(gl.TEXTURE_2D, level, extension[format.name], width, height, 0, blocks);
    offset += blocks.length;
  }
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAX_LEVEL, levelCount - 1);
  return { isBottomUp: header.isBottomUp };
}
