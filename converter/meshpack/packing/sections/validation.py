"""Validation of records, with errors that name the section, the record and the value."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.diagnostics import MeshpackError
from ...kernels.arrays import Integers, Mask
from ...kernels.segments import compute_offsets
from ...model.mpk import Records

Sections = dict[bytes, Records]
"""Records by section tag."""


def require(condition: object, place: str | bytes, cause: str) -> None:
    """Raise the error for a corrupt file unless `condition` is true. `place` may be a section tag."""
    if not condition:
        place = place.decode("ascii", "replace") if isinstance(place, bytes) else place
        raise MeshpackError(cause, "The file is corrupt: pack it again", place, code="corrupt-mpk")


def check_values(tag: bytes, label: str, values: NDArray[Any], is_valid: Mask, expected: str) -> None:
    """Raise an error for the first record for which `is_valid` is false. `label` describes `values`."""
    if not is_valid.all():
        record = int(is_valid.reshape(len(values), -1).all(axis=1).argmin())
        require(
            False, f"{tag.decode()}[{record}]", f"{label} is {values[record].tolist()}: expected {expected}"
        )


def check_below(sections: Sections, tag: bytes, field: str, limit: int) -> None:
    values = sections[tag][field]
    check_values(tag, field, values, values < limit, f"less than {limit}")


def check_positive(sections: Sections, tag: bytes, field: str) -> None:
    values = sections[tag][field]
    check_values(tag, field, values, values > 0, "a value above 0")


def check_enumerations(sections: Sections, tag: bytes, choices: Mapping[str, Sequence[str]]) -> None:
    for field, values in choices.items():
        check_below(sections, tag, field, len(values))


def check_finite(sections: Sections) -> None:
    """Rule 4: every float in every record is finite."""
    for tag, records in sections.items():
        for field in records.dtype.names or ("",):
            values = records[field] if field else records
            if values.dtype.kind == "f":
                check_values(tag, field or "value", values, np.isfinite(values), "finite numbers")


def check_range(sections: Sections, tag: bytes, noun: str, limit: int) -> None:
    """Rule 6: the ranges `first_NOUN`, `NOUN_count` end at or before `limit`."""
    ends = get_range_ends(sections[tag], noun)
    check_values(tag, f"first_{noun} + {noun}_count", ends, ends <= limit, f"at most {limit}")


def check_partition(sections: Sections, tag: bytes, field: str, counts: NDArray[Any], target: bytes) -> None:
    """Rule 6: the ranges that start at `field` and have `counts` records partition the section `target`."""
    offsets, record_count = compute_offsets(counts), len(sections[target])
    require(
        offsets[-1] == record_count,
        target,
        f"ranges in {tag.decode()} cover {offsets[-1]} of {record_count} records",
    )
    starts = sections[tag][field]
    check_values(tag, field, starts, starts == offsets[:-1], "the end of the previous record's range")


def check_count(sections: Sections, tag: bytes, expected_counts: set[int]) -> None:
    count, expected = len(sections[tag]), " or ".join(map(str, sorted(expected_counts)))
    require(count in expected_counts, tag, f"the section has {count} records: expected {expected}")


def check_references(tag: bytes, field: str, references: Records, limit: int) -> None:
    check_values(
        tag, field, references, (references >= -1) & (references < limit), f"-1 or less than {limit}"
    )


def check_ascending_ranges(
    tag: bytes, values: NDArray[Any], counts: NDArray[Any], minimum: int, limits: NDArray[Any]
) -> None:
    """Range `i` of `values` has `counts[i]` elements, which ascend from `minimum` to below `limits[i]`."""
    counts = counts.astype(np.intp)
    is_valid = (values >= minimum) & (values < limits.repeat(counts))
    check_values(tag, "value", values, is_valid, f"at least {minimum}, and within the bounds of its owner")
    check_ascending_keys(tag, "value", values, counts)


def check_ascending_keys(tag: bytes, label: str, keys: NDArray[Any], counts: NDArray[Any]) -> None:
    """`keys` are strictly ascending within each of the consecutive ranges of `counts` records."""
    is_ascending = np.ones(len(keys) + 1, np.bool_)
    is_ascending[1:-1] = keys[1:] > keys[:-1]
    is_ascending[compute_offsets(counts)] = True
    check_values(tag, label, keys, is_ascending[:-1], "strictly ascending order")


def get_range_ends(records: Records, noun: str) -> Integers:
    ends: Integers = records[f"first_{noun}"].astype(np.intp) + records[f"{noun}_count"]
    return ends


def get_range(record: np.void, noun: str) -> slice:
    start = int(record[f"first_{noun}"])
    return slice(start, start + int(record[f"{noun}_count"]))
