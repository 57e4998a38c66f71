import pickle

from meshpack.core.diagnostics import UsageError


def test_error_keeps_its_type_and_diagnostics_when_pickled():
    error = UsageError("cause", "Remedy", "line 1", "a.obj", code="example")
    unpickled = pickle.loads(pickle.dumps(error))
    assert (type(unpickled), unpickled.faults) == (UsageError, error.faults)
