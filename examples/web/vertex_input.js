// Binds the attributes of any vertex layout to the inputs of the scene program.
import { MPK_VERTEX_FORMATS, findAttribute, getMaterialExtension } from "./mpk.js";
import { INPUTS } from "./shaders.js";

const DELTA_SIZE = 24; // Three floats of position, then three of normal.

function getComponentType(gl, { kind, bitCount }) {
  if (kind === "float") return bitCount === 16 ? gl.HALF_FLOAT : gl.FLOAT;
  if (bitCount === 10) return gl.UNSIGNED_INT_2_10_10_10_REV;
  return gl[(kind.startsWith("u") ? "UNSIGNED_" : "") + { 8: "BYTE", 16: "SHORT", 32: "INT" }[bitCount]];
}

/**
 * Returns the vertex array and the decode constants of `draw`. WebGL2 has no base vertex, so every draw has a vertex
 * array whose pointers start at it. `buffers` has `vertices`, `indices` and, if the file has morph targets, `deltas`.
 */
export function createVertexInput(gl, file, draw, textures, buffers) {
  const { colorSet } = getMaterialExtension(file, file.materials.get(draw.material));
  const attributeNames = INPUTS.with(INPUTS.indexOf("color"), `color${colorSet || ""}`);
  attributeNames.splice(INPUTS.indexOf("colorUv"), textures.length, ...textures.map(({ uvSet }) => `uv${uvSet || ""}`));
  const decodeScales = new Float32Array(INPUTS.length * 4);
  const decodeOffsets = new Float32Array(INPUTS.length * 4);
  // An absent input has scale 0, so it equals its offset. Without weights, a vertex follows its first joint.
  decodeOffsets.set([1, 1, 1, 1], INPUTS.indexOf("color") * 4);
  decodeOffsets.set([1, 0, 0, 0], INPUTS.indexOf("weights") * 4);

  const vertexArray = gl.createVertexArray();
  gl.bindVertexArray(vertexArray);
  gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, buffers.indices);
  gl.bindBuffer(gl.ARRAY_BUFFER, buffers.vertices);
  for (const [location, name] of attributeNames.entries()) {
    const attribute = findAttribute(file, name);
    if (!attribute) continue;
    const format = MPK_VERTEX_FORMATS[attribute.format];
    const { offset, stride } = file.streams.get(attribute.stream);
    const isNormalized = format.kind.endsWith("norm");
    const start = offset + draw.baseVertex * stride + attribute.offset;
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, format.componentCount, getComponentType(gl, format), isNormalized, stride, start);
    decodeScales.set(attribute.decodeScale, location * 4);
    decodeOffsets.set(attribute.decodeOffset, location * 4);
  }
  for (const [index, name] of (buffers.deltas ? ["positionDelta", "normalDelta"] : []).entries()) {
    const location = INPUTS.indexOf(name);
    gl.bindBuffer(gl.ARRAY_BUFFER, buffers.deltas);
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, 3, gl.FLOAT, false, DELTA_SIZE, (draw.baseVertex + index / 2) * DELTA_SIZE);
    decodeScales.set([1, 1, 1], location * 4);
  }
  return { vertexArray, decodeScales, decodeOffsets };
}
