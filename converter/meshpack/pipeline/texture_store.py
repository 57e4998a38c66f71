"""A content-addressed directory of textures that concurrent processes share."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from filelock import FileLock

from ..core.cache_directory import get_cache_directory
from ..core.diagnostics import Diagnostics, MeshpackError, attach_error_path
from ..core.filesystem import WRITE_REMEDY, read_file, translate_os_errors, write_files
from ..core.progress import report_stage
from ..model.material import Image, ImageUse
from ..writers.images import detect_image_extension, get_content_path
from .texture_encoding import (
    TextureEncoding,
    compute_cache_key,
    downscale_image,
    encode_texture,
    select_encoding,
    verify_texture,
)


@dataclass(frozen=True)
class TextureStore:
    """Writes every texture once, under a lock, and never replaces a file: Windows cannot replace an open one.

    With a `staging_directory`, new textures are written there, and the caller copies them to `directory`.
    A staged file is looked up first and is never moved, so no process reads a file that is being committed.
    """

    directory: Path
    encoding: TextureEncoding
    diagnostics: Diagnostics
    staging_directory: Path | None = None

    def store_texture(self, use: ImageUse, data: bytes, extension: str) -> str:
        """Return the file name in `directory` for the image file `data`, whose format is `extension`."""
        with attach_error_path(use.image.file), report_stage(f"Converting {use.image.file.name}"):
            encoding = select_encoding(use, data, extension, self.encoding, self.diagnostics)
            if encoding and encoding.mode != "COPY":
                return self._store_encoded(use, data, encoding)
            if encoding:
                data = downscale_image(use, data, encoding.max_size)
                extension = detect_image_extension(data, use.image)
        return self._store_file(use.image, sha256(data).hexdigest(), extension, data.__eq__, lambda: data)

    def _store_encoded(self, use: ImageUse, data: bytes, encoding: TextureEncoding) -> str:
        key = compute_cache_key(use, data, encoding)
        pointer_file_path = get_cache_directory() / "textures" / key[:8].hex()
        """Contains the path to which a job last wrote this encoding."""

        def verify_content(content: bytes) -> bool:
            return verify_texture(content, key, encoding)

        def create_content() -> bytes:
            with suppress(MeshpackError):
                content = read_file(Path(os.fsdecode(read_file(pointer_file_path))))
                if verify_content(content):
                    return content
            return encode_texture(use, data, encoding)

        with ExitStack() as stack:
            with suppress(OSError):  # Without a cache directory, separate jobs encode the image again.
                stack.enter_context(FileLock(pointer_file_path.with_suffix(".lock"), preserve_lock_file=True))
            name = self._store_file(use.image, key.hex(), encoding.extension, verify_content, create_content)
            with suppress(OSError):
                pointer_file_path.write_bytes(os.fsencode((self.directory / name).absolute()))
        return name

    def _store_file(
        self,
        image: Image,
        digest: str,
        extension: str,
        verify_content: Callable[[bytes], bool],
        create_content: Callable[[], bytes],
    ) -> str:
        write_directory = self.staging_directory or self.directory
        with self._lock_staged_file(digest):
            names = []
            for directory in dict.fromkeys((write_directory, self.directory)):
                path = get_content_path(directory, image, digest, extension, verify_content)
                if os.path.lexists(path):
                    return path.name
                names.append(path.name)
            name = max(names, key=len)  # The longer name, if a different file has the shorter one.
            write_files({write_directory / name: [create_content()]})
        return name

    @contextmanager
    def _lock_staged_file(self, digest: str) -> Iterator[None]:
        with ExitStack() as stack:
            if self.staging_directory:
                lock_path = self.staging_directory / f"{digest[:8]}.lock"
                with translate_os_errors(lock_path, "write", WRITE_REMEDY):
                    stack.enter_context(FileLock(lock_path, preserve_lock_file=True))
            yield
