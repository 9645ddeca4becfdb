import zipfile

import pytest

from client import chunked_uploads


@pytest.mark.parametrize("settings_file", ["challenge.toml", "competition.yaml"])
def test_directory_is_zipped_without_hidden_files(tmp_path, monkeypatch, settings_file):
    def list_members(api, path):
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()

    for name in (settings_file, ".env"):
        (tmp_path / name).touch()
    monkeypatch.setattr(chunked_uploads, "upload_file", list_members)
    assert chunked_uploads.upload_directory(None, tmp_path) == [settings_file]
