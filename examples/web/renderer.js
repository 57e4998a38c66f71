// Draws an .mpk file of any layout and target.
import { computeCenter, computeDeterminant, dot } from "./camera.js";
import * as mpk from "./mpk.js";
import { MATRICES_PER_ROW, createCopyProgram, createSceneProgram } from "./shaders.js";
import { createVertexInput } from "./vertex_input.js";

const MATRIX_TEXTURE_UNIT = 5;
const NORMAL_MAP_INDEX = 3;

function createBuffer(gl, target, data, usage = gl.STATIC_DRAW) {
  const buffer = gl.createBuffer();
  gl.bindBuffer(target, buffer);
  gl.bufferData(target, data, usage);
  return buffer;
}

function createDataTexture(gl) {
  const texture = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, texture);
  for (const name of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER]) gl.texParameteri(gl.TEXTURE_2D, name, gl.NEAREST);
  return texture;
}

export class Renderer {
  constructor(gl, file, materialTextures) {
    Object.assign(this, { gl, file, materialTextures, scene: createSceneProgram(gl), copy: createCopyProgram(gl) });
    this.deltas = file.morphs.length ? new Float32Array(file.info.vertexCount * 6) : null;
    this.buffers = {
      vertices: createBuffer(gl, gl.ARRAY_BUFFER, file.vertices),
      indices: createBuffer(gl, gl.ELEMENT_ARRAY_BUFFER, file.indices),
      deltas: this.deltas && createBuffer(gl, gl.ARRAY_BUFFER, this.deltas, gl.DYNAMIC_DRAW),
    };
    this.vertexInputs = Array.from(file.draws, (draw) =>
      createVertexInput(gl, file, draw, materialTextures[draw.material], this.buffers),
    );
    this.matrixRowCount = Math.ceil((file.instances.length + file.joints.length) / MATRICES_PER_ROW);
    this.matrices = new Float32Array(this.matrixRowCount * MATRICES_PER_ROW * mpk.MPK_MATRIX_LENGTH);
    this.matrixTexture = createDataTexture(gl);
    this.target = { framebuffer: gl.createFramebuffer(), color: createDataTexture(gl), depth: createDataTexture(gl) };

    const { program, uniforms } = this.scene;
    const normal = mpk.findAttribute(file, "normal");
    const hasJoints = file.joints.length > 0 && mpk.findAttribute(file, "joints") !== null;
    gl.useProgram(program);
    gl.uniform1iv(uniforms.maps, [0, 1, 2, 3, 4]);
    gl.uniform1i(uniforms.matrices, MATRIX_TEXTURE_UNIT);
    gl.uniform1i(uniforms.firstJoint, file.instances.length);
    gl.uniform1i(uniforms.influenceCount, hasJoints ? (mpk.findAttribute(file, "joints1") ? 8 : 4) : 0);
    gl.uniform1i(uniforms.hasNormals, normal !== null);
    gl.uniform1i(uniforms.isOctahedral, normal !== null && mpk.MPK_VERTEX_FORMATS[normal.format].componentCount === 2);
    gl.blendFunc(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA);
    gl.enable(gl.DEPTH_TEST); // Disabling it would also disable depth writes.
    this.hasTangents = mpk.findAttribute(file, "tangent") !== null;
  }

  resizeTarget(width, height) {
    const { gl, target } = this;
    if (target.width === width && target.height === height) return;
    for (const object of [target, gl.canvas]) Object.assign(object, { width, height });
    gl.viewport(0, 0, width, height);
    gl.bindFramebuffer(gl.FRAMEBUFFER, target.framebuffer);
    gl.bindTexture(gl.TEXTURE_2D, target.color);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.SRGB8_ALPHA8, width, height, 0, gl.RGBA, gl.UNSIGNED_BYTE, null);
    gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, target.color, 0);
    gl.bindTexture(gl.TEXTURE_2D, target.depth);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.DEPTH_COMPONENT24, width, height, 0, gl.DEPTH_COMPONENT, gl.UNSIGNED_INT, null);
    gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.DEPTH_ATTACHMENT, gl.TEXTURE_2D, target.depth, 0);
  }

  /** Updates the matrices, visibility and morph deltas of `clip` at `seconds`. A null clip gives the rest pose. */
  updatePose(clip, seconds) {
    const { gl, file, matrices } = this;
    const pose = mpk.sampleClip(file, clip, seconds);
    const skinMatrices = mpk.computeSkinMatrices(
      file,
      pose,
      matrices.subarray(file.instances.length * mpk.MPK_MATRIX_LENGTH),
    );
    const nodeMatrices = mpk.computeNodeMatrices(file, mpk.sampleNodes(file, clip, seconds), skinMatrices);
    mpk.computeInstanceMatrices(file, nodeMatrices, matrices);
    gl.activeTexture(gl.TEXTURE0 + MATRIX_TEXTURE_UNIT);
    gl.bindTexture(gl.TEXTURE_2D, this.matrixTexture);
    gl.texImage2D(
      gl.TEXTURE_2D,
      0,
      gl.RGBA32F,
      MATRICES_PER_ROW * 3,
      this.matrixRowCount,
      0,
      gl.RGBA,
      gl.FLOAT,
      matrices,
    );
    this.visibility = mpk.sampleVisibility(file, clip, seconds, this.visibility);
    if (!this.deltas) return;
    gl.bindBuffer(gl.ARRAY_BUFFER, this.buffers.deltas);
    gl.bufferSubData(gl.ARRAY_BUFFER, 0, mpk.applyMorphs(file, pose.morphWeights, this.deltas.fill(0)));
  }

  drawScene(camera) {
    const { gl } = this;
    const { program, uniforms } = this.scene;
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.target.framebuffer);
    gl.depthMask(true);
    gl.clearColor(0.25, 0.25, 0.25, 1);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.useProgram(program);
    gl.uniformMatrix4fv(uniforms.viewProjection, true, camera.viewProjection);
    gl.uniform3fv(uniforms.lightDirection, camera.lightDirection);
    gl.uniform3fv(uniforms.eye, camera.eye);
    for (const { draw, firstInstance, instanceCount, isMirrored } of this.#listDrawCalls(camera)) {
      const { vertexArray, decodeScales, decodeOffsets } = this.vertexInputs[draw.recordIndex];
      const indexSize = this.file.indices.BYTES_PER_ELEMENT;
      const indexType = indexSize === 2 ? gl.UNSIGNED_SHORT : gl.UNSIGNED_INT;
      this.#bindMaterial(this.file.materials.get(draw.material));
      gl.frontFace((this.file.info.winding === mpk.MPK_CLOCKWISE) !== isMirrored ? gl.CW : gl.CCW);
      gl.bindVertexArray(vertexArray);
      gl.uniform4fv(uniforms.decodeScales, decodeScales);
      gl.uniform4fv(uniforms.decodeOffsets, decodeOffsets);
      gl.uniform1i(uniforms.firstInstance, firstInstance);
      gl.drawElementsInstanced(gl.TRIANGLES, draw.indexCount, indexType, draw.firstIndex * indexSize, instanceCount);
    }
    this.#copyToCanvas();
  }

  /** Returns a call per run of visible unblended instances, in file order, then per blended one, back to front. */
  #listDrawCalls(camera) {
    const unblended = [];
    const blended = [];
    for (const draw of this.file.draws) {
      if (!this.visibility.meshes[draw.mesh]) continue;
      for (let instance = draw.firstInstance; instance < draw.firstInstance + draw.instanceCount; instance++) {
        if (!this.visibility.instances[instance]) continue;
        const matrix = mpk.getMatrix(this.matrices, instance);
        const isMirrored = computeDeterminant(matrix) < 0; // Only a node track can mirror an instance.
        const call = { draw, firstInstance: instance, instanceCount: 1, isMirrored };
        const previous = unblended.at(-1);
        const isAdjacent = previous?.draw === draw && previous.firstInstance + previous.instanceCount === instance;
        if (draw.renderState & mpk.MPK_ALPHA_BLENDING) {
          const center = computeCenter(draw);
          const position = [0, 4, 8].map((row) => dot(matrix.subarray(row), center) + matrix[row + 3]);
          blended.push({ ...call, depth: dot(position, camera.forward) });
        } else if (isAdjacent && previous.isMirrored === isMirrored) {
          previous.instanceCount++;
        } else {
          unblended.push(call);
        }
      }
    }
    return unblended.concat(blended.sort((a, b) => b.depth - a.depth));
  }

  #bindMaterial(material) {
    const { gl } = this;
    const { uniforms } = this.scene;
    const textures = this.materialTextures[material.recordIndex];
    const state = material.renderState;
    gl[state & mpk.MPK_ALPHA_BLENDING ? "enable" : "disable"](gl.BLEND);
    gl[state & mpk.MPK_FACE_CULLING ? "enable" : "disable"](gl.CULL_FACE);
    gl.depthFunc(state & mpk.MPK_DEPTH_TEST ? gl.LESS : gl.ALWAYS);
    gl.depthMask(Boolean(state & mpk.MPK_DEPTH_WRITE));
    for (const [unit, { texture, sampler }] of textures.entries()) {
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(gl.TEXTURE_2D, texture);
      gl.bindSampler(unit, sampler);
    }
    gl.uniformMatrix2x3fv(
      uniforms.uvTransforms,
      false,
      textures.flatMap(({ transform }) => transform),
    );
    gl.uniform1iv(
      uniforms.channels,
      textures.map(({ channel }) => channel),
    );
    gl.uniform1iv(
      uniforms.hasBorder,
      textures.map(({ hasBorder }) => (hasBorder ? 1 : 0)),
    );
    gl.uniform4fv(uniforms.baseColor, material.baseColor);
    gl.uniform3fv(uniforms.emission, material.emission);
    gl.uniform1f(uniforms.alphaCutoff, material.alphaCutoff);
    gl.uniform1f(
      uniforms.normalScale,
      this.hasTangents && textures[NORMAL_MAP_INDEX].isLoaded ? material.normalScale : 0,
    );
    gl.uniform1i(uniforms.isUnlit, mpk.getMaterialExtension(this.file, material).unlit);
  }

  #copyToCanvas() {
    const { gl } = this;
    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    gl.useProgram(this.copy.program);
    gl.bindVertexArray(null);
    gl.disable(gl.BLEND);
    gl.disable(gl.CULL_FACE);
    gl.activeTexture(gl.TEXTURE0);
    gl.bindTexture(gl.TEXTURE_2D, this.target.color);
    gl.bindSampler(0, null);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
  }
}
