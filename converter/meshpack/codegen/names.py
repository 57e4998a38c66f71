"""Sanitization of user-supplied names for identifiers and comments in every target language."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import chain, count
from urllib.parse import quote

from ..model.attributes import WIDTHS, get_semantic

DEFAULT_NAME = "mesh"

_MAX_NAME_LENGTH = 64
_RESERVED_PREFIXES = ("gl", "webgl")


def split_identifier_prefix(name: str) -> list[str]:
    """Return the words of the identifier prefix, such as ['sky', 'box'] for 'SkyBox' or 'sky-box'."""
    words = _split_ascii_words(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))
    is_valid = words and words[0][0].isalpha() and words[0] not in _RESERVED_PREFIXES
    return words if is_valid else [DEFAULT_NAME, *words]


def make_field_names(attribute_names: Iterable[str]) -> list[str]:
    """Return unique identifiers. 'uv1' is unchanged; '_heat' becomes 'custom_heat', which avoids keywords."""
    field_names: list[str] = []
    for name in attribute_names:
        base_name = name if get_semantic(name) in WIDTHS else "_".join(["custom", *_split_ascii_words(name)])
        candidates = chain([base_name], (f"{base_name}_{suffix}" for suffix in count(2)))
        field_names.append(next(candidate for candidate in candidates if candidate not in field_names))
    return field_names


def escape_comment_text(text: str) -> str:
    """Percent-encode characters that could terminate or continue a comment, or reorder its text."""
    return quote(text, safe=":,|")


def _split_ascii_words(text: str) -> list[str]:
    """Return lowercase alphanumeric words. Accents are removed; other letters become hex code points."""
    characters = (char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    escaped = "".join(
        f" u{ord(char):x} " if char.isalnum() and not char.isascii() else char for char in characters
    )
    return re.findall("[a-z0-9]+", escaped[:_MAX_NAME_LENGTH].lower())
