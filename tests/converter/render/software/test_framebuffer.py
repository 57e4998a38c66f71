from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from meshpack.render.software.framebuffer import Framebuffer
from meshpack.render.software.rasterizer import Fragments

PIXEL_COUNT = 3


def make_random_case(seed, fragment_count):
    rng = np.random.default_rng(seed)
    framebuffer = Framebuffer(PIXEL_COUNT)
    framebuffer.depths[:], framebuffer.colors[:] = (
        rng.integers(1, 5, (4, PIXEL_COUNT)),
        rng.random((3, 4, PIXEL_COUNT)),
    )
    depths = rng.choice(np.array([-0.0, 0, 1, 2, 3, 4, 5, 6], np.float32), (4, fragment_count))
    return (
        rng,
        framebuffer,
        Fragments(np.arange(fragment_count), np.sort(rng.integers(0, PIXEL_COUNT, fragment_count)), depths),
    )


def process_fragments_reference(framebuffer, fragments, depth_test, depth_write, colors):
    depths, triangle_indices, blended = (
        framebuffer.depths.copy(),
        framebuffer.triangle_indices.copy(),
        framebuffer.colors.copy(),
    )
    for index, pixel in enumerate(fragments.pixel_indices):
        for sample, depth in enumerate(fragments.depths[:, index]):
            if depth > 0 and (depth >= depths[sample, pixel] or not depth_test[index]):
                triangle_indices[sample, pixel] = index
                rgb, alpha = colors[:3, index], colors[3, index]
                blended[:, sample, pixel] += (rgb - blended[:, sample, pixel]) * alpha
                if depth_write[index]:
                    depths[sample, pixel] = depth
    return depths, triangle_indices, blended


@given(st.integers(0, 10**6), st.integers(1, 40), st.sampled_from([0, 0.5, 1]), st.sampled_from([0, 0.5, 1]))
def test_mixed_render_states_match_the_reference(seed, fragment_count, test_probability, write_probability):
    rng, framebuffer, fragments = make_random_case(seed, fragment_count)
    depth_test, depth_write = (
        rng.random(fragment_count) < test_probability,
        rng.random(fragment_count) < write_probability,
    )
    colors = rng.random((4, fragment_count), np.float32)
    depths, triangle_indices, blended = process_fragments_reference(
        framebuffer, fragments, depth_test, depth_write, colors
    )

    sample_mask = framebuffer.apply_depth_test(fragments, depth_test, depth_write)
    framebuffer.write_visibility(fragments, sample_mask)
    framebuffer.blend_colors(fragments.pixel_indices, sample_mask, colors)
    np.testing.assert_array_equal(framebuffer.depths, depths)
    np.testing.assert_array_equal(framebuffer.triangle_indices, triangle_indices)
    np.testing.assert_allclose(framebuffer.colors, blended, atol=1e-5)


@given(st.integers(0, 10**6), st.integers(1, 40))
def test_unsorted_fast_path_matches_the_reference(seed, fragment_count):
    rng, framebuffer, fragments = make_random_case(seed, fragment_count)
    fragments = replace(fragments, pixel_indices=rng.permutation(fragments.pixel_indices))
    depths, triangle_indices, _ = process_fragments_reference(
        framebuffer,
        fragments,
        [True] * fragment_count,
        [True] * fragment_count,
        np.zeros((4, fragment_count)),
    )
    framebuffer.write_nearest_fragments(fragments)
    np.testing.assert_array_equal(framebuffer.depths, depths)
    np.testing.assert_array_equal(framebuffer.triangle_indices, triangle_indices)
