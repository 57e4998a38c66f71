"""Objects within collection instances. An object has separate joints in every instance that contains it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from meshpack.kernels.arrays import Doubles

from ..scene.instances import ObjectInstance
from .animation_data import DataBlock
from .sampling import SampledAnimation
from .time_series import IDENTITY_SERIES, TimeSeries


@dataclass(frozen=True, eq=False)
class Scope:
    """The scene, or one collection instance."""

    name_path: tuple[str, ...]
    world_matrices: TimeSeries
    instancer: "ScopedObject | None" = None


@dataclass(frozen=True)
class ScopedObject:
    obj: DataBlock
    scope: Scope

    def get_parent(self) -> "ScopedObject | None":
        return ScopedObject(self.obj.parent, self.scope) if self.obj.parent else self.scope.instancer


class ScopeResolver:
    def __init__(self, animation: SampledAnimation) -> None:
        self._animation = animation
        self.scene_scope = Scope((), IDENTITY_SERIES)
        self._nested_scopes: dict[ScopedObject, dict[DataBlock, list[Scope]]] = {}

    def compute_world_matrices(self, node: ScopedObject) -> TimeSeries:
        return node.scope.world_matrices @ self._animation.read_world_matrices(node.obj)

    def find_scoped_object(self, instance: ObjectInstance, instance_matrix: Doubles) -> ScopedObject:
        """Return the object that `instance` moves with, in the scope whose rest matrix matches best."""
        instancer = ScopedObject(instance.instancer, self.scene_scope)
        scopes = self._find_nested_scopes(instancer).get(instance.source)
        if not scopes:
            return instancer
        rest_matrix = self._animation.read_world_matrices(instance.source).rest_value
        candidates = np.array([scope.world_matrices.rest_value for scope in scopes]) @ rest_matrix
        errors = np.abs(candidates - instance_matrix).max(axis=(1, 2))
        return ScopedObject(instance.source, scopes[errors.argmin()])

    def find_scope(self, obj: DataBlock, instancers: Sequence[DataBlock]) -> Scope:
        """`instancers` are the collection instances that contain `obj`, outermost first."""
        scope = self.scene_scope
        for outer, member in pairwise([*instancers, obj]):
            instancer = ScopedObject(outer, scope)
            scopes = self._find_nested_scopes(instancer)[member]
            scope = next(candidate for candidate in scopes if candidate.instancer == instancer)
        return scope

    def _find_nested_scopes(self, instancer: ScopedObject) -> dict[DataBlock, list[Scope]]:
        """Map every object that `instancer` instances, at any depth, to the scopes that contain it."""
        if instancer not in self._nested_scopes:
            scopes = self._nested_scopes[instancer] = {}
            collection = instancer.obj.instance_collection
            if instancer.obj.instance_type == "COLLECTION" and collection:
                offset = np.eye(4)
                offset[:3, 3] -= np.array(collection.instance_offset) * self._animation.meters_per_unit
                world_matrices = self.compute_world_matrices(instancer) @ TimeSeries.from_constant(offset)
                scope = Scope((*instancer.scope.name_path, instancer.obj.name), world_matrices, instancer)
                for member in collection.all_objects:
                    scopes.setdefault(member, []).append(scope)
                    for obj, inner_scopes in self._find_nested_scopes(ScopedObject(member, scope)).items():
                        scopes.setdefault(obj, []).extend(inner_scopes)
        return self._nested_scopes[instancer]
