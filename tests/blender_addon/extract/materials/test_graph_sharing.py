"""Shared nodes and node group calls are evaluated once per distinct input."""

from unittest.mock import Mock

import numpy as np
import pytest

from blender_addon.extract.materials.evaluator.nodes import _NODE_FUNCTIONS
from tests.support.nodes import (
    create_group,
    create_material,
    read_material,
)

TINT = (0.5, 0.25, 0.125, 1)


def test_shared_nodes_are_evaluated_once():
    def build_nodes(nodes):
        value = nodes.Math(0.25, 0)
        for _ in range(40):
            value = nodes.Math(value, value, operation="MAXIMUM")
        shader = nodes.BsdfPrincipled(Metallic=value)
        for _ in range(40):
            shader = nodes.MixShader(0.5, shader, shader)
        return shader

    assert read_material(create_material(build_nodes))[0].metallic == 0.25


@pytest.mark.parametrize(
    ("make_arguments", "expected"),
    [
        (lambda nodes, value: (value, value), 0.25),
        (lambda nodes, value: (0.125, 0.375), 0.375),
        (lambda nodes, value: (nodes.Math(0.125, 0), nodes.Math(0.375, 0)), 0.375),
    ],
)
def test_nested_groups_are_evaluated_in_linear_time(make_arguments, expected, monkeypatch):
    def nest_group(inner):
        def build_nodes(nodes, value):
            first, second = (
                nodes.Group(argument, node_tree=inner) for argument in make_arguments(nodes, value)
            )
            return nodes.Math(first, second, operation="MAXIMUM")

        return create_group(["Float"], "Float", build_nodes)

    depth, group = 12, create_group(["Float"], "Float", lambda nodes, value: value)
    for _ in range(depth):
        group = nest_group(group)
    evaluate_math = Mock(wraps=_NODE_FUNCTIONS["MATH"])
    monkeypatch.setitem(_NODE_FUNCTIONS, "MATH", evaluate_math)
    assert (
        read_material(
            create_material(lambda nodes: nodes.BsdfPrincipled(Metallic=nodes.Group(0.25, node_tree=group)))
        )[0].metallic
        == expected
    )
    assert depth <= evaluate_math.call_count <= 4 * depth


def test_group_calls_with_different_arguments_are_not_shared():
    identity = create_group(["Color"], "Color", lambda nodes, color: color)
    to_float = create_group(["Float"], "Float", lambda nodes, value: value)

    def build_nodes(nodes):
        red = nodes.CombineColor(1, 0, 0)
        colors = (
            nodes.Group(red, node_tree=identity),
            nodes.Group(nodes.Group(red, node_tree=to_float), node_tree=identity),
        )
        return nodes.BsdfPrincipled(nodes.VectorMath(*colors), nodes.Group(TINT, node_tree=identity))

    actual, _ = read_material(create_material(build_nodes))
    assert actual.base_color == pytest.approx((1.2126, 0.2126, 0.2126, 1))
    assert actual.metallic == pytest.approx(np.dot(TINT[:3], (0.2126, 0.7152, 0.0722)))
