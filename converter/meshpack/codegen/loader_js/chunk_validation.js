// ---- Validation of a compressed file's chunk table; see docs/mpk-compression.md ----

const Operation = Object.freeze({
  COPY: 0,
  ROWS: 1,
  BYTES: 2,
  TRIANGLES: 3,
  COLUMN: 4,
  PREDICTED_COLUMN: 5,
  REFERENCES: 6,
  PARALLELOGRAMS: 7,
  EXPAND_SNORM: 8,
  EXPAND_FLOAT: 9,
});
const CHUNK_SIZE = 24;
const MAX_BLOCK_ROWS = 4096;
const MAX_BLOCK_BYTES = 32768;
const MAX_COLUMN_WIDTH = 16;
const BYTE_TABLE_SIZE = 256;
const MAX_CODEC_RATIO = 1024;
const MAX_PADDING_BYTES = 4096;
const MAX_PASS_COUNT = 4;

/** @param {MpkChunk} chunk */
function getChunkEnd({ offset, count, stride, width }) {
  return offset + (count - 1) * stride + width;
}

/**
 * @param {MpkChunk} chunk
 * @param {MpkChunk} previous
 */
function isIndexChunkValid(chunk, previous) {
  const { offset, count, size, parameter, stride, width } = chunk;
  if ((width !== 2 && width !== 4) || stride !== width || offset % width || count % 3) return false;
  if (chunk.operation === Operation.PARALLELOGRAMS) return size === 0;
  if (size) return count / 3 <= size;
  const isDisjoint = getChunkEnd(previous) <= offset || getChunkEnd(chunk) <= previous.offset;
  return (
    previous.operation === Operation.BYTES && count / 3 <= parameter && parameter <= previous.count * 4 && isDisjoint
  );
}

/**
 * @param {MpkChunk} chunk
 * @param {MpkChunk | null} previous Null for the first chunk, which copies the decoded file's header.
 */
function isChunkValid(chunk, previous) {
  const { offset, count, size, stride, width, operation } = chunk;
  const byteCount = count * width;
  const maxByteCount = size * MAX_CODEC_RATIO;
  if (!count || !width || width > stride || offset >= 2 ** 62) return false;
  if (!previous && (operation !== Operation.COPY || offset !== 0 || count < HEADER_SIZE)) return false;
  if (!previous || operation === Operation.COPY) return stride === 1 && size === count;
  if (operation === Operation.TRIANGLES || operation === Operation.PARALLELOGRAMS)
    return isIndexChunkValid(chunk, previous);
  if (offset % 4 || width % 4 || stride % 4) return false;
  switch (operation) {
    case Operation.ROWS:
      return stride === width && byteCount <= maxByteCount;
    case Operation.BYTES:
      return stride === 4 && byteCount + BYTE_TABLE_SIZE * MAX_CODEC_RATIO <= maxByteCount;
    case Operation.COLUMN:
    case Operation.PREDICTED_COLUMN: {
      const isWithinBlock = count <= MAX_BLOCK_ROWS && byteCount <= MAX_BLOCK_BYTES && width <= MAX_COLUMN_WIDTH;
      return isWithinBlock && chunk.parameter < size && count <= maxByteCount;
    }
    case Operation.REFERENCES:
      return count <= MAX_BLOCK_ROWS;
    default:
      return (operation === Operation.EXPAND_SNORM || operation === Operation.EXPAND_FLOAT) && size === 0;
  }
}

/**
 * Validates everything but the streams' contents.
 * @param {Container} container
 */
function readChunkTable(container) {
  const { directory } = container;
  const hasSections = directory.length === 2 && directory.get(1).tag === "CDAT";
  checkCondition(hasSections, "DIRECTORY", "invalid directory of a compressed file: expected CHNK and CDAT");
  let offset = HEADER_SIZE + directory.bytes.length;
  const [chunkSpan, dataSpan] = [CHUNK_SIZE, 1].map((recordSize, index) => {
    const entry = directory.get(index);
    checkField(entry, "offset", entry.offset === offset, "DIRECTORY", `${offset}`);
    checkField(entry, "recordSize", entry.recordSize === recordSize, "DIRECTORY", `${recordSize}`);
    checkLimit(entry, "count", Math.floor((container.bytes.length - offset) / recordSize) + 1, "DIRECTORY", 1);
    offset += Math.ceil((entry.count * recordSize) / 16) * 16;
    return new Span(container, entry.tag, entry.offset, entry.count, recordSize);
  });
  const chunks = new MpkRecordList(chunkSpan, MpkChunk);
  return { chunks, data: dataSpan.createArray(Uint8Array), decodedSize: checkChunks(chunks, dataSpan) };
}

/**
 * Returns the decoded size.
 * @param {MpkRecordList<MpkChunk>} chunks
 * @param {Span} dataSpan
 */
function checkChunks(chunks, dataSpan) {
  let dataSize = 0;
  let end = 0;
  let writtenSize = 0;
  let accessedSize = 0;
  let previous = null;
  for (const chunk of chunks) {
    checkField(chunk, "operation", isChunkValid(chunk, previous), "CHUNK", "one that the chunk's fields are valid for");
    dataSize += chunk.size;
    accessedSize += chunk.count * chunk.width;
    if (chunk.operation < Operation.REFERENCES) writtenSize += chunk.count * chunk.width;
    end = Math.max(end, getChunkEnd(chunk));
    previous = chunk;
  }
  checkCondition(dataSize === dataSpan.count, "CHUNK", `CDAT: chunks cover ${dataSize} of ${dataSpan.count} bytes`);
  const { fileSize } = new MpkHeader(dataSpan, 0);
  const isBounded = fileSize <= writtenSize + MAX_PADDING_BYTES && accessedSize <= fileSize * MAX_PASS_COUNT;
  const message = `the decoded size, ${fileSize} bytes, does not match the chunks`;
  checkCondition(fileSize === Math.ceil(end / 16) * 16 && isBounded, "DECODED_SIZE", message);
  return fileSize;
}
