// ---- Views of records ----

/** A view of one record. Its getters read from the file's buffer, and those of array fields return views. */
export class MpkRecord {
  /**
   * @param {Span} span
   * @param {number} recordIndex
   */
  constructor(span, recordIndex) {
    /** @readonly The record's section. */
    this.span = span;
    /** @readonly The record's index in its section. */
    this.recordIndex = recordIndex;
    /** @readonly From the start of the section. */
    this.byteOffset = recordIndex * span.recordSize;
  }
}

/**
 * The records of a section. Opening a file creates no object per record; `get` and iteration do.
 * @template {MpkRecord} T
 */
export class MpkRecordList {
  #RecordClass;

  /**
   * @param {Span} span
   * @param {new (span: Span, recordIndex: number) => T} RecordClass
   */
  constructor(span, RecordClass) {
    /** @readonly */
    this.span = span;
    this.#RecordClass = RecordClass;
    /** @readonly */
    this.length = span.count;
    /** @readonly The whole section, for upload to a GPU buffer. */
    this.bytes = span.createArray(Uint8Array);
  }

  /**
   * @param {number} index
   * @throws {RangeError} If `index` is not that of a record.
   */
  get(index) {
    if (index >>> 0 === index && index < this.length) return new this.#RecordClass(this.span, index);
    throw new RangeError(`invalid ${this.span.tag} index ${index}: the record count is ${this.length}`);
  }

  /**
   * Iterates over `count` records, starting at index `first`.
   * @param {number} first
   * @param {number} count
   * @returns {Generator<T, undefined, undefined>}
   */
  *getRange(first, count) {
    for (let index = first; index < first + count; index++) yield this.get(index);
  }

  [Symbol.iterator]() {
    return this.getRange(0, this.length);
  }

  /** @param {(record: T) => boolean} predicate */
  find(predicate) {
    for (const record of this) if (predicate(record)) return record;
    return null;
  }
}

/** The bytes of a section. */
class Span {
  /**
   * @param {Container} container
   * @param {string} tag
   * @param {number} offset In bytes, from the start of the file.
   * @param {number} count
   * @param {number} recordSize
   */
  constructor(container, tag, offset, count, recordSize) {
    const { buffer, byteOffset } = container.bytes;
    this.container = container;
    this.tag = tag;
    this.count = count;
    this.recordSize = recordSize;
    this.view = new DataView(buffer, byteOffset + offset, count * recordSize);
  }

  /**
   * Returns a view of `length` elements, by default all, at `byteOffset` in the section.
   * @template T
   * @param {{new (buffer: any, byteOffset: number, length: number): T, BYTES_PER_ELEMENT: number}} ArrayClass
   */
  createArray(ArrayClass, byteOffset = 0, length = this.view.byteLength / ArrayClass.BYTES_PER_ELEMENT) {
    return new ArrayClass(this.view.buffer, this.view.byteOffset + byteOffset, length);
  }

  createIndexArray() {
    return this.recordSize === 2 ? this.createArray(Uint16Array) : this.createArray(Uint32Array);
  }

  /** @param {number} byteOffset Of a string table offset in the section. */
  readString(byteOffset) {
    return this.container.getString(this.view.getUint32(byteOffset, true));
  }

  /** @param {number} byteOffset Of four characters in the section. */
  readTag(byteOffset) {
    return String.fromCharCode(...this.createArray(Uint8Array, byteOffset, 4));
  }
}
