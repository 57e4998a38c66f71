"""Colliders and triggers, marked by a node's name or extras as in a .blend file."""

from collections.abc import Mapping

from ...kernels.arrays import Floats
from ...model.collision_settings import (
    BOX_PREFIX,
    ROLE_KEY,
    SHAPE_KEY,
    CollisionSettings,
    apply_overrides,
    parse_collider_name,
)
from ...model.components import Collider
from .library import MeshLibrary
from .nodes import NodeForest


def read_collision_settings(forest: NodeForest, library: MeshLibrary) -> dict[int, CollisionSettings]:
    """Return the settings of every glTF node that has a mesh and a role, by row."""
    settings_by_row = {}
    for row in dict.fromkeys([instance.source_row for instance in library.instances]):
        settings = parse_collider_name(forest.names[row])
        if isinstance(extras := forest.elements[row].members.get("extras"), dict):
            settings = apply_overrides(settings, extras.get(ROLE_KEY), extras.get(SHAPE_KEY))
        if settings:
            settings_by_row[row] = settings
    return settings_by_row


def fit_colliders(
    forest: NodeForest, library: MeshLibrary, settings_by_row: Mapping[int, CollisionSettings]
) -> dict[int, Collider | None]:
    """Return the collider of every marked instance, by row. None is a hull of collinear positions."""
    from ...kernels.convex_hull import compute_convex_hull
    from ...transforms.fit_collider import fit_collider

    def compute_hull_corners(positions: Floats) -> Floats:
        return positions[compute_convex_hull(positions).ravel()]

    shared_colliders, colliders = {}, {}
    for instance in library.instances:
        if settings := settings_by_row.get(instance.source_row):
            may_be_rotated = forest.names[instance.source_row].startswith(BOX_PREFIX)
            key = instance.request, settings.shape, may_be_rotated
            if key not in shared_colliders:
                mesh = library.scene.meshes[instance.request]
                shared_colliders[key] = fit_collider(
                    mesh.attributes["position"],
                    mesh.indices,
                    settings.shape,
                    may_be_rotated,
                    compute_hull_corners,
                )
            colliders[instance.row] = shared_colliders[key]
    return colliders
