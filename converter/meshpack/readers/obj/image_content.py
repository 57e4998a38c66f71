"""Classifies an image by its pixels, for MTL keywords that exporters use with more than one meaning."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from ...core.diagnostics import MeshpackError
from ...core.filesystem import read_file
from ...kernels.arrays import Bytes

_SAMPLE_ROW_COUNT = 64
_MAX_GRAY_CHANNEL_DIFFERENCE = 16
"""In 8-bit levels. JPEG compression makes the channels of a gray pixel differ by less than this."""
_MIN_NORMAL_LENGTH, _MAX_NORMAL_LENGTH = 0.6, 1.4
"""Filtering shortens encoded normals, and a constant blue channel lengthens them."""
_MIN_VALID_NORMAL_FRACTION = 0.75
_MAX_MEAN_SLOPE = 0.7


@dataclass(frozen=True)
class ImageContent:
    has_alpha: bool
    is_grayscale: bool
    is_normal_map: bool


def classify_image(path: Path) -> ImageContent | None:
    """Return None if `path` cannot be decoded. The stage that copies or renders the image reports that."""
    try:
        status = path.stat()
        return _classify_file(path, (status.st_mtime_ns, status.st_ctime_ns, status.st_size))
    except (OSError, UnicodeError, MeshpackError):
        return None


@lru_cache(maxsize=256)
def _classify_file(path: Path, _file_signature: tuple[int, ...]) -> ImageContent:
    """Cached because the assets of one build often share images. `_file_signature` invalidates the entry."""
    from ..image import read_pixels

    rgba = read_pixels(read_file(path))
    samples = rgba[:: len(rgba) // _SAMPLE_ROW_COUNT + 1, :, :3].reshape(-1, 3)
    is_grayscale = bool(np.ptp(samples, axis=1).max() < _MAX_GRAY_CHANNEL_DIFFERENCE)
    return ImageContent(
        has_alpha=bool(rgba[..., 3].min() < 255),
        is_grayscale=is_grayscale,
        is_normal_map=not is_grayscale and _is_normal_map(samples),
    )


def _is_normal_map(samples: Bytes) -> bool:
    """Return whether (sample_count, 3) RGB `samples` decode to unit vectors whose mean is near +Z."""
    is_background = np.ptp(samples, axis=1) < _MAX_GRAY_CHANNEL_DIFFERENCE  # Texels outside the UV islands.
    vectors = samples[~is_background] / 127.5 - 1
    lengths = np.linalg.norm(vectors, axis=1)
    is_valid = (lengths > _MIN_NORMAL_LENGTH) & (lengths < _MAX_NORMAL_LENGTH) & (vectors[:, 2] > 0)
    mean_x, mean_y, mean_z = vectors.mean(axis=0)
    return bool(
        is_valid.mean() >= _MIN_VALID_NORMAL_FRACTION and np.hypot(mean_x, mean_y) < _MAX_MEAN_SLOPE * mean_z
    )
