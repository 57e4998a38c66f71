"""Texture images, copied beside an output under content-addressed names."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from hashlib import sha256
from pathlib import Path, PureWindowsPath

from ..core.diagnostics import Diagnostics, MeshpackError
from ..core.filesystem import read_file, read_image_bytes
from ..model.material import Image, ImageUse, Material, Texture

StoreImage = Callable[[ImageUse, bytes, str], str]
"""Stores an image, given its bytes and detected extension. Returns the path to reference."""

_SIGNATURES = {
    ".png": rb"\x89PNG\r\n\x1a\n",
    ".jpg": rb"\xff\xd8\xff",
    ".webp": rb"RIFF....WEBP",
    ".bmp": rb"BM....\0\0\0\0",
    ".tif": rb"II[*+]\0|MM\0[*+]",
    ".gif": rb"GIF8[79]a",
    ".exr": rb"v/1\x01",
    ".hdr": rb"#\?(RADIANCE|RGBE)",
    ".dds": rb"DDS \x7c\0\0\0",
    ".ktx2": rb"\xabKTX 20\xbb",
    ".psd": rb"8BPS\0",
    ".jp2": rb"\0\0\0\x0cjP  ",
    ".avif": rb"....ftypavi[fs]",
    ".tga": rb".(\0[\x02\x03\x0a\x0b]|\x01[\x01\x09]).{13}[\x08\x0f\x10\x18\x20]",  # TGA has no magic number.
}
_DIGEST_SUFFIX = re.compile(r"-([0-9a-f]{8}|[0-9a-f]{64})$")


class TextureCollector:
    """Collects the images of a job, so that they are committed in one transaction with its other outputs."""

    def __init__(
        self,
        output_directory: Path,
        diagnostics: Diagnostics,
        dependencies: list[Path],
        store_image: StoreImage | None = None,
        convert_image: Callable[[ImageUse, bytes], bytes] = lambda _, data: data,
    ) -> None:
        """Without `store_image`, images pass through `convert_image` and are added to `new_files`."""
        self._convert_image = convert_image
        self.new_files: dict[Path, bytes] = {}
        self.existing_files: list[Path] = []
        """Copies that are already in `output_directory`."""
        self._output_directory = output_directory
        self._diagnostics = diagnostics
        self._dependencies = dependencies
        self._store_image = store_image or self._copy_image
        self._contents: dict[Image, tuple[bytes, str] | None] = {}
        self._relative_paths: dict[ImageUse, str] = {}

    def relocate_textures(self, material: Material) -> Material:
        """Collect the material's images, and return it with paths relative to the output directory."""
        return material.with_textures(lambda texture: self._relocate_texture(texture, material))

    def _relocate_texture(self, texture: Texture, material: Material) -> Texture:
        use = material.get_image_use(texture)
        if use not in self._relative_paths:  # Thousands of materials may share one large image.
            self._relative_paths[use] = self._store_texture(use)
        relative_path = self._relative_paths[use]
        return replace(texture, image=Image(relative_path, self._output_directory / relative_path))

    def _store_texture(self, use: ImageUse) -> str:
        image = use.image
        if image not in self._contents:
            self._contents[image] = self._read_image(image)
        content = self._contents[image]
        return self._store_image(use, *content) if content else PureWindowsPath(image.name).name or "image"

    def _read_image(self, image: Image) -> tuple[bytes, str] | None:
        """Return the bytes and the extension, or warn and return None."""
        if image.path and image.data is None:
            self._dependencies.append(image.path)
        try:
            data = read_image_bytes(image)
            return data, detect_image_extension(data, image)
        except MeshpackError as error:
            reason = error.faults[0]
            cause = f"texture not copied: {reason.cause}"
            self._diagnostics.warn(cause, reason.remedy, file=reason.file, code="texture-not-copied")
            return None

    def _copy_image(self, use: ImageUse, data: bytes, extension: str) -> str:
        data = self._convert_image(use, data)
        path = get_copy_path(self._output_directory, use.image, data, extension)
        if os.path.lexists(path):
            self.existing_files.append(path)
        else:
            self.new_files[path] = data
        return path.name


def detect_image_extension(data: bytes, image: Image) -> str:
    """Identify the format by its signature: an input may reference any file, so the name is not trusted."""
    for extension, signature in _SIGNATURES.items():
        if re.match(signature, data, re.DOTALL) and (
            extension != ".tga" or image.name.lower().endswith(".tga")
        ):
            return extension
    raise MeshpackError(
        "unknown image format", "Save it as PNG", file=image.file, code="unknown-image-format"
    )


def get_copy_path(directory: Path, image: Image, data: bytes, extension: str) -> Path:
    """Return the path of an image's copy. If a file exists there, its content equals `data`."""
    return get_content_path(directory, image, sha256(data).hexdigest(), extension, data.__eq__)


def get_content_path(
    directory: Path, image: Image, digest: str, extension: str, is_expected_content: Callable[[bytes], bool]
) -> Path:
    """Return a portable path such as 'wood-1a2b3c4d.png' that is unused or has the expected content."""
    stem = _DIGEST_SUFFIX.sub("", PureWindowsPath(image.name).stem)
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", stem)[:64].strip("_-") or "image"
    for digest_length in (8, 64):  # The full digest avoids overwriting a copy that the user has modified.
        path = directory / f"{stem}-{digest[:digest_length]}{extension}"
        if not os.path.lexists(path):
            return path
        if not path.is_symlink() and path.is_file() and is_expected_content(read_file(path)):
            return path
    cause = "cannot copy the texture: a file with different content exists at its path"
    raise MeshpackError(cause, "Move or rename that file", file=path, code="texture-path-conflict")
