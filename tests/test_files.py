from pathlib import Path

import pytest

from gnmt_tf.errors import UserError
from gnmt_tf.files import TEMPORARY_PREFIX, check_local_path, is_unused_directory, lock_directory, write_text


@pytest.mark.parametrize("url", ["gs://bucket/run", "s3://bucket", "https://example.org/run", "file://host/run"])
def test_url_is_rejected_and_nothing_is_created(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=f"{url} is a URL"):
        write_text(Path(url), "text")
    with pytest.raises(UserError, match=f"{url} is a URL"), lock_directory(Path(url)):
        pass
    assert not any(tmp_path.iterdir())
    for local_path in "C:/runs", "run-12:30/model", tmp_path / url:
        check_local_path(local_path)


def test_lock_is_exclusive_until_released(tmp_path):
    with lock_directory(tmp_path), pytest.raises(UserError, match="Another process"), lock_directory(tmp_path):
        pass
    with lock_directory(tmp_path):
        assert is_unused_directory(tmp_path)


def test_lock_deletes_only_own_temporary_directories(tmp_path):
    for name in f"{TEMPORARY_PREFIX}x1y2", ".partial-download":
        write_text(tmp_path / name / "file", "text")
    (tmp_path / ".partial-notes").write_text("text")
    with lock_directory(tmp_path):
        assert {path.name for path in tmp_path.iterdir()} == {".lock", ".partial-download", ".partial-notes"}


@pytest.mark.parametrize("name", [".lock", ".partial-download/file"])
def test_directory_with_foreign_hidden_files_is_in_use(tmp_path, name):
    write_text(tmp_path / name, "text")
    assert not is_unused_directory(tmp_path)
