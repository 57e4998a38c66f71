import tracemalloc

import numpy as np
import pytest

from meshpack.core.diagnostics import Diagnostics
from meshpack.core.options import Options
from meshpack.model.material import Material, Texture
from meshpack.packing.pack import pack
from meshpack.render import textures
from tests.support.meshes import make_scene
from tests.support.rendering import make_image, make_quad


def pack_textured_quad(image, **options):
    material = Material(textures=(Texture("base_color", image),))
    return pack(make_scene(make_quad(material)), Options(**options), Diagnostics())


def load_mip_chain(packed):
    ((_, mip_chain),) = textures.load_textures(packed, Diagnostics(), dependencies=[]).loaded.values()
    return mip_chain


def test_peak_memory_is_about_three_times_the_image_size():
    packed = pack_textured_quad(make_image(np.zeros((2048, 2048), np.uint8)))
    tracemalloc.start()
    try:
        mip_chain = load_mip_chain(packed)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert mip_chain.level_sizes[:, 0].tolist() == [2048, 2048]
    assert peak_bytes < 3.25 * 2048 * 2048 * 4


def test_oversized_image_is_downscaled_to_the_maximum_dimension(monkeypatch):
    monkeypatch.setattr(textures, "MAX_TEXTURE_DIMENSION", 8)
    mip_chain = load_mip_chain(pack_textured_quad(make_image(np.full((3, 20), 100))))
    assert mip_chain.level_sizes.T.tolist() == [[8, 3], [4, 1], [2, 1], [1, 1]]
    assert mip_chain.level_offsets.tolist() == [0, 24, 28, 30]
    assert mip_chain.texels.tolist() == [[100, 100, 100, 255]] * 31


@pytest.mark.parametrize(
    ("image_format", "layout", "code"),
    [("PPM", "position,uv", "texture-not-loaded"), ("PNG", "position", "texture-attribute-missing")],
)
def test_unusable_texture_is_skipped_with_a_warning(image_format, layout, code):
    diagnostics = Diagnostics()
    packed = pack_textured_quad(make_image([[0]], image_format), layout=layout)
    assert not textures.load_textures(packed, diagnostics, dependencies=[]).loaded
    assert [warning.code for warning in diagnostics.warnings] == [code]
