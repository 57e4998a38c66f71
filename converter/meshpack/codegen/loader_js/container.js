// ---- The header, the CRC and the section directory ----

const HEADER_SIZE = 32;
const DIRECTORY_ENTRY_SIZE = 32;
const CRC_START = 12;
const UTF8_DECODER = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/**
 * @typedef {object} SectionType
 * @property {number} recordSize
 * @property {boolean} [isRequired]
 * @property {boolean} [isGeometry] Whether it is empty in a file that has a hierarchy and no mesh.
 * @property {boolean} [isHierarchy]
 * @property {boolean} [isIndexBuffer] Whether its record size may also be 2.
 * @property {number[]} [stringWords] The indices of a record's 32-bit words that are string table offsets.
 * @property {number[]} [floatWords] The indices of those that are floats.
 */

/** @type {Readonly<Record<string, SectionType>>} */
const SECTION_TYPES = {
  // @section_types
};

/** @param {ArrayBufferLike | ArrayBufferView} source */
function createByteView(source) {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (typeof source?.byteLength === "number") return new Uint8Array(source);
  throw new TypeError(`source is ${Object.prototype.toString.call(source)}: expected an ArrayBuffer or a view of one`);
}

/**
 * @param {number} crc
 * @param {Uint8Array} bytes
 */
function updateCrc(crc, bytes) {
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (0xedb88320 & -(crc & 1));
  }
  return crc;
}

/**
 * Table-free CRC-32. Its polynomial divides x^300 + x^155 + x^117 + x^89 + 1, and hence the 32nd power of that, so
 * a word is eliminated by XORing it into the words at offsets +145, +183, +211 and +300. Only the last 300 words
 * need the bitwise loop.
 * @param {Uint8Array} bytes Its offset and its length are multiples of 4.
 */
function computeCrc(bytes) {
  const DEGREE = 300;
  const BLOCK_SIZE = 3600;
  const words = new Int32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4);
  const end = words.length - DEGREE;
  if (end < 0) return ~updateCrc(-1, bytes) >>> 0;
  const window = new Int32Array(DEGREE + BLOCK_SIZE); // DEGREE eliminated words, then the current block.
  window[0] = -1; // This element is XORed into the first input word only.
  for (let start = 0; start < end; start += BLOCK_SIZE) {
    const blockSize = Math.min(end - start, BLOCK_SIZE);
    for (let i = 0; i < blockSize; i++) {
      window[i + DEGREE] = words[start + i] ^ window[i + 155] ^ window[i + 117] ^ window[i + 89] ^ window[i];
    }
    window.copyWithin(0, blockSize, blockSize + DEGREE);
  }
  window.fill(0, DEGREE);
  const remainder = words
    .slice(end)
    .map((word, i) => word ^ window[i + 155] ^ window[i + 117] ^ window[i + 89] ^ window[i]);
  return ~updateCrc(0, new Uint8Array(remainder.buffer)) >>> 0;
}

/** A file whose header is valid. `readDirectory` adds its sections. */
class Container {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    /** @type {Map<string, Span>} The known sections that are present. */
    this.spans = new Map();
    const span = new Span(this, "directory", HEADER_SIZE, this.#readHeader().sectionCount, DIRECTORY_ENTRY_SIZE);
    this.directory = new MpkRecordList(span, MpkSection);
    this.strings = bytes.subarray(0, 0);
  }

  #readHeader() {
    const { bytes } = this;
    const size = bytes.length;
    const hasMagic = String.fromCharCode(...bytes.subarray(0, 4)) === "MPK\x1A";
    checkCondition(hasMagic, "NOT_MPK", "not an .mpk file");
    checkCondition(
      bytes.byteOffset % 8 === 0,
      "ALIGNMENT",
      `byteOffset is ${bytes.byteOffset}: expected a multiple of 8`,
    );
    checkCondition(size >= HEADER_SIZE, "SIZE", `the file has ${size} bytes: expected at least ${HEADER_SIZE}`);
    const header = new MpkHeader(new Span(this, "header", 0, 1, HEADER_SIZE), 0);
    checkField(header, "version", header.version === 1, "VERSION", "1");
    checkField(header, "fileSize", header.fileSize === size, "SIZE", `the size of the buffer, ${size} bytes`);
    checkField(header, "fileSize", size % 16 === 0, "SIZE", "a multiple of 16");
    const crc = computeCrc(bytes.subarray(CRC_START));
    checkField(header, "crc", header.crc === crc, "CRC", `${crc}; the file is corrupt`);
    checkLimit(header, "sectionCount", Math.min(257, Math.floor(size / DIRECTORY_ENTRY_SIZE)), "DIRECTORY");
    return header;
  }

  readDirectory() {
    const size = this.bytes.length;
    let end = HEADER_SIZE + this.directory.bytes.length;
    for (const entry of this.directory) {
      const { tag, offset, count, recordSize } = entry;
      checkField(entry, "offset", offset % 16 === 0, "DIRECTORY", "a multiple of 16");
      checkLimit(entry, "offset", size + 1, "DIRECTORY", end);
      checkField(entry, "recordSize", recordSize > 0, "DIRECTORY", "at least 1");
      checkLimit(entry, "count", Math.floor((size - offset) / recordSize) + 1, "DIRECTORY");
      end = offset + count * recordSize;
      if (!Object.hasOwn(SECTION_TYPES, tag)) {
        checkField(entry, "tag", !(entry.flags & 1), "UNKNOWN_SECTION", "a known tag, as the section is required");
        continue;
      }
      checkField(entry, "tag", !this.spans.has(tag), "DIRECTORY", "a unique tag");
      const expectedSize = SECTION_TYPES[tag].isIndexBuffer && recordSize === 2 ? 2 : SECTION_TYPES[tag].recordSize;
      checkField(entry, "recordSize", recordSize === expectedSize, "DIRECTORY", `${expectedSize}`);
      this.spans.set(tag, new Span(this, tag, offset, count, recordSize));
    }
    this.strings = this.getSpan("STRS").createArray(Uint8Array);
  }

  /** @param {string} tag */
  getSpan(tag) {
    return this.spans.get(tag) ?? new Span(this, tag, 0, 0, SECTION_TYPES[tag].recordSize);
  }

  /** @param {number} offset */
  getString(offset) {
    // TextDecoder rejects views of a SharedArrayBuffer, so the string is copied.
    return UTF8_DECODER.decode(this.strings.slice(offset, this.strings.indexOf(0, offset)));
  }
}

/** @param {Container} container */
function checkSectionCounts(container) {
  /** @param {string} tag */
  const getCount = (tag) => container.spans.get(tag)?.count ?? 0;
  /** @type {(tag: string, isValid: boolean) => void} */
  const checkCount = (tag, isValid) =>
    checkCondition(isValid, "DIRECTORY", `${tag}: invalid record count ${getCount(tag)}`);
  const hasHierarchy = getCount("SCEN") > 0;
  const hasGeometry = !hasHierarchy || getCount("MESH") > 0;
  for (const [tag, type] of Object.entries(SECTION_TYPES)) {
    if (type.isHierarchy) checkCount(tag, hasHierarchy || !getCount(tag));
    if (!type.isRequired) continue;
    checkCondition(container.spans.has(tag), "DIRECTORY", `${tag}: the section is missing`);
    checkCount(tag, getCount(tag) > 0 === (hasGeometry || !type.isGeometry));
  }
  checkCount("INFO", getCount("INFO") === 1);
  checkCount("SCEN", getCount("SCEN") <= 1);
  checkCount("INOD", !hasHierarchy || getCount("INOD") === getCount("INST"));
  checkOptionalCount("MSHP", getCount("MSHP"), getCount("MESH"), "DIRECTORY");
  checkOptionalCount("MATP", getCount("MATP"), getCount("MATL"), "DIRECTORY");
}
