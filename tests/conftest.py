import pytest
from hypothesis import HealthCheck, settings

from tests.support.extension import write_extension_zip

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _isolate_cache_directory(tmp_path_factory):
    """Redirect the asset build cache away from the user's cache directory."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def extension_zip(pytestconfig, tmp_path_factory):
    return write_extension_zip(pytestconfig, tmp_path_factory.mktemp("zip"))
