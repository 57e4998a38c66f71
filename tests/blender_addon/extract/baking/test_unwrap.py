"""Generated UVs do not overlap."""

import numpy as np
import pytest

from blender_addon.extract.baking.packing import pack_charts
from blender_addon.extract.baking.patches import read_patch
from blender_addon.extract.baking.unwrap import compute_charts
from blender_addon.extract.mesh.attributes import find_layers
from tests.support.blender import add_mesh_object, add_primitive


def add_helix():
    """Three turns of a ramp, whose faces all point up."""
    angles = np.linspace(0, 6 * np.pi, 50)
    points = [
        (radius * np.cos(angle), radius * np.sin(angle), angle / 8) for angle in angles for radius in (1, 2)
    ]
    return add_mesh_object(points, [(index, index + 1, index + 3, index + 2) for index in range(0, 98, 2)])


@pytest.mark.parametrize(
    "add_shape", [add_helix, lambda: add_primitive("monkey"), lambda: add_primitive("torus")]
)
def test_triangles_do_not_overlap(add_shape):
    obj = add_shape()
    patch = read_patch(obj.data, obj, find_layers(obj.data, obj), [])
    charts = compute_charts(patch)
    layout = pack_charts(charts.sizes, 256)
    uvs = (
        layout.origins[charts.corner_charts] + charts.corner_coordinates * layout.sizes[charts.corner_charts]
    )
    points = np.random.default_rng(0).uniform(0, layout.page_size, (1000, 1, 1, 2))
    starts = uvs[patch.triangles]
    edges, offsets = np.roll(starts, -1, axis=1) - starts, points - starts
    sides = edges[..., 0] * offsets[..., 1] - edges[..., 1] * offsets[..., 0]
    coverage = ((sides > 0).all(axis=2) | (sides < 0).all(axis=2)).sum(axis=1)
    assert (coverage > 1).mean() <= 0.002
    assert coverage.mean() > 0.15


@pytest.mark.parametrize("seed", range(20))
def test_padded_rectangles_are_disjoint(seed):
    rng = np.random.default_rng(seed)
    chart_sizes = rng.lognormal(0, 2, (rng.integers(1, 200), 2)) * rng.integers(0, 4)
    layout = pack_charts(chart_sizes, 32 << seed % 5)
    coverage = np.zeros((layout.page_size,) * 2, int)
    for (left, bottom), (width, height) in zip(
        layout.origins - layout.padding, layout.sizes + 2 * layout.padding, strict=True
    ):
        coverage[bottom : bottom + height, left : left + width] += 1
    assert coverage.max() == 1
    assert coverage.sum() == (layout.sizes + 2 * layout.padding).prod(axis=1).sum()
