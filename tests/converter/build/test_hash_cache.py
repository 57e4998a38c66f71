import os
import time

from meshpack.build import hash_cache
from meshpack.build.hash_cache import FileHashCache
from tests.support.assets import write_file


def test_cached_digest_is_reused_until_an_edit_that_preserves_size_and_mtime(tmp_path, monkeypatch):
    path = write_file(tmp_path / "a.obj", "old")
    time.sleep(0.05)  # A signature is cached only once it is older than the timestamp resolution.
    cache = FileHashCache(tmp_path)
    previous_digest, status = cache.get_digest(str(path)), path.stat()
    cache.save_changes()
    with monkeypatch.context() as patch:
        patch.setattr(hash_cache, "hash_file", None)
        assert FileHashCache(tmp_path).get_digest(str(path)) == previous_digest
    path.write_text("new")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert FileHashCache(tmp_path).get_digest(str(path)) != previous_digest
