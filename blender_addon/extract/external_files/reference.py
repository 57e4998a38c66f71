"""A reference to an external file, and the expansion of directories and numbered sequences to files."""

import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_FRAME_NAME = re.compile(r"(?P<prefix>.*?)(?P<frame>\d+)(?P<suffix>\D*)", re.ASCII | re.DOTALL)


@dataclass(frozen=True)
class FileReference:
    path: Path
    is_required: bool = True
    """Whether a missing file is reported. An optional file changes the result when it is created."""


def list_directory(directory: Path, is_required: bool, pattern: str = "**") -> Iterator[FileReference]:
    """Yield `directory`, whose listing changes when an entry is added, and its entries matching `pattern`."""
    yield FileReference(directory, is_required)
    for name in sorted(glob.glob(pattern, root_dir=directory, recursive=True)):  # noqa: PTH207
        yield FileReference(directory / name, is_required=False)


def get_frame_path(path: Path, frame: int) -> Path:
    """Replace the last number in the stem of `path` with `frame`, keeping the zero padding."""
    match = _FRAME_NAME.fullmatch(path.stem)
    if not match:
        return path
    return path.with_stem(f"{match['prefix']}{frame:0{len(match['frame'])}}{match['suffix']}")


def list_sequence(path: Path) -> Iterator[FileReference]:
    """Yield the existing frames of the sequence that contains `path`, and the successor of every frame."""
    template = _FRAME_NAME.fullmatch(path.stem)
    frames = set[int]()
    if template:
        pattern = f"{glob.escape(template['prefix'])}*{glob.escape(template['suffix'] + path.suffix)}"
        for name in glob.glob(pattern, root_dir=path.parent):  # noqa: PTH207
            match = _FRAME_NAME.fullmatch(Path(name).stem)
            if match and get_frame_path(path, int(match["frame"])).name == name:
                frames.add(int(match["frame"]))
    if not frames:
        yield FileReference(path)
    for frame in sorted(frames | {frame + 1 for frame in frames}):
        yield FileReference(get_frame_path(path, frame), is_required=False)
