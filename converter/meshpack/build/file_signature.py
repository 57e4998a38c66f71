"""File metadata that changes whenever the content may have changed."""

import os
import stat
import sys
import time
from dataclasses import dataclass

_SECOND_NS = 10**9


@dataclass(frozen=True, slots=True)
class FileSignature:
    modified_ns: int
    changed_ns: int
    """The metadata change time, which tools that restore `modified_ns` do not restore. 0 if unavailable."""
    size: int
    inode: int

    def is_modified_since(self, time_ns: int) -> bool:
        """Return whether the file may have been written between `time_ns` and now."""
        has_fraction = self.modified_ns % _SECOND_NS or self.changed_ns % _SECOND_NS
        resolution_ns = _SECOND_NS // 50 if has_fraction else 2 * _SECOND_NS
        earliest_ns, now_ns = time_ns - resolution_ns, time.time_ns()
        return earliest_ns <= self.modified_ns <= now_ns or earliest_ns <= self.changed_ns <= now_ns


def get_file_signature(path: str | os.PathLike[str]) -> FileSignature | None:
    """Return None unless `path` is a regular file or a directory."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        return None
    if sys.platform == "win32":  # There `st_ctime` is the creation time.
        changed_ns = _query_change_time(os.fspath(path))
    else:
        changed_ns = status.st_ctime_ns
    return FileSignature(status.st_mtime_ns, changed_ns, status.st_size, status.st_ino)


if sys.platform == "win32":
    import ctypes
    from ctypes.wintypes import DWORD, HANDLE, INT, LPCWSTR, LPVOID

    _FILE_READ_ATTRIBUTES = 0x80
    _FILE_SHARE_ALL = 0x7
    _OPEN_EXISTING = 3
    _FILE_FLAG_BACKUP_SEMANTICS = 0x2000000
    """Required to open a directory."""
    _FILE_BASIC_INFO_CLASS = 0
    _UNIX_EPOCH_FILETIME = 116_444_736_000_000_000

    _kernel32 = ctypes.WinDLL("kernel32")
    _kernel32.CreateFileW.argtypes = [LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE]
    _kernel32.CreateFileW.restype = HANDLE
    _kernel32.GetFileInformationByHandleEx.argtypes = [HANDLE, INT, LPVOID, DWORD]
    _kernel32.CloseHandle.argtypes = [HANDLE]

    class _FileBasicInfo(ctypes.Structure):
        _fields_ = (
            *(
                (name, ctypes.c_int64)
                for name in ("CreationTime", "LastAccessTime", "LastWriteTime", "ChangeTime")
            ),
            ("FileAttributes", DWORD),
        )

    def _query_change_time(path: str) -> int:
        """Return FILE_BASIC_INFO.ChangeTime in nanoseconds since the Unix epoch, or 0 if unavailable."""
        handle = _kernel32.CreateFileW(
            path,
            _FILE_READ_ATTRIBUTES,
            _FILE_SHARE_ALL,
            None,
            _OPEN_EXISTING,
            _FILE_FLAG_BACKUP_SEMANTICS,
            None,
        )
        if handle == HANDLE(-1).value:
            return 0
        info = _FileBasicInfo()
        _kernel32.GetFileInformationByHandleEx(
            handle, _FILE_BASIC_INFO_CLASS, ctypes.byref(info), ctypes.sizeof(info)
        )
        _kernel32.CloseHandle(handle)
        return max(int(info.ChangeTime) - _UNIX_EPOCH_FILETIME, 0) * 100
