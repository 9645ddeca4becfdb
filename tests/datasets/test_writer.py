import pytest

from client.errors import InputError
from datasets.writer import create_directory


def test_failed_write_leaves_no_files(tmp_path, toy_spec):
    with pytest.raises(KeyboardInterrupt), create_directory(tmp_path / "deep/new", toy_spec):
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_target_must_be_new_or_empty(toy_directory, tmp_path, toy_spec):
    with pytest.raises(InputError, match="new or empty"), create_directory(toy_directory, toy_spec):
        pass
    (tmp_path / "empty").mkdir()
    with create_directory(tmp_path / "empty", toy_spec):
        pass
    assert (tmp_path / "empty/challenge.toml").is_file()
