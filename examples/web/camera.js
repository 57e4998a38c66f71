// A camera that frames a file's bounds from the front, above and right, in any coordinate system.
import { MPK_RIGHT_HANDED } from "./mpk.js";

const AXES = [
  [1, 0, 0],
  [0, 1, 0],
  [0, 0, 1],
  [-1, 0, 0],
  [0, -1, 0],
  [0, 0, -1],
];
const FOCAL_LENGTH = Math.sqrt(3); // A vertical field of view of 60 degrees.

export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const normalize = (vector) => vector.map((value) => value / Math.hypot(...vector));

/** `matrix` has three rows of four floats. */
export function computeDeterminant(matrix) {
  return dot(matrix, cross(matrix.subarray(4), matrix.subarray(8)));
}

/** `box` has `boundsMin` and `boundsMax`. */
export function computeCenter(box) {
  return Array.from(box.boundsMin, (min, i) => (min + box.boundsMax[i]) / 2);
}

/** Converts a direction from Blender's coordinate system to the file's. */
function convertDirection(info, [x, y, z]) {
  const forward = AXES[info.forward];
  const up = AXES[info.up];
  const right = info.handedness === MPK_RIGHT_HANDED ? cross(forward, up) : cross(up, forward);
  return right.map((_, i) => right[i] * x + forward[i] * y + up[i] * z);
}

/** `yaw` orbits the camera about the up axis, in radians. `viewProjection` is row-major. */
export function createCamera(info, aspectRatio, yaw) {
  const [sine, cosine] = [Math.sin(yaw), Math.cos(yaw)];
  const orient = ([x, y, z]) => convertDirection(info, normalize([x * cosine - y * sine, x * sine + y * cosine, z]));
  const blenderForward = [-1, 3, -1.5];
  const blenderRight = cross(blenderForward, [0, 0, 1]);
  const [forward, right, up] = [blenderForward, blenderRight, cross(blenderRight, blenderForward)].map(orient);
  const center = computeCenter(info);
  const extent = center.map((value, i) => info.boundsMax[i] - value);
  const radius = Math.hypot(...extent) || 1;

  let distance = radius * 1.1; // Increased until every corner of the bounds is inside the frustum.
  for (let cornerIndex = 0; cornerIndex < 8; cornerIndex++) {
    const corner = extent.map((value, i) => ((cornerIndex >> i) & 1 ? value : -value));
    const halfHeight = Math.max(Math.abs(dot(corner, up)), Math.abs(dot(corner, right)) / aspectRatio);
    distance = Math.max(distance, halfHeight * FOCAL_LENGTH - dot(corner, forward));
  }
  const eye = center.map((value, i) => value - forward[i] * distance);
  const near = radius / 20;
  const createRow = (axis, scale, offset = 0) => [
    ...axis.map((value) => value * scale),
    offset - dot(axis, eye) * scale,
  ];
  const viewProjection = [
    ...createRow(right, FOCAL_LENGTH / aspectRatio),
    ...createRow(up, FOCAL_LENGTH),
    ...createRow(forward, 1, -2 * near), // The far plane is at infinity, as a clip can leave the bounds.
    ...createRow(forward, 1),
  ];
  return { eye, forward, viewProjection, lightDirection: orient([1, -2, 3]) };
}
