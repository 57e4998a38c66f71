"""Conversion of a whole scene to other axes, handedness, winding, UV origin and units."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.diagnostics import MeshpackError, UsageError
from ..core.options import Options
from ..kernels.arrays import Floats
from ..model.animation import PROPERTY_WIDTHS, Clip, NodeTrack, Property, Rig, Steps
from ..model.attributes import get_semantic
from ..model.geometry import Geometry
from ..model.material import Texture
from ..model.nodes import NodeTable
from ..model.scene import Scene
from ..model.space import TARGETS, Space
from .affine import VertexTransform, check_finite_positions, reverse_winding
from .convert_hierarchy import HierarchyConverter

_OVERFLOW_REMEDY = "Use a smaller --scale"


def resolve_space(options: Options, source: Space) -> Space:
    """Return the preset of `options.target`, or else `source`, overridden by the individual options."""
    preset = TARGETS[options.target.lower()] if options.target else source
    space = Space(
        up=(options.up or preset.up).lower(),
        forward=(options.forward or preset.forward).lower(),
        handedness=(options.handedness or preset.handedness).lower(),
        winding=(options.winding or preset.winding).lower(),
        uv_origin=(options.uv_origin or preset.uv_origin).lower(),
        scale=options.scale or preset.scale,
    )
    if not space.has_three_axes:
        cause = f"up ({space.up}) and forward ({space.forward}) are parallel"
        raise UsageError(cause, "Set --up and --forward to different axes", "up", code="parallel-axes")
    return space


def convert_space(scene: Scene, space: Space) -> Scene:
    """Return `scene` in `space`. It renders identically under that space's conventions."""
    if space == scene.space:
        return scene
    converter = SpaceConverter(scene.space, space)
    scene = replace(
        scene.map_geometries(converter.convert_geometry),
        nodes=converter.convert_nodes(scene.nodes),
        rig=scene.rig and converter.convert_rig(scene.rig),
        space=space,
    )
    if converter.scale > 1:
        check_finite_positions(scene, "scaling", _OVERFLOW_REMEDY)
    if converter.flips_v:
        scene = scene.with_materials(lambda material: material.with_textures(_flip_texture_transform))
    return scene


class SpaceConverter:
    """Converts geometry, nodes and rigs from the space `source` to the space `target`."""

    def __init__(self, source: Space, target: Space) -> None:
        self.scale = target.scale / source.scale
        self.flips_v = target.uv_origin != source.uv_origin
        self._reverses_winding = target.winding != source.winding
        self._axes = (target.axes @ source.axes.T).astype(np.float32)
        self._hierarchy_converter = HierarchyConverter(self._axes, self.scale, self._reverses_winding)
        matrix = np.eye(4)
        matrix[:3, :3] = self._axes.astype(np.float64) * self.scale
        with np.errstate(over="ignore"):
            self._transform = VertexTransform.from_matrices(matrix)

    def convert_geometry(self, geometry: Geometry) -> Geometry:
        geometry = self._transform.transform_geometry(geometry)
        if self._reverses_winding:
            geometry = replace(geometry, indices=reverse_winding(geometry.indices))
        flipped = {
            name: _flip_v(values)
            for name, values in geometry.attributes.items()
            if self.flips_v and get_semantic(name) == "uv"
        }
        # 1 - v rounds, which can make two vertices equal.
        return (
            replace(geometry, attributes={**geometry.attributes, **flipped}, is_welded=False)
            if flipped
            else geometry
        )

    def convert_nodes(self, nodes: NodeTable) -> NodeTable:
        matrices = self._convert_matrices(nodes.world_matrices)
        for node in np.flatnonzero(~np.isfinite(matrices).all(axis=(1, 2)))[:1]:
            cause = "the translation overflows float32 after scaling"
            raise MeshpackError(cause, _OVERFLOW_REMEDY, nodes.names[node], code="position-overflow")
        hierarchy = nodes.hierarchy and self._hierarchy_converter.convert_hierarchy(nodes.hierarchy)
        return replace(nodes, world_matrices=matrices, hierarchy=hierarchy)

    def convert_rig(self, rig: Rig) -> Rig:
        skeleton = replace(
            rig.skeleton,
            translation=self._convert_property("translation", rig.skeleton.translation),
            rotation=self._convert_property("rotation", rig.skeleton.rotation),
            scale=self._convert_property("scale", rig.skeleton.scale),
            inverse_bind=self._convert_matrices(rig.skeleton.inverse_bind),
        )
        return replace(rig, skeleton=skeleton, clips=tuple(map(self._convert_clip, rig.clips)))

    def _convert_clip(self, clip: Clip) -> Clip:
        joint_tracks = (
            replace(
                track,
                values=self._convert_property(track.property, track.values),
                steps=self._convert_steps(track.steps, track.property),
            )
            for track in clip.joint_tracks
        )
        convert_points = self._hierarchy_converter.convert_points
        return replace(
            clip,
            joint_tracks=tuple(joint_tracks),
            node_tracks=tuple(map(self._convert_node_track, clip.node_tracks)),
            root_motion=None if clip.root_motion is None else convert_points(clip.root_motion),
            root_motion_steps=self._convert_steps(clip.root_motion_steps, "translation"),
        )

    def _convert_node_track(self, track: NodeTrack) -> NodeTrack:
        return replace(
            track,
            translation=self._hierarchy_converter.convert_points(track.translation),
            rotation=self._convert_property("rotation", track.rotation),
            scale=self._convert_property("scale", track.scale),
            base_matrix=self._hierarchy_converter.convert_matrices(track.base_matrix),
            steps=self._convert_steps(track.steps, *PROPERTY_WIDTHS),
        )

    def _convert_steps(self, steps: Steps | None, *names: Property) -> Steps | None:
        """`names` are the properties in the columns of the left limits."""
        if steps is None:
            return None
        columns = np.hsplit(steps.left_limits, np.cumsum([PROPERTY_WIDTHS[name] for name in names])[:-1])
        return replace(steps, left_limits=np.hstack(list(map(self._convert_property, names, columns))))

    def _convert_matrices(self, matrices: NDArray[Any]) -> NDArray[Any]:
        """Apply the change of basis to (n, 4, 4) `matrices`."""
        converted = matrices.copy()
        converted[:, :3, :3] = self._axes @ matrices[:, :3, :3] @ self._axes.T
        converted[:, :3, 3] = self._convert_property("translation", matrices[:, :3, 3].astype(np.float32))
        return converted

    def _convert_property(self, name: Property, values: Floats) -> Floats:
        if name == "translation":
            return self._transform.transform_attributes({"position": values})["position"]
        if name == "scale":
            permuted: Floats = values.take(np.abs(self._axes).argmax(axis=1), axis=1)
            return permuted
        axis = values[:, :3] @ self._axes.T  # A reflection reverses the direction of a rotation.
        return np.hstack([-axis if self._transform.is_reflection[0] else axis, values[:, 3:]])


def _flip_v(uvs: Floats) -> Floats:
    flipped = uvs.copy()
    flipped[:, 1] = 1 - uvs[:, 1]
    return flipped


def _flip_texture_transform(texture: Texture) -> Texture:
    """Conjugate the UV transform with the flip v -> 1 - v."""
    a, b, c, d, e, f = texture.transform
    return replace(texture, transform=(a, 0.0 - b, b + c, 0.0 - d, e, 1 - e - f))
