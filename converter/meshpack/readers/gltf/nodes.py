"""The node forest: scene selection, validation, ordering, names, and EXT_mesh_gpu_instancing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.diagnostics import MeshpackError, UsageError, suggest_choice
from ...kernels.arrays import Doubles, Integers, Mask
from ...kernels.matrices import compose_matrices, decompose_matrices
from ...model.animation import PROPERTY_WIDTHS, Property
from ...model.hierarchy import compute_world_matrices
from ...model.names import NameAllocator
from .accessors import AccessorReader, check_count
from .document import Document
from .elements import FLOAT32_MAX, Element

REST_VALUES: dict[Property, tuple[float, ...]] = {
    "translation": (0.0, 0.0, 0.0),
    "rotation": (0.0, 0.0, 0.0, 1.0),
    "scale": (1.0, 1.0, 1.0),
}
_IDENTITY = tuple(np.eye(4).ravel().tolist())
_BYTES_PER_INSTANCE = 512
"""The approximate memory of an instance's name and matrices."""


@dataclass(frozen=True, eq=False)
class NodeForest:
    """The nodes in depth-first order, with siblings sorted by name. A GPU instance is a child of its node.

    The first `scene_count` rows are in the selected scene. A skin may also refer to the others.
    """

    scene: Element
    scene_count: int
    elements: list[Element]
    """For an instance, the element of its parent."""
    names: list[str]
    parents: Integers
    meshes: Integers
    """Indices into the document's `meshes`; -1 for a node that draws none, or only through its instances."""
    is_instance: Mask
    is_visible: Mask
    """False outside the scene, and below a node that KHR_node_visibility hides."""
    local_matrices: Doubles
    world_matrices: Doubles
    node_rows: dict[int, int]
    """The row of every index into the document's `nodes`."""

    def get_rest_transform(self, row: int) -> dict[Property, Doubles]:
        """Return the translation, unit rotation and scale of a node. The shear of a `matrix` is dropped."""
        element = self.elements[row]
        if _has_matrix(element):
            columns = [values[0] for values in decompose_matrices(self.local_matrices[row : row + 1])]
        else:
            columns = [np.array(element.get_vector(name, default)) for name, default in REST_VALUES.items()]
        transform = dict(zip(PROPERTY_WIDTHS, columns, strict=True))
        return {**transform, "rotation": normalize_quaternions(transform["rotation"])}


def normalize_quaternions(rotations: Doubles) -> Doubles:
    """A zero quaternion becomes the identity."""
    lengths = np.linalg.norm(rotations, axis=-1, keepdims=True)
    return np.where(lengths > 0, rotations / np.where(lengths > 0, lengths, 1), REST_VALUES["rotation"])


def read_node_forest(document: Document, accessors: AccessorReader, scene_name: str) -> NodeForest:
    elements = [document.nodes[index] for index in range(len(document.nodes))]
    if not elements and not len(document.scenes):  # A library of meshes.
        elements = [Element({"mesh": index}, ("meshes", index)) for index in range(len(document.meshes))]
    children = [
        element.list_indices("children", document.nodes) if "children" in element else []
        for element in elements
    ]
    parents = _find_parents(elements, children)
    meshes = [element.get_optional_index("mesh", document.meshes) for element in elements]
    names = [
        element.get_name()
        or (mesh >= 0 and (document.meshes[mesh].get_name() or f"Mesh_{mesh}"))
        or f"Node_{index}"
        for index, (element, mesh) in enumerate(zip(elements, meshes, strict=True))
    ]

    document.reserve_bytes(sum(map(len, names)), document.root)  # Many nodes may copy the name of one mesh.

    scene = _select_scene(document, scene_name)
    roots = [node for node, parent in enumerate(parents) if parent < 0]
    listed_nodes = set(scene.list_indices("nodes", document.nodes) if len(document.scenes) else roots)
    order = _sort_depth_first([node for node in roots if node in listed_nodes], children, names)
    scene_count, unreached_nodes = len(order), listed_nodes.difference(order)
    order += _sort_depth_first([node for node in roots if node not in listed_nodes], children, names)
    for node in sorted(set(range(len(elements))).difference(order))[:1]:
        cause = "the node is in a cycle of 'children', or is a descendant of one"
        raise elements[node].create_error(cause, code="gltf-invalid-hierarchy")
    for node in sorted(unreached_nodes)[:1]:
        cause = f"node {node} is a child of node {parents[node]}: expected a root node"
        raise scene.create_error(cause, code="gltf-invalid-hierarchy")

    node_rows = {node: row for row, node in enumerate(order)}
    elements = [elements[node] for node in order]
    row_parents = [node_rows.get(parents[node], -1) for node in order]
    local_matrices = _read_local_matrices(elements)
    forest = NodeForest(
        scene=scene,
        scene_count=scene_count,
        elements=elements,
        names=[names[node] for node in order],
        parents=np.array(row_parents, np.intp),
        meshes=np.array([meshes[node] for node in order], np.intp),
        is_instance=np.zeros(len(order), np.bool_),
        is_visible=_read_visibility(elements, row_parents, scene_count),
        local_matrices=local_matrices,
        world_matrices=local_matrices,
        node_rows=node_rows,
    )
    return _finish_forest(_insert_instances(document, accessors, forest))


def check_finite_matrices(matrices: Doubles, names: Sequence[str]) -> None:
    for row in np.flatnonzero(~(np.abs(matrices) <= FLOAT32_MAX).all(axis=(1, 2)))[:1].tolist():
        cause, remedy = "the node's matrix overflows float32", "Correct its transform, or that of an ancestor"
        raise MeshpackError(cause, remedy, names[row], code="non-finite-transform")


def _select_scene(document: Document, name: str) -> Element:
    """`name` may also be an index, because scenes need not have names."""
    scenes = [document.scenes[index] for index in range(len(document.scenes))]
    if not name:
        index = max(document.root.get_optional_index("scene", document.scenes), 0) if scenes else 0
        return scenes[index] if scenes else Element({}, ())
    names = [scene.get_name() or str(index) for index, scene in enumerate(scenes)]
    for candidates in names, list(map(str, range(len(scenes)))):
        if name in candidates:
            return scenes[candidates.index(name)]
    remedy = suggest_choice(name, names) if names else "Omit --scene: the file has no scenes"
    raise UsageError(f"unknown scene '{name}'", remedy, file=document.path, code="unknown-scene")


def _find_parents(elements: Sequence[Element], children: Sequence[list[int]]) -> list[int]:
    parents = [-1] * len(elements)
    for node, child_nodes in enumerate(children):
        for child in child_nodes:
            if parents[child] >= 0:
                cause = f"node {child} is already a child of node {parents[child]}: expected one parent"
                raise elements[node].create_error(cause, code="gltf-invalid-hierarchy")
            parents[child] = node
    return parents


def _sort_depth_first(roots: list[int], children: Sequence[list[int]], names: Sequence[str]) -> list[int]:
    order, stack = [], sorted(roots, key=names.__getitem__)[::-1]
    while stack:
        order.append(node := stack.pop())
        stack += sorted(children[node], key=names.__getitem__)[::-1]
    return order


def _has_matrix(element: Element) -> bool:
    """Some exporters write an identity `matrix` beside the translation, rotation and scale."""
    return element.get_vector("matrix", _IDENTITY) != _IDENTITY


def _read_local_matrices(elements: Sequence[Element]) -> Doubles:
    columns = (
        np.array([element.get_vector(name, default) for element in elements]).reshape(-1, len(default))
        for name, default in REST_VALUES.items()
    )
    matrices = compose_matrices(*columns)
    rows = [row for row, element in enumerate(elements) if "matrix" in element and _has_matrix(element)]
    column_major = np.array([elements[row].get_vector("matrix", _IDENTITY) for row in rows])
    matrices[rows, :3] = column_major.reshape(-1, 4, 4).swapaxes(1, 2)[:, :3]
    return matrices


def _read_visibility(elements: Sequence[Element], parents: Sequence[int], scene_count: int) -> Mask:
    is_visible = [False] * len(elements)
    for row in range(scene_count):
        extension = elements[row].get_extension("KHR_node_visibility")
        is_parent_visible = parents[row] < 0 or is_visible[parents[row]]
        is_visible[row] = is_parent_visible and (not extension or extension.get_boolean("visible", True))
    return np.array(is_visible, np.bool_)


def _insert_instances(document: Document, accessors: AccessorReader, forest: NodeForest) -> NodeForest:
    instance_matrices = {
        row: matrices
        for row in np.flatnonzero(forest.is_visible & (forest.meshes >= 0)).tolist()
        if (matrices := _read_instance_matrices(document, accessors, forest.elements[row])) is not None
    }
    if not instance_matrices:
        return forest
    row_counts = np.ones(len(forest.names), np.intp)
    row_counts[list(instance_matrices)] += [len(matrices) for matrices in instance_matrices.values()]
    sources, new_rows = np.arange(len(row_counts)).repeat(row_counts), row_counts.cumsum() - row_counts
    is_instance = np.ones(len(sources), np.bool_)
    is_instance[new_rows] = False
    parent_sources = np.where(is_instance, sources, forest.parents[sources])

    names = [forest.names[source] for source in sources.tolist()]
    meshes, local_matrices = forest.meshes[sources], forest.local_matrices[sources]
    for source, matrices in instance_matrices.items():
        row = int(new_rows[source])
        name = f"{names[row]}/{document.meshes[int(meshes[row])].get_name() or f'Mesh_{meshes[row]}'}"
        document.reserve_bytes(len(name) * len(matrices), forest.elements[source])
        span = slice(row + 1, row + 1 + len(matrices))
        names[span] = [name, *(f"{name}#{index}" for index in range(1, len(matrices)))]
        local_matrices[span], meshes[row] = matrices, -1
    return replace(
        forest,
        scene_count=int(row_counts[: forest.scene_count].sum()),
        elements=[forest.elements[source] for source in sources.tolist()],
        names=names,
        parents=np.append(new_rows, -1)[parent_sources],
        meshes=meshes,
        is_instance=is_instance,
        is_visible=forest.is_visible[sources],
        local_matrices=local_matrices,
        node_rows={node: int(new_rows[row]) for node, row in forest.node_rows.items()},
    )


def _read_instance_matrices(document: Document, accessors: AccessorReader, node: Element) -> Doubles | None:
    if not (extension := node.get_extension("EXT_mesh_gpu_instancing")):
        return None
    if "skin" in node:
        cause = "ignored the instances of a skinned mesh, which only its joints move"
        document.diagnostics.warn(cause, place=extension.location, code="gltf-skinned-instances")
        return None
    references = extension.get_child("attributes")
    columns = {key: accessors.get_accessor(references, key, (1, 2, 3, 4, 16)) for key in references.members}
    if not columns:
        return None
    count = next(iter(columns.values())).count
    document.reserve_bytes(_BYTES_PER_INSTANCE * count, extension)
    transform = []
    for name, default in REST_VALUES.items():
        if name.upper() in columns:
            accessor = accessors.get_accessor(references, name.upper(), (len(default),))
            check_count(accessor, count, "as in the other instance attributes")
            transform.append(accessors.read_floats([accessor]).astype(np.float64))
        else:
            transform.append(np.tile(default, (count, 1)))
    return compose_matrices(*transform)


def _finish_forest(forest: NodeForest) -> NodeForest:
    """Make the names unique, and compute the world matrices. A name that is already unique is kept."""
    allocator, claimed_names = NameAllocator(forest.names), set()
    names = []
    for name in forest.names:
        names.append(allocator.claim(name) if name in claimed_names else name)
        claimed_names.add(name)
    world_matrices = compute_world_matrices(forest.parents, forest.local_matrices)
    check_finite_matrices(world_matrices, names)
    return replace(forest, names=names, world_matrices=world_matrices)
