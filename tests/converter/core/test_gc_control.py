import gc

import pytest

from meshpack.core.gc_control import pause_gc


def test_outermost_block_reenables_collection_after_an_exception():
    with pytest.raises(KeyError), pause_gc():
        with pause_gc():
            pass
        assert not gc.isenabled()
        raise KeyError
    assert gc.isenabled()
