import shutil

import numpy as np
import pytest

from client.errors import InputError
from datasets.loader import open_directory


def get_problems(path):
    with pytest.raises(InputError) as caught, open_directory(path):
        pass
    return {problem.file: problem.message for problem in caught.value.problems}


def test_written_directory_is_loaded(toy_directory, toy_spec):
    with open_directory(toy_directory) as directory:
        assert (directory.spec, directory.pages) == (toy_spec, {"overview": "Hello"})
        assert list(directory.track_datasets) == [("a", "toy"), ("b", "toy")]
        for dataset in directory.track_datasets.values():
            assert dataset.row_counts == {"train": 100, "valid": 100, "test": 400}
            examples = np.loadtxt(dataset.public_directory / "toy_test.data")
            assert np.array_equal(np.loadtxt(dataset.order_paths["test"]), examples)
            assert np.array_equal(np.loadtxt(dataset.label_paths["test"]) == 1, examples <= 150)


def test_all_problems_are_reported_together(toy_directory):
    (toy_directory / "public/a/TOY/toy_test.data").write_text("1\n2\n")
    (toy_directory / "secret/a/toy_valid.labels").write_text("1\n" * 100)
    (toy_directory / "secret/a/toy_test.labels").write_text("1\n-1\n")
    (toy_directory / "secret/a/toy_test.order").write_text("1\n" * 400)
    (toy_directory / "public/a/TOY/toy_train.labels").unlink()
    shutil.rmtree(toy_directory / "public/b")
    expected = {
        "public/a/TOY/toy_test.data": "Found 2 rows",
        "secret/a/toy_valid.labels": "one class only",
        "secret/a/toy_test.labels": "has 400",
        "secret/a/toy_test.order": "repeated",
        "public/a/TOY/toy_train.labels": "missing",
        "public/b/TOY": "missing",
    }
    found = get_problems(toy_directory)
    assert found.keys() == expected.keys()
    assert all(text in found[file] for file, text in expected.items())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("toy_valid.labels", "Move it to secret/a/"),
        ("old/TOY_TEST.LABELS.txt", "Move it to secret/a/"),
        ("notes.txt", "a copy of secret/a/toy_test.labels"),
    ],
)
def test_public_copy_of_secret_labels_is_rejected(toy_directory, name, text):
    (toy_directory / "public/a/TOY/old").mkdir()
    shutil.copy(toy_directory / "secret/a/toy_test.labels", toy_directory / "public/a/TOY" / name)
    assert text in get_problems(toy_directory)[f"public/a/TOY/{name}"]


def test_label_mismatch_between_tracks_is_rejected(toy_directory):
    path = toy_directory / "secret/b/toy_test.labels"
    path.write_text(path.read_text().replace("-1", "1", 1))
    assert "disagree" in get_problems(toy_directory)["secret/b/toy_test.labels"]


def test_original_files_load_after_moving_validation_labels(shared, tmp_path):
    public = tmp_path / "public/main/ADA"
    public.mkdir(parents=True)
    for path in (shared / "cases/original/ADA").iterdir():
        shutil.copyfile(path, public / path.name)
    (tmp_path / "secret/main").mkdir(parents=True)
    for suffix, directory in [("data", public), ("labels", tmp_path / "secret/main")]:
        lines = (public / f"ada_train.{suffix}").read_text().splitlines(keepends=True)
        (directory / f"ada_test.{suffix}").write_text("".join(lines * 10 + lines[:1]))
    settings = 'slug = "a"\ntitle = "A"\n[[datasets]]\nname = "ada"\nmetrics = ["ber"]\n'
    (tmp_path / "challenge.toml").write_text(settings)

    assert "secret/main/" in get_problems(tmp_path)["public/main/ADA/ada_valid.labels"]
    (public / "ada_valid.labels").rename(tmp_path / "secret/main/ada_valid.labels")
    with open_directory(tmp_path) as directory:
        assert directory.track_datasets["main", "ada"].row_counts == {
            "train": 4147,
            "valid": 415,
            "test": 41471,
        }
