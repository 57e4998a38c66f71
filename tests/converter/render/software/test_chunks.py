import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from meshpack.render.software.chunks import iter_run_chunks


@given(st.lists(st.integers(0, 12)), st.integers(1, 9))
def test_chunks_are_bounded_and_contain_every_element_in_order(run_lengths, chunk_size):
    chunks = list(iter_run_chunks(np.array(run_lengths, np.intp), chunk_size))
    assert all(0 < len(run_indices) <= chunk_size for run_indices, _ in chunks)
    elements = [
        element for run_indices, offsets in chunks for element in zip(run_indices, offsets, strict=True)
    ]
    assert elements == [
        (run_index, offset) for run_index, length in enumerate(run_lengths) for offset in range(length)
    ]
