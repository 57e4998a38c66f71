import pytest

from meshpack.core.diagnostics import UsageError
from meshpack.model.layout import parse_layout


def test_position_and_colour():
    layout = parse_layout("position,color")
    assert layout.strides == (28,)
    assert [(attribute.format.dxgi_name, attribute.offset) for attribute in layout.attributes] == [
        ("DXGI_FORMAT_R32G32B32_FLOAT", 0),
        ("DXGI_FORMAT_R32G32B32A32_FLOAT", 12),
    ]


def test_streams_and_order_are_as_given():
    layout = parse_layout(" uv : FLOAT16x2, normal:snorm8x4 | position")
    assert [(attribute.name, attribute.stream, attribute.offset) for attribute in layout.attributes] == [
        ("uv", 0, 0),
        ("normal", 0, 4),
        ("position", 1, 0),
    ]
    assert layout.strides == (8, 12)
    assert parse_layout(str(layout)) == layout
    assert layout.hash != parse_layout("uv:float16x2,normal:snorm8x4,position").hash


def test_compact_is_16_bytes_and_drops_nothing():
    assert parse_layout("compact").strides == (16,)
    assert parse_layout("compact,tangent:snorm8x4").strides == (20,)
    names = [attribute.name for attribute in parse_layout("compact", {"color": 4, "_heat": 1}).attributes]
    assert names == ["position", "normal", "uv", "color", "_heat"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("position:float16x3", "'position:float16x4'"),
        ("position,normal:snorm8x3", "'normal:snorm8x4'"),
        ("position,normal:snorm16x3", "'normal:snorm16x4'"),
        ("position,normal:snorm10-10-10-2", "'normal:unorm10-10-10-2'"),
        ("position,uv:unorm8x2", "'uv:unorm8x4'"),
        ("position:float32x2", "'position:float32x3'"),
        ("position:float64x3", "'position:float32x3'"),
        ("position,joints:unorm8x4", "'joints:uint8x4'"),
        ("position,colour", "Use 'color'"),
        ("normal", "missing attribute 'position'"),
        ("position,position", "duplicate"),
        ("position,", "empty"),
        ("position,_heat", "give a format"),
        ("position" + "".join(f",uv{n}" for n in range(1, 17)), "17 attributes"),
        ("position" + "".join(f"|uv{n}" for n in range(1, 9)), "9 streams"),
    ],
)
def test_invalid_layout_names_the_cause_or_an_alternative(text, message):
    with pytest.raises(UsageError, match=message):
        parse_layout(text)
