"""Simulations, whose state at a frame depends on all earlier frames."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..scene.render_settings import is_simulated_particle_system
from .animation_data import DataBlock


def find_simulation_start(scene: Any, data_blocks: Iterable[DataBlock]) -> int | None:
    """Return the first frame of the earliest simulation of `data_blocks`, or None if they have none."""
    objects = (data_block for data_block in data_blocks if data_block.id_type == "OBJECT")
    return min((frame for obj in objects for frame in _iterate_start_frames(scene, obj)), default=None)


def _iterate_start_frames(scene: Any, obj: DataBlock) -> Iterator[int]:
    if scene.rigidbody_world and obj.rigid_body and obj.rigid_body.type == "ACTIVE":
        yield scene.rigidbody_world.point_cache.frame_start
    for modifier in obj.modifiers:
        if modifier.type in ("CLOTH", "SOFT_BODY"):
            yield modifier.point_cache.frame_start
        elif modifier.type == "PARTICLE_SYSTEM":
            if is_simulated_particle_system(modifier.particle_system):
                yield modifier.particle_system.point_cache.frame_start
        elif modifier.type == "NODES":
            for bake in modifier.bakes:  # A node group has one for every simulation zone and Bake node.
                if bake.use_custom_simulation_frame_range:
                    yield bake.frame_start
                else:
                    yield (
                        scene.simulation_frame_start
                        if scene.use_custom_simulation_range
                        else scene.frame_start
                    )
