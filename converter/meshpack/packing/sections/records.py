"""Construction of records by field name, and the encoding of enumerations."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...kernels.segments import compute_offsets
from ...model.mpk import RECORDS, Records

Choices = Mapping[str, Sequence[str]]
"""The values of each enumerated field, in code order."""


def create_records(tag: bytes, record_count: int, **columns: Any) -> Records:
    """Return records of the section `tag`. Fields that `columns` omits are zero."""
    records = np.zeros(record_count, RECORDS[tag])
    for field, values in columns.items() if record_count else ():
        records[field] = values
    return records


def create_records_from_rows(tag: bytes, rows: Sequence[Mapping[str, Any]]) -> Records:
    columns = {field: [row[field] for row in rows] for field in (rows[0] if rows else ())}
    return create_records(tag, len(rows), **columns)


def set_ranges(records: Records, noun: str, counts: Sequence[int]) -> None:
    """Set the fields `first_NOUN` and `NOUN_count` to consecutive ranges of `counts` records."""
    records[f"first_{noun}"], records[f"{noun}_count"] = compute_offsets(counts)[:-1], counts


def encode_enumerations(source: object, choices: Choices) -> dict[str, int]:
    return {field: values.index(getattr(source, field)) for field, values in choices.items()}


def decode_enumerations(record: np.void, choices: Choices) -> dict[str, Any]:
    return {field: values[record[field]] for field, values in choices.items()}
