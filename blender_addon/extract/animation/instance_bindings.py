"""Selection of the mesh instances that are exported as animated meshes, with their joints."""

from dataclasses import dataclass, replace

import numpy as np

from ..hierarchy.tree import TreeNode, build_node_tree, list_instancers
from ..scene.context import ExportContext
from .animation_data import DataBlock
from .bone_hierarchy import is_bone_child
from .deformers import DeformerAnalysis
from .joints import WORLD_JOINT, MeshBinding, SkeletonBuilder
from .shape_keys import list_morph_key_blocks
from .weights import list_armature_deformers

_MAX_CORRECTED_INSTANCES = 256
"""Per object, for instances that have no skin or shape keys. Each is evaluated at every frame."""


@dataclass(frozen=True, eq=False)
class InstanceBinding:
    mesh_binding: MeshBinding
    source: DataBlock
    instancer: DataBlock
    is_instance: bool
    may_deviate: bool
    """Whether Blender can deform the mesh in a way that its joints and shape keys do not reproduce."""
    is_static: bool
    """Whether only corrective morph targets can deform the mesh."""
    socket_joint: int | None
    """The joint that its node, or an ancestor of that, is attached to."""

    @property
    def has_deformers(self) -> bool:
        """Whether the skin and the shape keys of `source` are exported."""
        return not self.is_static and not self.mesh_binding.is_generated


def bind_instances(
    export_context: ExportContext,
    skeleton: SkeletonBuilder,
    animated_objects: frozenset[DataBlock],
    deformers: DeformerAnalysis | None,
) -> dict[str, InstanceBinding]:
    """Return the instances that move, by key, and with `deformers` those that may need corrective targets."""
    bindings = {}
    rigid_keys: dict[DataBlock, list[str]] = {}
    has_nodes = export_context.options.transforms == "HIERARCHY"
    bind_instance = skeleton.bind_deformed_instance if has_nodes else skeleton.bind_instance
    socket_nodes = (
        _find_socket_nodes(export_context) if has_nodes and deformers and skeleton.has_sockets else {}
    )
    for instance in export_context.iterate_instances():
        if instance.instancer not in animated_objects:
            continue
        source, binding = instance.source, bind_instance(instance)
        may_deviate, socket_joint = bool(deformers and deformers.may_deviate(source)), None
        if (socket := socket_nodes.get(instance.key)) and not (binding and binding.has_joints):
            socket_joint, _ = skeleton.bind_to_parent_bone(socket.obj, list_instancers(socket))
        if deformers and (not binding or binding.is_generated):
            may_deviate |= bool(list_armature_deformers(source) or list_morph_key_blocks(source))
            if may_deviate or socket:
                rigid_keys.setdefault(source, []).append(instance.key)
        if binding or may_deviate or socket:
            matrix = np.eye(4, dtype=np.float32) if has_nodes else instance.matrix
            bindings[instance.key] = InstanceBinding(
                mesh_binding=binding
                or MeshBinding(export_context.convert_matrices([matrix])[0], WORLD_JOINT),
                source=source,
                instancer=instance.instancer,
                is_instance=instance.is_instance,
                may_deviate=may_deviate,
                is_static=not binding,
                socket_joint=socket_joint,
            )
    for key in (key for keys in rigid_keys.values() if len(keys) > _MAX_CORRECTED_INSTANCES for key in keys):
        if bindings[key].is_static:
            del bindings[key]
        else:
            bindings[key] = replace(bindings[key], may_deviate=False)
    return bindings


def _find_socket_nodes(export_context: ExportContext) -> dict[str, TreeNode]:
    """Return, by instance key, the nearest node among it and its ancestors that is parented to a bone."""
    sockets: dict[TreeNode | None, TreeNode] = {}
    for node in build_node_tree(export_context).nodes:
        if socket := node if is_bone_child(node) else sockets.get(node.parent):
            sockets[node] = socket
    return {node.mesh_key: socket for node, socket in sockets.items() if node and node.mesh_key}
