// One program for every vertex layout: WebGL converts each format to floats, which the shader scales and offsets.

/** Vertex shader inputs, by location. Each draw binds the color set and the five UV sets that its material uses. */
export const INPUTS = [
  "position",
  "normal",
  "tangent",
  "color",
  "joints",
  "weights",
  "joints1",
  "weights1",
  "colorUv",
  "alphaUv",
  "emissionUv",
  "normalUv",
  "occlusionUv",
  "positionDelta",
  "normalDelta",
];
export const MATRICES_PER_ROW = 512;

const HEADER = "#version 300 es\nprecision highp float;\nprecision highp sampler2D;\n";

const SCENE_VERTEX_SHADER = `
${INPUTS.map((name, location) => `layout(location = ${location}) in vec4 ${name}Input;`).join("\n")}
uniform vec4 decodeScales[${INPUTS.length}], decodeOffsets[${INPUTS.length}];
uniform sampler2D matrices; // Three texels each: the instance matrices, then the skin matrices.
uniform int firstInstance, firstJoint, influenceCount;
uniform bool isOctahedral;
uniform mat4 viewProjection;
uniform mat2x3 uvTransforms[5];
out vec3 worldPosition, worldNormal;
out vec4 worldTangent, vertexColor;
out vec2 uvs[5];

mat4 fetchMatrix(int index) { // Transposed, so the vector is the left operand.
  ivec2 texel = ivec2(index % ${MATRICES_PER_ROW} * 3, index / ${MATRICES_PER_ROW});
  return mat4(texelFetch(matrices, texel, 0), texelFetch(matrices, texel + ivec2(1, 0), 0),
              texelFetch(matrices, texel + ivec2(2, 0), 0), vec4(0, 0, 0, 1));
}

void main() {
  ${INPUTS.map((name, i) => `vec4 ${name} = ${name}Input * decodeScales[${i}] + decodeOffsets[${i}];`).join("\n")}
  if (isOctahedral) {
    normal.z = 1.0 - abs(normal.x) - abs(normal.y);
    normal.xyz = normalize(vec3(normal.xy - (step(0.0, normal.xy) * 2.0 - 1.0) * max(-normal.z, 0.0), normal.z));
  }
  mat4 skin = mat4(influenceCount == 0);
  for (int i = 0; i < min(influenceCount, 4); i++) skin += fetchMatrix(firstJoint + int(joints[i])) * weights[i];
  for (int i = 0; i < influenceCount - 4; i++) skin += fetchMatrix(firstJoint + int(joints1[i])) * weights1[i];
  skin[3] = vec4(0, 0, 0, 1);
  mat4 world = skin * fetchMatrix(firstInstance + gl_InstanceID);

  worldPosition = (vec4(position.xyz + positionDelta.xyz, 1) * world).xyz;
  normal.xyz = normalize(normal.xyz + normalDelta.xyz);
  tangent.xyz -= normal.xyz * dot(normal.xyz, tangent.xyz); // Morph targets have no tangent deltas.
  worldNormal = normalize(inverse(mat3(world)) * normal.xyz);
  worldTangent = vec4(normalize(tangent.xyz * mat3(world)), determinant(world) < 0.0 ? -tangent.w : tangent.w);
  vertexColor = color;
  vec4 slotUvs[5] = vec4[](colorUv, alphaUv, emissionUv, normalUv, occlusionUv);
  for (int i = 0; i < 5; i++) uvs[i] = vec3(slotUvs[i].xy, 1) * uvTransforms[i];
  gl_Position = viewProjection * vec4(worldPosition, 1);
}`;

// Diffuse shading with one directional light, as in examples/d3d12.
const SCENE_FRAGMENT_SHADER = `
uniform sampler2D maps[5]; // Base color, alpha, emission, normal and occlusion.
uniform bool hasBorder[5], hasNormals, isUnlit;
uniform int channels[5];
uniform vec4 baseColor;
uniform vec3 emission, lightDirection, eye;
uniform float alphaCutoff, normalScale;
in vec3 worldPosition, worldNormal;
in vec4 worldTangent, vertexColor;
in vec2 uvs[5];
out vec4 result;

// WebGL has no border color.
#define SAMPLE_MAP(i) (texture(maps[i], uvs[i]) * float(!hasBorder[i] || uvs[i] == clamp(uvs[i], 0.0, 1.0)))

vec3 computeNormal() {
  vec3 faceNormal = normalize(cross(dFdx(worldPosition), dFdy(worldPosition)));
  if (!hasNormals) return faceforward(faceNormal, worldPosition - eye, faceNormal);
  vec3 normal = normalize(worldNormal);
  if (normalScale != 0.0) {
    vec2 xy = SAMPLE_MAP(3).xy * 2.0 - 1.0; // BC5 has no Z.
    vec3 tangent = worldTangent.xyz, bitangent = cross(normal, tangent) * worldTangent.w;
    normal = normalize((tangent * xy.x + bitangent * xy.y) * normalScale + normal * sqrt(max(1.0 - dot(xy, xy), 0.0)));
  }
  return gl_FrontFacing ? normal : -normal;
}

void main() {
  vec4 color = baseColor * vertexColor * vec4(SAMPLE_MAP(0).rgb, SAMPLE_MAP(1)[channels[1]]);
  float irradiance = 0.25 * SAMPLE_MAP(4)[channels[4]] + 0.75 * max(dot(computeNormal(), lightDirection), 0.0);
  result = vec4(color.rgb * (isUnlit ? 1.0 : irradiance) + emission * SAMPLE_MAP(2).rgb, color.a);
  if (color.a < alphaCutoff) discard;
}`;

// A canvas does not blend in linear space, so the scene is drawn to an sRGB texture and then copied.
const COPY_VERTEX_SHADER =
  "void main() { gl_Position = vec4(gl_VertexID % 2 * 4 - 1, gl_VertexID / 2 * 4 - 1, 0, 1); }";
const COPY_FRAGMENT_SHADER = `
uniform sampler2D image;
out vec4 result;
void main() {
  vec3 linear = texelFetch(image, ivec2(gl_FragCoord), 0).rgb;
  result = vec4(mix(linear * 12.92, 1.055 * pow(linear, vec3(1.0 / 2.4)) - 0.055, step(0.0031308, linear)), 1);
}`;

function createProgram(gl, vertexSource, fragmentSource) {
  const program = gl.createProgram();
  for (const [type, source] of [
    [gl.VERTEX_SHADER, vertexSource],
    [gl.FRAGMENT_SHADER, fragmentSource],
  ]) {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, HEADER + source);
    gl.compileShader(shader);
    if (!gl.getShaderParameter(shader, gl.COMPILE_STATUS)) throw new Error(gl.getShaderInfoLog(shader));
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(program));
  const uniforms = {};
  for (let index = 0; index < gl.getProgramParameter(program, gl.ACTIVE_UNIFORMS); index++) {
    const { name } = gl.getActiveUniform(program, index);
    uniforms[name.replace("[0]", "")] = gl.getUniformLocation(program, name);
  }
  return { program, uniforms };
}

export const createSceneProgram = (gl) => createProgram(gl, SCENE_VERTEX_SHADER, SCENE_FRAGMENT_SHADER);
export const createCopyProgram = (gl) => createProgram(gl, COPY_VERTEX_SHADER, COPY_FRAGMENT_SHADER);
