"""`--preset`: named sets of option values."""

from collections.abc import Mapping
from typing import Any

from .options import Options

PRESETS: dict[str, dict[str, Any]] = {
    "NONE": {},
    "RELEASE": {
        "transforms": "INSTANCE",
        "layout": "compact",
        "position_bits": 14,
        "normal_bits": 8,
        "uv_bits": 12,
        "clip_tolerance": 0.0002,
        "morphs": "SPARSE",
        "compress": True,
    },
}


def create_options(values: Mapping[str, Any]) -> Options:
    """`values` has only the options that the user set. Its preset, if any, supplies the others."""
    return Options(**{**PRESETS[Options(**values).preset], **values})
