"""The node tree that `inspect` prints."""

import json
from collections.abc import Iterator, Sequence

from ..kernels.segments import group_rows
from ..model.hierarchy import Hierarchy
from ..model.nodes import NodeTable
from ..writers.scene_json import serialize_property

_MAX_NODE_ROWS = 200
_MAX_PROPERTY_LENGTH = 80


def list_node_rows(nodes: NodeTable, mesh_names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield a header, then the indented name and the contents of the nodes in depth-first order."""
    assert nodes.hierarchy is not None
    children, offsets = group_rows(nodes.parents + 1, len(nodes) + 1)
    meshes = nodes.resolve_meshes(mesh_names)
    stack = [(root, 0) for root in children[: offsets[1]][::-1].tolist()]
    yield "node", "contents"
    for _ in range(min(len(nodes), _MAX_NODE_ROWS)):
        node, depth = stack.pop()
        contents = [f"mesh {mesh_names[meshes[node]]}"] if meshes[node] >= 0 else []
        yield (
            "  " * depth + nodes.names[node],
            ", ".join([*contents, *_list_components(nodes.hierarchy, node)]),
        )
        stack += [
            (child, depth + 1) for child in children[offsets[node + 1] : offsets[node + 2]][::-1].tolist()
        ]
    if len(nodes) > _MAX_NODE_ROWS:
        yield "...", f"and {len(nodes) - _MAX_NODE_ROWS:,} more nodes, which --json lists"


def _list_components(hierarchy: Hierarchy, node: int) -> Iterator[str]:
    if camera := hierarchy.cameras.get(node):
        yield f"{camera.type} camera"
    if light := hierarchy.lights.get(node):
        yield f"{light.type} light"
    if node in hierarchy.curves:
        yield "curve"
    if collider := hierarchy.colliders.get(node):
        yield f"{collider.shape} {hierarchy.roles.get(node, 'collider')}"
    elif node in hierarchy.roles:
        yield hierarchy.roles[node]
    if attachment := hierarchy.attachments.get(node):
        yield f"attached to joint {attachment.joint}"
    if properties := hierarchy.node_properties.get(node):
        text = json.dumps(serialize_property(properties), ensure_ascii=False)
        yield text if len(text) <= _MAX_PROPERTY_LENGTH else f"{text[: _MAX_PROPERTY_LENGTH - 3]}..."
