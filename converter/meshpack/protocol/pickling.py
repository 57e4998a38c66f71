"""Serialization of the messages.

The two processes may run different versions of Python and NumPy. By default, paths and arrays are pickled
with private, version-specific module names, so `_PortablePickler` reduces them to public constructors.
"""

import pickle
from pathlib import Path, PurePath
from typing import IO, Any

import numpy as np

from . import ReadProgress, ReadRequest, ReadResponse


def send_message(message: ReadRequest | ReadProgress | ReadResponse, pipe: IO[bytes]) -> None:
    _PortablePickler(pipe, protocol=5).dump(message)
    pipe.flush()


class _PortablePickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, np.ndarray):
            buffer = pickle.PickleBuffer(np.ascontiguousarray(value).data)
            return np.ndarray, (value.shape, value.dtype.str, buffer)
        if isinstance(value, np.generic):
            return _create_scalar, (value.dtype.str, value.item())
        if isinstance(value, PurePath):
            return _create_path, (str(value),)
        return NotImplemented


def _create_scalar(dtype: str, value: object) -> object:
    return np.dtype(dtype).type(value)


def _create_path(text: str) -> Path:
    return Path(text)
