"""Random mutation of glTF documents, and the property that every mutated file must have."""

import copy
import struct

import meshpack
from meshpack.core.diagnostics import MeshpackError
from meshpack.core.report import Report

_NUMBERS = (
    -1,
    0,
    1,
    2,
    3,
    4,
    5,
    6,
    0.5,
    1e-30,
    255,
    5120,
    5121,
    5123,
    5125,
    5126,
    1 << 31,
    1 << 64,
    3e38,
    1e39,
)
_OTHER_VALUES = (
    None,
    True,
    "",
    "\0\ud800",
    "VEC4",
    "SCALAR",
    "STEP",
    "weights",
    "scale",
    [],
    {},
    [[]],
    [0, 0],
)
_FLOATS = (0.0, -1.0, 1e-40, 1e-20, 1e20, 3e38, -3e38, float("inf"), float("nan"))


def list_members(container):
    """Return (container, key) for every value below `container`."""
    members = []
    for key in container if isinstance(container, dict) else range(len(container)):
        members.append((container, key))
        if isinstance(container[key], dict | list):
            members += list_members(container[key])
    return members


def mutate_builder(builder, rng):
    """Apply one to three changes to the document or to the binary data."""
    for _ in range(rng.choice((1, 1, 2, 3))):
        members = list_members(builder.document)
        (container, key), (other_container, other_key) = rng.choice(members), rng.choice(members)
        match rng.randrange(7):
            case 0:
                del container[key]
            case 1:
                container[key] = copy.deepcopy(rng.choice((*_OTHER_VALUES, other_container[other_key])))
            case 2 | 3:
                container[key] = rng.choice(_NUMBERS)
            case 4 if isinstance(container, dict) and isinstance(other_key, str):
                container[other_key] = copy.deepcopy(other_container[other_key])
            case _:
                offset = rng.randrange(0, len(builder.binary) - 3, 4)
                word = rng.choice((rng.randbytes(4), struct.pack("<f", rng.choice(_FLOATS))))
                builder.binary = builder.binary[:offset] + word + builder.binary[offset + 4 :]


def check_round_trip(path, rng):
    """Return False if `path` is rejected. Otherwise its output must be readable."""
    transforms, animation = rng.choice(("bake", "instance", "hierarchy")), rng.random() < 0.7
    output = path.with_name(rng.choice(("output.mpk", "output.json")))
    try:
        scene = meshpack.load(path, transforms=transforms, animation=animation, report=Report())
        meshpack.save(scene, output, report=Report())
    except MeshpackError:
        return False
    meshpack.load(output, report=Report())
    return True
