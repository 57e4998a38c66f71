// ---- Errors, and the checks that every section uses ----

// @error_codes

/** An invalid file. The message names the section, the record and the value. */
export class MpkError extends Error {
  /**
   * @param {MpkErrorCode} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.name = "MpkError";
    /** @readonly The `mpk_error` that mpk.h returns for the file, without the prefix `MPK_ERROR_`. */
    this.code = code;
  }
}

/**
 * @param {boolean} isValid
 * @param {MpkErrorCode} code
 * @param {string} message
 */
function checkCondition(isValid, code, message) {
  if (!isValid) throw new MpkError(code, message);
}

/**
 * @template {MpkRecord} T
 * @param {T} record
 * @param {keyof T & string} field
 * @param {MpkErrorCode} code
 * @param {string} expected
 */
function createFieldError(record, field, code, expected) {
  const location = `${record.span.tag}[${record.recordIndex}]`;
  return new MpkError(code, `${location}: ${field} is ${record[field]}: expected ${expected}`);
}

/**
 * @template {MpkRecord} T
 * @param {T} record
 * @param {keyof T & string} field
 * @param {boolean} isValid
 * @param {MpkErrorCode} code
 * @param {string} expected
 */
function checkField(record, field, isValid, code, expected) {
  if (!isValid) throw createFieldError(record, field, code, expected);
}

/**
 * Checks that `min <= record[field] < limit`.
 * @template {string} F
 * @param {MpkRecord & Record<F, number>} record
 * @param {F} field
 * @param {number} limit
 * @param {MpkErrorCode} code
 */
function checkLimit(record, field, limit, code, min = 0) {
  const value = record[field];
  if (value < min || value >= limit) throw createFieldError(record, field, code, `a value in [${min}, ${limit})`);
}

/**
 * Checks that `record[field]` is -1 or less than `count`.
 * @template {string} F
 * @param {MpkRecord & Record<F, number>} record
 * @param {F} field
 * @param {number} count
 * @param {MpkErrorCode} code
 */
function checkReference(record, field, count, code = "RANGE") {
  checkLimit(record, field, count, code, -1);
}

/**
 * Checks that the `count` elements from index `record[field]` are within `total`.
 * @template {string} F
 * @param {MpkRecord & Record<F, number>} record
 * @param {F} field
 * @param {number} count
 * @param {number} total
 */
function checkRange(record, field, count, total) {
  if (record[field] + count <= total) return;
  throw createFieldError(record, field, "RANGE", `the start of ${count} elements within ${total}`);
}

/**
 * Checks that `min <= value < limit` for each of `values`, which are in section `tag`.
 * @param {string} tag
 * @param {Uint8Array | Uint16Array | Uint32Array | Int32Array} values
 * @param {number} limit
 * @param {MpkErrorCode} code
 */
function checkElements(tag, values, limit, code, min = 0) {
  for (let index = 0; index < values.length; index++) {
    if (values[index] >= min && values[index] < limit) continue;
    throw new MpkError(code, `${tag}: an element is ${values[index]}: expected a value in [${min}, ${limit})`);
  }
}

/**
 * Like `checkElements`, and also checks that `values` are strictly ascending.
 * @param {string} tag
 * @param {Uint32Array} values
 * @param {number} limit
 * @param {MpkErrorCode} code
 */
function checkAscending(tag, values, limit, code, min = 0) {
  checkElements(tag, values, limit, code, min);
  for (let index = 1; index < values.length; index++) {
    if (values[index] > values[index - 1]) continue;
    throw new MpkError(code, `${tag}: ${values[index]} follows ${values[index - 1]}: expected ascending values`);
  }
}

/**
 * Checks that section `tag` is empty or has `expectedCount` records.
 * @param {string} tag
 * @param {number} count
 * @param {number} expectedCount
 * @param {MpkErrorCode} code
 */
function checkOptionalCount(tag, count, expectedCount, code = "RANGE") {
  checkCondition(
    count === 0 || count === expectedCount,
    code,
    `${tag}: ${count} records: expected 0 or ${expectedCount}`,
  );
}

/** Checks that ranges each begin where the previous one ends, and fill their section. */
class RangeSequence {
  /**
   * @param {string} tag
   * @param {number} total The section's record count.
   */
  constructor(tag, total, start = 0) {
    this.tag = tag;
    this.total = total;
    this.end = start;
  }

  /**
   * @template {string} F
   * @param {MpkRecord & Record<F, number>} record
   * @param {F} field The field that holds the range's first index.
   * @param {number} count
   */
  appendRange(record, field, count) {
    if (record[field] !== this.end) throw createFieldError(record, field, "RANGE", `${this.end}`);
    checkRange(record, field, count, this.total);
    this.end += count;
  }

  checkCoverage() {
    checkCondition(this.end === this.total, "RANGE", `${this.tag}: ranges cover ${this.end} of ${this.total} records`);
  }
}
