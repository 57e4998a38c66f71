"""Compares the reader with a reference: `json`, jsonschema on the whole document, and explicit checks."""

import json
import random
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

import meshpack
from meshpack.readers.mesh_json import arrays
from meshpack.writers.mesh_json import serialize_mesh_json
from tests.support.requirements import ROOT
from tests.support.strategies import scenes

SCHEMA = json.loads((ROOT / "schemas" / "mesh.schema.json").read_text())
VALIDATOR = Draft202012Validator(SCHEMA)
TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[-+.\w]+|\S')
MUTATION_TOKENS = [
    *'[]{},:"-+.eE0 ',
    *[
        "1",
        "-1",
        "1.5",
        "1e39",
        "3.4028235e38",
        "3.4028236e38",
        "1e-50",
        "4294967296",
        "1" * 30,
        "65536",
        "NaN",
    ],
    *[
        "null",
        "true",
        "[]",
        "{}",
        "[1]",
        '"uv"',
        '"uv0"',
        '"uv2"',
        '"joints"',
        '"weights"',
        '"_}]"',
        '"_},"',
        '"uv\\n"',
    ],
    *['"vertices"', '"indices"', '"\\u00000"', '"position"', '"$schema"', "\f", "\x80", "},{", '"uv":[0,0],'],
]


class InvalidDocumentError(Exception):
    pass


def require_condition(condition):
    if not condition:
        raise InvalidDocumentError


def read_vertices_reference(vertices):
    rows = [
        {key: np.atleast_1d(np.array(value, float)).tolist() for key, value in vertex.items()}
        for vertex in vertices
    ]
    rows = [
        {key: [*value, 1][:4] if key.startswith("color") else value for key, value in row.items()}
        for row in rows
    ]
    require_condition(len({frozenset((key, len(value)) for key, value in row.items()) for row in rows}) <= 1)
    keys = rows[0] if rows else ["position"]
    require_condition(not any(key.endswith("\n") and key[0] != "_" for key in keys))
    custom_values = [vertex[key] for vertex in vertices for key in keys if key[0] == "_"]
    for value in custom_values:
        for component in value if isinstance(value, list) else [value]:
            require_condition(not isinstance(component, int) or component == int(np.float32(component)))
    return {key: np.array([row[key] for row in rows], np.float32).tolist() for key in keys}


def read_mesh_reference(mesh):
    vertex_count, indices = len(mesh["vertices"]), [int(index) for index in mesh["indices"]]
    require_condition(len(indices) % 3 == 0 and all(index < vertex_count for index in indices))
    ranges = [
        (int(submesh["first_index"]), int(submesh["index_count"])) for submesh in mesh.get("submeshes", [])
    ]
    if ranges:
        require_condition(
            all(first % 3 == count % 3 == 0 and first + count <= len(indices) for first, count in ranges)
        )
        covered_indices = sorted(index for first, count in ranges for index in range(first, first + count))
        require_condition(covered_indices == list(range(len(indices))))
    morphs = mesh.get("morphs", [])
    require_condition(len({morph["name"] for morph in morphs}) == len(morphs))
    require_condition(all(len(morph["vertices"]) == vertex_count for morph in morphs))
    space = {"up": "z", "forward": "y", **mesh.get("space", {})}
    require_condition(space["up"][-1] != space["forward"][-1] and "rig" not in mesh)
    deltas = [read_vertices_reference(morph["vertices"])["position"] for morph in morphs]
    return read_vertices_reference(mesh["vertices"]), indices, deltas


def read_reference(text):
    def create_object(pairs):
        require_condition(len(dict(pairs)) == len(pairs))
        return dict(pairs)

    try:
        document = json.loads(
            text, object_pairs_hook=create_object, parse_constant=lambda _: require_condition(False)
        )
        json.dumps(document, ensure_ascii=False).encode()
        require_condition(VALIDATOR.is_valid(document))
        meshes = {
            name: read_mesh_reference(mesh) for name, mesh in document.items() if isinstance(mesh, dict)
        }
    except (ValueError, InvalidDocumentError):
        return None
    return meshes or None


def read_with_meshpack(text, path):
    path.write_bytes(text.encode())
    try:
        meshes = meshpack.load(path).meshes
    except meshpack.MeshpackError as error:
        assert error.faults
        return None
    return {
        mesh.name: (
            {name: values.tolist() for name, values in mesh.attributes.items()},
            mesh.indices.tolist(),
            [morph.position.tolist() for morph in mesh.morphs],
        )
        for mesh in meshes
    }


def reformat_scene(scene, rng):
    """Return the scene's JSON with random key order, RGB colours and whitespace."""
    document = json.loads(b"".join(serialize_mesh_json(scene)))
    for mesh in document.values():
        if len(document) > 1:  # The reference does not convert between the spaces that a mutation creates.
            mesh.pop("space", None)
        for index, vertex in enumerate(mesh["vertices"]):
            if "color" in vertex and rng.random() < 0.2:
                vertex["color"].pop()
            if rng.random() < 0.2:
                mesh["vertices"][index] = dict(rng.sample(list(vertex.items()), len(vertex)))
    return json.dumps(document, indent=rng.choice([None, 1, "\t"]), ensure_ascii=rng.random() < 0.5)


def mutate_text(text, rng):
    tokens = list(TOKEN.finditer(text))
    token, replacement = (
        rng.choice(tokens),
        rng.choice([*MUTATION_TOKENS, *(match[0] for match in rng.sample(tokens, 20))]),
    )
    start, end = rng.choice(
        [token.span(), token.span(), (token.start(),) * 2, (rng.randrange(*token.span()),) * 2]
    )
    if rng.random() < 0.1:
        return text.replace(token[0], replacement)
    return text[:start] + rng.choice([replacement, replacement, replacement, ""]) + text[end:]


def test_schema_matches_metaschema():
    Draft202012Validator.check_schema(SCHEMA)


@settings(max_examples=20)
@given(scenes(), st.integers(), st.sampled_from([1, 300, 1 << 18]))
def test_mutated_documents_match_reference(tmp_path_factory, scene, seed, block_bytes):
    path, rng = tmp_path_factory.getbasetemp() / "reference.json", random.Random(seed)
    text = reformat_scene(scene, rng)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arrays, "BLOCK_BYTES", block_bytes)
        assert read_with_meshpack(text, path) == read_reference(text) is not None
        for _ in range(25):
            mutated_text = mutate_text(text, rng)
            assert read_with_meshpack(mutated_text, path) == read_reference(mutated_text), mutated_text


@pytest.mark.parametrize("extra_attributes", [{}, {"_a": [1]}])
def test_single_character_mutations_match_reference(extra_attributes, tmp_path):
    vertex = {
        "position": [1, 2, 3],
        "normal": [0, 0, 1],
        "uv": [4, 5],
        "color": [1, 1, 1],
        **extra_attributes,
    }
    mesh = {"vertices": [vertex] * 4, "indices": [0, 1, 2]}
    text = json.dumps({"A": mesh, "B": mesh}, separators=(",", ":"))
    start = text.index("},{") + 1
    for offset in range(start, text.index("},{", start) + 2):
        for replacement in ["", *' 1e-,[]"{v']:
            for mutated_text in (
                text[:offset] + replacement + text[offset:],
                text[:offset] + replacement + text[offset + 1 :],
            ):
                assert read_with_meshpack(mutated_text, tmp_path / "a.json") == read_reference(
                    mutated_text
                ), mutated_text


def test_digit_in_key_is_not_parsed_as_array_element(tmp_path):
    vertices = '{"position":[1,2,3],"uv":[4,5],"_a":[6]},{"position":[1,2,3],"u7v":[4,5],"_a":[]}'
    assert (
        read_with_meshpack(f'{{"A":{{"vertices":[{vertices}],"indices":[0,1,1]}}}}', tmp_path / "a.json")
        is None
    )


@pytest.mark.parametrize("block_bytes", [200, 2000, 1 << 18])
def test_batches_with_mixed_attributes_match_reference(block_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK_BYTES", block_bytes)
    rng, document = random.Random(block_bytes), {}
    attribute_sets = [{}, {"uv": 2}, {"uv1": 2}, {"uv2": 2}, {"color": 3}, {"color": 4}, {"_a": 2}, {"_}": 1}]

    def generate_vertices(widths, count):
        widths = {"position": 3, **widths}
        return [
            {name: [rng.randrange(99) for _ in range(width)] for name, width in widths.items()}
            for _ in range(count)
        ]

    for mesh_index in range(80):
        count = rng.choice([0, 1, 3, 8, 40])
        document[f"Mesh {mesh_index}"] = {
            "vertices": generate_vertices(rng.choice(attribute_sets), count),
            "indices": [rng.randrange(count) for _ in range(3 * rng.randrange(count + 1))],
            "morphs": [
                {"name": name, "vertices": generate_vertices(rng.choice([{}, {"normal": 3}]), count)}
                for name in rng.choice(["", "", "a", "ab"])
            ],
        }
    text = json.dumps(document)
    actual = read_with_meshpack(text, tmp_path / "a.json")
    assert actual == read_reference(text)
    assert list(actual) == list(document)
