import stat
import zipfile

import pytest

from client.errors import InputError
from datasets import unpacking
from datasets.loader import open_directory


def get_problems(path):
    with pytest.raises(InputError) as caught, open_directory(path):
        pass
    return {problem.file: problem.message for problem in caught.value.problems}


def write_zip(directory, prefix="", extra=()):
    path = directory.with_suffix(".zip")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as out:
        for file in sorted(directory.rglob("*")):
            out.write(file, prefix + file.relative_to(directory).as_posix())
        for member in extra:
            out.writestr(member, "x")
    return path


@pytest.mark.parametrize("prefix", ["", "my challenge/"])
def test_zip_with_ignored_paths_is_loaded_and_cleaned_up(toy_directory, toy_spec, prefix):
    ignored_paths = ["__MACOSX/x/._challenge.toml", prefix + "public/a/TOY/._toy.param"]
    with open_directory(write_zip(toy_directory, prefix, ignored_paths)) as directory:
        assert directory.spec == toy_spec
        assert not list(directory.root.rglob("._*"))
    assert not directory.root.exists()


@pytest.mark.parametrize("link", ["pages/rules.md", "public/a/TOY/more"])
def test_symlink_is_rejected(toy_directory, link):
    (toy_directory / link).symlink_to(toy_directory / "secret")
    assert "link" in get_problems(toy_directory)[link]


@pytest.mark.parametrize("name", ["../out.txt", "a\\..\\..\\out.txt", "{tmp}/out.txt"])
def test_zip_member_path_traversal_is_rejected(toy_directory, tmp_path, name):
    name = name.format(tmp=tmp_path)
    assert "outside" in get_problems(write_zip(toy_directory, extra=[name]))[name]
    assert not (tmp_path / "out.txt").exists()


def test_symlink_in_zip_is_rejected(toy_directory):
    link = zipfile.ZipInfo("pages/rules.md")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert "link" in get_problems(write_zip(toy_directory, extra=[link]))["pages/rules.md"]


def test_truncated_zip_is_rejected(toy_directory):
    path = write_zip(toy_directory)
    path.write_bytes(path.read_bytes()[:-40])
    assert "damaged" in get_problems(path)["toy.zip"]


def test_zip_with_negative_member_offset_is_rejected(toy_directory):
    path = write_zip(toy_directory)
    content = path.read_bytes()
    path.write_bytes(content[:4] + content[44:])
    assert "damaged" in get_problems(path)["toy.zip"]


@pytest.mark.parametrize(
    "limit",
    ["unpacking.MAX_FILES", "directory_reader.MAX_FILE_BYTES", "directory_reader.MAX_TEXT_BYTES"],
)
def test_size_limits_apply_to_directories_and_zips(toy_directory, monkeypatch, limit):
    monkeypatch.setattr(f"datasets.{limit}", 10)
    for path in (toy_directory, write_zip(toy_directory)):
        message = next(iter(get_problems(path).values()))
        assert "at most" in message or "under" in message


def test_large_zip_is_rejected_only_if_it_expands_too_much(toy_directory, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_UNPACKED_BYTES", 10)
    with open_directory(write_zip(toy_directory)) as directory:
        assert directory.is_temporary
    (toy_directory / "public/a/TOY/zeros.bin").write_bytes(bytes(10**6))
    assert "at most" in get_problems(write_zip(toy_directory))["toy.zip"]
