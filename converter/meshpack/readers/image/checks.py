"""The errors that all image decoders share."""

from ...core.diagnostics import MeshpackError
from ...core.limits import MAX_IMAGE_DIMENSION


def check_image_size(width: int, height: int) -> None:
    """Call it before the pixels are allocated."""
    if not 0 < width <= MAX_IMAGE_DIMENSION or not 0 < height <= MAX_IMAGE_DIMENSION:
        cause = (
            f"image is {width:,} x {height:,} pixels: expected 1 to {MAX_IMAGE_DIMENSION:,} in each dimension"
        )
        raise MeshpackError(cause, "Resize the image", code="image-too-large")


def create_decoder_error(error: Exception) -> MeshpackError:
    cause = f"cannot decode the image: {error}".rstrip(".")
    return MeshpackError(cause, "Export the image again", code="invalid-image")
