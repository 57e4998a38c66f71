"""The fixtures contain every section, chunk operation, JSON key and enumeration value.

If a test here fails after a format change, add a fixture that the changed code wrote, in a new directory.
"""

import json
import re
from pathlib import Path

import pytest

from meshpack.model import mpk
from meshpack.packing.compression.chunk_table import parse_chunks
from meshpack.packing.compression.chunks import Operation
from meshpack.packing.sections.container import decode_container, is_compressed
from tests.support.requirements import ROOT

FIXTURE_DIRECTORY = Path(__file__).parent
MPK_FILES = [path.read_bytes() for path in sorted(FIXTURE_DIRECTORY.glob("*/*.mpk"))]
# meshpack never writes `$schema` or the default channel, and a file has only two of the six axes.
OPTIONAL_FEATURE_PATTERN = re.compile(r"/\$schema$|/channel/enum/r$|/axis/enum/")


def list_schema_features(schema, pointer="#"):
    """Yield the JSON pointer of each key and enumeration value that `schema` declares."""
    yield from (f"{pointer}/enum/{value}" for value in schema.get("enum", ()))
    for keyword in ("$defs", "properties", "patternProperties"):
        for name, child in schema.get(keyword, {}).items():
            if keyword != "$defs":
                yield f"{pointer}/{keyword}/{name}"
            yield from list_schema_features(child, f"{pointer}/{keyword}/{name}")


def list_used_features(value, schema, definitions, pointer="#"):
    """Yield the results of `list_schema_features` that the JSON `value` uses."""
    if reference := schema.get("$ref"):
        yield from list_used_features(value, definitions[reference.split("/")[-1]], definitions, reference)
    if "enum" in schema:
        yield f"{pointer}/enum/{value}"
    if isinstance(value, list) and "items" in schema:
        for element in value:
            yield from list_used_features(element, schema["items"], definitions, f"{pointer}/items")
    for key, member in value.items() if isinstance(value, dict) else ():
        member_pointer, member_schema = find_member_schema(schema, key)
        if isinstance(member_schema, dict):
            yield f"{pointer}/{member_pointer}"
            yield from list_used_features(member, member_schema, definitions, f"{pointer}/{member_pointer}")


def find_member_schema(schema, key):
    """Return the relative JSON pointer and the schema of the member `key` of an object."""
    if key in schema.get("properties", {}):
        return f"properties/{key}", schema["properties"][key]
    for pattern, member_schema in schema.get("patternProperties", {}).items():
        if re.search(pattern, key):
            return f"patternProperties/{pattern}", member_schema
    return "additionalProperties", schema.get("additionalProperties")


def test_fixtures_contain_every_section_and_index_size():
    files = [decode_container(data) for data in MPK_FILES if not is_compressed(data)]
    sections = [(tag, records) for file in files for tag, records in file.items() if len(records)]
    assert {tag for tag, _ in sections} == set(mpk.SECTION_TYPES)
    assert {records.itemsize for tag, records in sections if tag == b"INDX"} == {2, 4}


def test_fixtures_contain_every_chunk_operation():
    chunks = [chunk for data in filter(is_compressed, MPK_FILES) for chunk in parse_chunks(data)[0]]
    assert {chunk.operation for chunk in chunks} == set(Operation)


@pytest.mark.parametrize(("name", "suffixes"), [("mesh", []), ("rig", [".rig"]), ("scene", [".scene"])])
def test_fixtures_contain_every_json_key_and_enumeration_value(name, suffixes):
    schema = json.loads((ROOT / "schemas" / f"{name}.schema.json").read_bytes())
    paths = [path for path in FIXTURE_DIRECTORY.glob("*/*.json") if path.suffixes[:-1] == suffixes]
    used_features = {
        feature
        for path in paths
        for feature in list_used_features(json.loads(path.read_bytes()), schema, schema["$defs"])
    }
    missing_features = set(list_schema_features(schema)) - used_features
    assert not {feature for feature in missing_features if not OPTIONAL_FEATURE_PATTERN.search(feature)}
