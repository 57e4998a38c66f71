"""The view through an exported camera, for `--camera`."""

import math
from dataclasses import dataclass

import numpy as np

from ..core.diagnostics import MeshpackError
from ..kernels.arrays import Doubles, Vector
from ..model.components import Camera
from .draw_list import DrawList
from .node_space import normalize_nodes
from .projection import Viewport

_MAX_LISTED_NAME_COUNT = 10
_DEPTH_MARGIN = 0.01
"""Added to each end of the scene's depth range, in normalized space."""


@dataclass(frozen=True, eq=False)
class NodeCamera:
    """A `Viewpoint`. Lengths are in normalized space."""

    rotation: Doubles
    eye: Doubles
    parameters: Camera
    frame_height: float
    """The height of the camera's frame: at distance 1, or at every distance if it is orthographic."""
    near: float
    far: float

    def compute_image_size(self, max_dimension: int) -> tuple[int, int]:
        """Return the (width, height) with the camera's aspect ratio whose longer side is `max_dimension`."""
        aspect_ratio = self.parameters.aspect_ratio
        height = max_dimension / max(aspect_ratio, 1)
        return max(round(height * aspect_ratio), 1), max(round(height), 1)

    def create_viewport(self, size: tuple[int, int]) -> Viewport:
        """Fit the camera's frame inside the image. With another aspect ratio, the image shows more."""
        (width, height), (shift_x, shift_y) = size, self.parameters.shift
        frame_pixel_height = min(height, width / self.parameters.aspect_ratio)
        frame_pixel_width = frame_pixel_height * self.parameters.aspect_ratio
        return Viewport(
            width=width,
            height=height,
            principal_point=(
                width / 2 - shift_x * frame_pixel_width,
                height / 2 + shift_y * frame_pixel_height,
            ),
            focal_length=frame_pixel_height / self.frame_height,
            near=self.near,
            far=self.far,
            is_orthographic=self.parameters.type == "orthographic",
        )


def create_node_camera(draw_list: DrawList, name: str, scene_radius: float | None = None) -> NodeCamera:
    """Create the camera of the first node that has a camera and `name`.

    `scene_radius`, in normalized space, bounds a scene whose vertices are not those of `draw_list`.
    """
    nodes = normalize_nodes(draw_list)
    camera_nodes = {nodes.table.names[node]: node for node in sorted(nodes.hierarchy.cameras, reverse=True)}
    if name not in camera_nodes:
        names = ", ".join(map(repr, sorted(camera_nodes)[:_MAX_LISTED_NAME_COUNT]))
        remedy = (
            f"Pass the name of a camera object, such as {names}" if names else "Add a camera to the scene"
        )
        raise MeshpackError(f"--camera {name!r}: no camera node has this name", remedy, code="unknown-camera")
    parameters, matrix = nodes.hierarchy.cameras[camera_nodes[name]], nodes.matrices[camera_nodes[name]]
    rotation = compute_orientation(matrix, parameters.direction, parameters.up)
    _validate_camera(name, parameters, rotation)
    if np.linalg.det(matrix[:, :3]) * draw_list.handedness_sign < 0:
        rotation[0] *= -1  # Blender renders a mirror image from a camera with a negative scale.

    eye, near, far = matrix[:, 3], parameters.near * nodes.unit_length, parameters.far * nodes.unit_length
    if parameters.type == "perspective":
        return NodeCamera(rotation, eye, parameters, 2 * math.tan(parameters.vertical_fov / 2), near, far)
    # Orthographic depth is linear, so float32 precision requires a far plane close to the scene.
    max_depth = (scene_radius or draw_list.compute_support(-rotation[2])) + float(rotation[2] @ eye)
    far = min(far, max(max_depth, near, 0) + _DEPTH_MARGIN)
    return NodeCamera(rotation, eye, parameters, parameters.height * nodes.unit_length, near, far)


def compute_orientation(matrix: Doubles, direction: Vector, up: Vector) -> Doubles:
    """Return (3, 3) orthonormal right, up and back rows for local vectors. They are NaN if undefined."""
    with np.errstate(all="ignore"):
        back = -matrix[:, :3] @ np.array(direction)
        right = np.cross(matrix[:, :3] @ np.array(up), back)
        rows = np.array([right, np.cross(back, right), back])
        orientation: Doubles = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return orientation


def _validate_camera(name: str, camera: Camera, rotation: Doubles) -> None:
    is_perspective = camera.type == "perspective"
    for is_valid, cause in (
        (np.isfinite(rotation).all(), "its direction is undefined, because its scale is 0"),
        (camera.aspect_ratio > 0, f"aspect_ratio is {camera.aspect_ratio:g}: expected > 0"),
        (0 < camera.near < camera.far, f"near is {camera.near:g}: expected > 0 and < far ({camera.far:g})"),
        (is_perspective or camera.height > 0, f"height is {camera.height:g}: expected > 0"),
        (
            not is_perspective or 0 < camera.vertical_fov < math.pi,
            f"vertical_fov is {camera.vertical_fov:g} radians: expected > 0 and < pi",
        ),
    ):
        if not is_valid:
            raise MeshpackError(f"--camera {name!r}: {cause}", "Correct the camera", code="invalid-camera")
