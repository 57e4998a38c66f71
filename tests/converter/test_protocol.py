import io
import pickle
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from meshpack.protocol.pickling import send_message


def serialize_message(message):
    pipe = io.BytesIO()
    send_message(message, pipe)
    return pipe.getvalue()


@given(
    arrays(st.sampled_from(["f4", "f8", "u4", "i4", "?"]), array_shapes(min_side=0, min_dims=0)),
    st.booleans(),
)
def test_array_round_trip_is_bit_exact(values, is_transposed):
    values = values.T if is_transposed else values
    received = pickle.loads(serialize_message(values))
    assert (received.dtype, received.shape, received.tobytes()) == (
        values.dtype,
        values.shape,
        values.tobytes(),
    )
    assert received.flags.writeable and received.flags.aligned


def test_message_contains_no_version_specific_module_names():
    message = (np.eye(2), np.float32(0.1), np.int64(3), Path("木/a.png"))
    data = serialize_message(message)
    assert b"core" not in data and b"pathlib" not in data
    assert repr(pickle.loads(data)) == repr(message)
