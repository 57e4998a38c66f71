"""Layouts that together cover every pair of an attribute semantic and a supported format."""

import numpy as np

from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.model.attributes import WIDTHS
from meshpack.model.layout import list_supported_formats, parse_layout
from meshpack.model.vertex_formats import FORMATS
from meshpack.packing.pack import pack
from tests.support.meshes import make_mesh, make_scene

VERTEX_COUNT = 48


def _generate_layouts():
    supported_formats = {
        name: [vertex_format.name for vertex_format in list_supported_formats(name, width)]
        for name, width in WIDTHS.items()
    }
    supported_formats |= {"_a": list(FORMATS)[::2], "_b2": list(FORMATS)[1::2]}
    for index in range(max(map(len, supported_formats.values()))):
        items = [f"{name}:{formats[index % len(formats)]}" for name, formats in supported_formats.items()]
        items = np.roll(items, index).tolist()
        streams = np.array_split(items, 1 + index % 3)
        yield parse_layout("|".join(",".join(stream) for stream in streams))


LAYOUTS = list(_generate_layouts())


def make_random_packed(layout):
    """Return packed random vertices that span each format's range, including negative values."""
    rng = np.random.default_rng(layout.hash)

    def make_values(attribute):
        shape, vertex_format = (VERTEX_COUNT, attribute.width), attribute.format
        if attribute.name == "joints":
            return rng.integers(0, 128, shape)
        if vertex_format.is_integer:
            return rng.integers(*np.clip(vertex_format.range, -(2**24), 2**24), shape)
        if attribute.name in ("color", "weights"):
            return rng.random(shape)
        return rng.normal(3 * attribute.is_fitted, 5, shape)

    mesh = make_mesh(
        range(VERTEX_COUNT), **{attribute.name: make_values(attribute) for attribute in layout.attributes}
    )
    return pack(make_scene(mesh), Options(layout=str(layout), optimize=False), Report())
