"""Writes a packed model with its textures converted, for `meshpack pack` and for `meshpack.save`."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from ..core.filesystem import read_file
from ..core.report import Report
from ..model.packed import Packed
from .convert import save_packed
from .outputs import Output


def save_with_textures(
    packed: Packed,
    path: Path,
    report: Report,
    *,
    raw: bool,
    textures: str,
    max_texture_size: int,
    strict: bool,
    create_extra_outputs: Callable[[], Sequence[Output]] = tuple,
) -> None:
    """Like `save_packed`, with the values of the options `textures` and `max_texture_size`."""
    with ExitStack() as stack:
        store_image, staging_directory = None, None
        if textures != "COPY" or max_texture_size:
            from tempfile import TemporaryDirectory

            from .texture_encoding import TextureEncoding
            from .texture_store import TextureStore

            # Concurrent jobs share an encoding as soon as the store writes it, before the transaction.
            # A strict job stages it instead, because a later warning must leave no output.
            if strict or textures == "COPY":
                staging_directory = Path(stack.enter_context(TemporaryDirectory(prefix="meshpack-")))
            encoding = TextureEncoding(textures, packed.space.uv_origin, max_texture_size)
            store_image = TextureStore(path.parent, encoding, report, staging_directory).store_texture

        def create_outputs() -> list[Output]:
            images = _read_staged_textures(staging_directory, path.parent) if staging_directory else []
            return [*images, *create_extra_outputs()]

        save_packed(
            packed, path, report, raw, store_image, strict=strict, create_extra_outputs=create_outputs
        )


def _read_staged_textures(staging_directory: Path, output_directory: Path) -> list[Output]:
    paths = (path for path in sorted(staging_directory.iterdir()) if path.suffix != ".lock")
    return [Output(output_directory / path.name, [read_file(path)], "image") for path in paths]
