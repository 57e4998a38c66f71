// ---- Decoding of a compressed file; see docs/mpk-compression.md ----

/**
 * `MeshoptDecoder` of the npm package meshoptimizer, 0.23 or later, after `await MeshoptDecoder.ready`.
 * @typedef {object} MpkMeshoptDecoder
 * @property {(target: Uint8Array, count: number, size: number, source: Uint8Array) => void} decodeVertexBuffer
 * @property {(target: Uint8Array, count: number, size: number, source: Uint8Array) => void} decodeIndexBuffer
 */

/**
 * Returns whether the file was written with `--compress`, without validating it.
 * @param {ArrayBufferLike | ArrayBufferView} source
 */
export function isCompressed(source) {
  return String.fromCharCode(...createByteView(source).subarray(HEADER_SIZE, HEADER_SIZE + 4)) === "CHNK";
}

/**
 * Returns the bytes that `openMpk` allocates to decode the file, or the size of an uncompressed file.
 * @param {ArrayBufferLike | ArrayBufferView} source
 * @throws {MpkError}
 */
export function getDecodedSize(source) {
  const container = new Container(createByteView(source));
  return isCompressed(source) ? readChunkTable(container).decodedSize : container.bytes.length;
}

/**
 * Returns the uncompressed form of a compressed file.
 * @param {Container} container
 * @param {MpkMeshoptDecoder} decoder
 */
function decodeContainer(container, decoder) {
  const { chunks, data, decodedSize } = readChunkTable(container);
  const chunkDecoder = new ChunkDecoder(decoder, new Uint8Array(decodedSize));
  let dataOffset = 0;
  let previousOffset = 0;
  for (const chunk of chunks) {
    try {
      chunkDecoder.decodeChunk(chunk, data.subarray(dataOffset, dataOffset + chunk.size), previousOffset);
    } catch (cause) {
      if (cause instanceof TypeError)
        throw new TypeError("invalid decoder: await MeshoptDecoder.ready first", { cause });
      throw new MpkError("STREAM", `CHNK[${chunk.recordIndex}]: corrupt stream: ${cause}`);
    }
    dataOffset += chunk.size;
    previousOffset = chunk.offset;
  }
  return chunkDecoder.output;
}

class ChunkDecoder {
  /** For each row of a block, the three distances to the rows that predict it as a + b - c. */
  #references = new Uint16Array(MAX_BLOCK_ROWS * 3);
  #sums = new Uint8Array(MAX_BLOCK_BYTES);
  #duplicates = new Uint8Array(MAX_BLOCK_ROWS);

  /**
   * @param {MpkMeshoptDecoder} decoder
   * @param {Uint8Array} output
   */
  constructor(decoder, output) {
    this.decoder = decoder;
    this.output = output;
  }

  /**
   * @param {MpkChunk} chunk
   * @param {Uint8Array} data
   * @param {number} previousOffset The `offset` of the previous chunk.
   */
  decodeChunk(chunk, data, previousOffset) {
    const { decoder, output } = this;
    const { offset, count, width } = chunk;
    const rows = output.subarray(offset, getChunkEnd(chunk));
    switch (chunk.operation) {
      case Operation.COPY:
        return rows.set(data);
      case Operation.ROWS:
        return decoder.decodeVertexBuffer(rows, count, width, data);
      case Operation.BYTES:
        this.#decodeBytes(rows, count, data.subarray(BYTE_TABLE_SIZE));
        for (let i = 0; i < rows.length; i++) rows[i] = data[rows[i]];
        return;
      case Operation.TRIANGLES: {
        const source = data.length ? data : output.subarray(previousOffset, previousOffset + chunk.parameter);
        return decoder.decodeIndexBuffer(rows, count, width, source);
      }
      case Operation.COLUMN:
      case Operation.PREDICTED_COLUMN:
        return this.#decodeColumn(chunk, data);
      case Operation.REFERENCES:
        decoder.decodeVertexBuffer(this.#sums, count, 4, data);
        this.#references.fill(0);
        for (let i = 0; i < count * 3; i++) this.#references[i] = this.#sums[i + Math.floor(i / 3)];
        return;
      case Operation.PARALLELOGRAMS:
        return this.#findParallelograms(chunk);
      default:
        return this.#expandRows(chunk);
    }
  }

  /**
   * Decodes `rowCount` rows of 4 bytes, and replaces each byte by its zigzag delta from the row before.
   * @param {Uint8Array} result
   * @param {number} rowCount
   * @param {Uint8Array} data
   */
  #decodeBytes(result, rowCount, data) {
    this.decoder.decodeVertexBuffer(result, rowCount, 4, data);
    for (let i = rowCount * 4 - 1; i >= 0; i--) {
      const delta = ((result[i] - (i < 4 ? 0 : result[i - 4])) << 24) >> 24;
      result[i] = (delta << 1) ^ (delta >> 7);
    }
  }

  /** @param {MpkChunk} chunk */
  #findParallelograms({ offset, count, width, parameter }) {
    const { buffer } = this.output;
    const references = this.#references.fill(0);
    const indices = width === 2 ? new Uint16Array(buffer, offset, count) : new Uint32Array(buffer, offset, count);
    for (let start = 0, row = 0, nextIndex = parameter; start < count && row < MAX_BLOCK_ROWS; start += 3) {
      const x = indices[start];
      const y = indices[start + 1];
      const z = indices[start + 2];
      const largest = Math.max(x, y, z);
      if (largest === 2) nextIndex = 0;
      if (largest < nextIndex) continue;
      const a = Math.min(x, y, z);
      const b = x + y + z - a - largest;
      for (let earlier = start - 3; largest === nextIndex && earlier >= Math.max(start - 6, 0); earlier -= 3) {
        const p = indices[earlier];
        const q = indices[earlier + 1];
        const r = indices[earlier + 2];
        if ((p !== a && q !== a && r !== a) || (p !== b && q !== b && r !== b)) continue;
        references[row * 3] = largest - a;
        references[row * 3 + 1] = largest - b;
        references[row * 3 + 2] = largest - (p + q + r - a - b);
        break;
      }
      row += largest - nextIndex + 1;
      nextIndex = largest + 1;
    }
  }

  /**
   * @param {MpkChunk} chunk
   * @param {Uint8Array} data
   */
  #decodeColumn(chunk, data) {
    const { count, parameter } = chunk;
    const duplicates = this.#duplicates.fill(0);
    const references = this.#references;
    let literalCount = count;
    if (parameter) this.#decodeBytes(duplicates, Math.ceil(count / 4), data.subarray(0, parameter));
    for (let row = 0; parameter && row < count; row++) {
      if (duplicates[row] > row) throw new Error(`row ${row} repeats the row at distance ${duplicates[row]}`);
      if (duplicates[row]) literalCount--;
    }
    this.decoder.decodeVertexBuffer(this.#sums, literalCount, chunk.width, data.subarray(parameter));
    const sums = new Uint16Array(this.#sums.buffer);
    const lanes = new Uint16Array(this.output.buffer, chunk.offset);
    const laneCount = chunk.width / 2;
    const stride = chunk.stride / 2;
    const hasReferences = chunk.operation !== Operation.COLUMN;
    for (let row = 0, start = 0, sum = 0; row < count; row++, start += stride) {
      if (duplicates[row]) {
        for (let i = start; i < start + laneCount; i++) lanes[i] = lanes[i - duplicates[row] * stride];
        continue;
      }
      let a = references[row * 3];
      let b = references[row * 3 + 1];
      let c = references[row * 3 + 2];
      if (!hasReferences || !a || !b || !c || a > row || b > row || c > row) a = b = c = 1; // The previous row.
      for (let i = start; i < start + laneCount; i++, sum++) {
        const prediction = row
          ? lanes[i - a * stride] + lanes[i - b * stride] - lanes[i - c * stride] - sums[sum - laneCount]
          : 0;
        lanes[i] = prediction + sums[sum];
      }
    }
  }

  /** @param {MpkChunk} chunk */
  #expandRows({ offset, count, stride, width, parameter, operation }) {
    const { buffer } = this.output;
    const shorts = new Int16Array(buffer);
    const words = new Int32Array(buffer);
    const floats = new Float32Array(buffer);
    for (let start = offset / 4; start < (offset + count * stride) / 4; start += stride / 4) {
      for (let i = start; i < start + width / 4; i++) {
        if (operation === Operation.EXPAND_FLOAT) {
          const mantissa = (words[i] & 0xffffff) - 0x808000;
          words[i] = (words[i] >>> 24) << 23;
          floats[i] *= mantissa;
        } else {
          shorts[2 * i] = (Math.imul(shorts[2 * i], parameter) + 0x8000) >> 16;
          shorts[2 * i + 1] = (Math.imul(shorts[2 * i + 1], parameter) + 0x8000) >> 16;
        }
      }
    }
  }
}
