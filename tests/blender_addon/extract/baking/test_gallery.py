"""`preview --show` of an export matches the passes of a Cycles render from the same camera."""

from tests.support import gallery

CELL_PIXELS, BAKE_SIZE = 40, 256
MAX_MEAN_ERRORS = {"base_color": 5, "roughness": 5, "shading_normals": 4}
"""Per material, in 8-bit levels."""


def test_previews_match_the_cycles_passes(tmp_path):
    gallery.build_gallery(tmp_path)
    previews, report = gallery.render_previews(tmp_path, CELL_PIXELS, BAKE_SIZE)
    references, is_covered = gallery.render_cycles_passes(tmp_path, CELL_PIXELS)
    assert not report.warnings
    failures = {
        (view, name): round(error, 1)
        for view, limit in MAX_MEAN_ERRORS.items()
        for name, error in gallery.measure_errors(previews[view], references[view], is_covered).items()
        if not error <= limit
    }
    assert not failures
