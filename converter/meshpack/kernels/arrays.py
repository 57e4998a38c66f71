"""Array type aliases. Shapes are given in docstrings."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.uint32]
"""Vertex indices, as in an index buffer."""
Integers = NDArray[np.intp]
"""Counts, offsets and references to table rows."""
Mask = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Vector = tuple[float, ...]
Pixels = NDArray[np.uint8] | NDArray[np.float16]
"""8-bit codes, or the linear values of a high dynamic range image."""
