"""Detection of objects that are enabled for rendering but have no surface that a camera sees."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import bpy
import numpy as np

from ..materials.graph import NodeGraph, SocketRef, find_output_node, get_node_tree
from .source import iterate_objects

_HOLDOUT = "holdout"
_CAMERA_INVISIBLE = "invisible to the camera"
_VOLUME_ONLY = "volume only"
_VOLUME_INPUT_INDEX = 1
_OUTLINE_DISPLAY_TYPES = ("WIRE", "BOUNDS")


def find_invisible_objects() -> dict[bpy.types.Object, str]:
    """Return the reason for every object whose ray visibility hides its mesh and its instances."""
    objects: Any = bpy.data.objects
    reasons: dict[bpy.types.Object, str] = {}
    flags = np.empty(len(objects), np.bool_)
    for property_name, invisible_value, reason in (
        ("visible_camera", False, _CAMERA_INVISIBLE),
        ("is_shadow_catcher", True, "shadow catcher"),
        ("is_holdout", True, _HOLDOUT),
    ):
        objects.foreach_get(property_name, flags)
        if (is_invisible := flags == invisible_value).any():
            reasons |= dict.fromkeys(compress(objects, is_invisible.tolist()), reason)
    return reasons


def find_masked_objects(view_layer: bpy.types.ViewLayer) -> dict[bpy.types.Object, str]:
    """Return the reason for every object that the collection settings of `view_layer` hide."""
    reasons = {}
    for collection in _iterate_masking_collections(view_layer.layer_collection):
        for obj in iterate_objects(collection):
            # Blender combines the settings of all collections that contain the object.
            if obj.holdout_get(view_layer=view_layer):
                reasons[obj] = _HOLDOUT
            elif obj.indirect_only_get(view_layer=view_layer):
                reasons[obj] = _CAMERA_INVISIBLE
    return reasons


def find_boolean_cutters() -> set[bpy.types.Object]:
    """Return the operands of enabled Boolean modifiers that are displayed as wire or bounds."""
    outlined_objects = {obj for obj in bpy.data.objects if obj.display_type in _OUTLINE_DISPLAY_TYPES}
    operands: set[bpy.types.Object] = set()
    operand_collections: set[bpy.types.Collection] = set()
    modifier: Any
    for obj in bpy.data.objects if outlined_objects else ():
        for modifier in obj.modifiers:
            if modifier.type != "BOOLEAN" or not (modifier.show_viewport or modifier.show_render):
                continue
            if modifier.operand_type == "OBJECT":
                operands.add(modifier.object)
            elif modifier.collection:
                operand_collections.add(modifier.collection)
    return outlined_objects & operands.union(*map(iterate_objects, operand_collections))


def find_surfaceless_materials() -> dict[bpy.types.Material, str]:
    """Return the reason for every material that is only a volume or a Holdout shader."""
    return {material: reason for material in bpy.data.materials if (reason := _classify_material(material))}


def get_surfaceless_reason(evaluated: Any, material_reasons: dict[bpy.types.Material, str]) -> str | None:
    """Return a reason if all faces of the evaluated mesh object have a material in `material_reasons`."""
    reasons = [
        slot.material and material_reasons.get(slot.material.original) for slot in evaluated.material_slots
    ]
    if any(reasons) and not all(reasons):
        reasons = [reasons[index] for index in _list_used_slots(evaluated.data, len(reasons))]
    return reasons[0] if reasons and all(reasons) else None


def _list_used_slots(mesh: Any, slot_count: int) -> Sequence[int]:
    indices = np.empty(len(mesh.polygons), np.int32)
    mesh.polygons.foreach_get("material_index", indices)
    used_slots: list[int] = np.unique(indices.clip(0, slot_count - 1)).tolist()
    return used_slots


def _classify_material(material: Any) -> str | None:
    tree = get_node_tree(material)
    output = tree and find_output_node(tree)
    if not output:
        return None
    if not output.inputs[_VOLUME_INPUT_INDEX].is_linked and not any(
        node.type in ("HOLDOUT", "GROUP") for node in tree.nodes
    ):
        return None  # The common case, without resolving links.
    graph = NodeGraph()
    sockets = graph.get_inputs(output)
    surface = _find_shader_node(graph, sockets["Surface"])
    if surface and surface.type == "HOLDOUT":
        return _HOLDOUT
    is_transparent = surface is None or surface.type == "BSDF_TRANSPARENT"
    return _VOLUME_ONLY if is_transparent and _find_shader_node(graph, sockets["Volume"]) else None


def _find_shader_node(graph: NodeGraph, socket: Any) -> Any:
    """Return the node that supplies the input `socket` through any node groups, or None."""
    ref: SocketRef | None = SocketRef(socket)
    while ref and not ref.socket.is_output:
        ref = graph.find_source(ref)
    return ref and ref.socket.node


def _iterate_masking_collections(root: bpy.types.LayerCollection) -> Iterator[bpy.types.Collection]:
    """Yield the outermost collections that are set to Holdout or Indirect Only."""
    if root.holdout or root.indirect_only:
        yield root.collection
    else:
        for child in root.children:
            yield from _iterate_masking_collections(child)
