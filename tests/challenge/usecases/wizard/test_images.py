"""Zips of images in class directories."""

import zipfile

import numpy as np
import polars as pl
import pytest

from challenge.models import Challenge
from tests.support.wizard import Wizard, make_uploads, make_zip, read_written_tables

EXTENSIONS = {"cat": "JPEG", "dog": "jpg", "owl": "jpg"}


def make_images(directory="", start=0, count=40):
    """The content of each file names its class, so that a published one can be traced."""
    return {
        f"{directory}{name}/{name}_{number}.{extension}": f"{name} {number}"
        for name, extension in EXTENSIONS.items()
        for number in range(start, start + count)
    }


@pytest.fixture
def create(creator, tmp_path):
    """Return every published image's row, with its `content`, and the members of the zip."""

    def create(files):
        Wizard(creator, *make_uploads(files)).create()
        tables = read_written_tables(tmp_path / "written")
        held_out = tables["test"].join(tables["solution"], "id", maintain_order="left")
        rows = pl.concat([tables["train"], held_out], how="diagonal")
        [path] = (tmp_path / "written").rglob("images.zip")
        with zipfile.ZipFile(path) as archive:
            contents = [archive.read(name).decode() for name in rows["file"]]
            return rows.with_columns(content=pl.Series(contents)), archive.infolist()

    return create


def test_images_are_renamed_shuffled_and_keep_their_labels(create):
    copies = {f"pets/cat/copy{number}.jpg": "cat 0" for number in range(5)}
    rows, members = create(
        {"pets.zip": make_zip(make_images("pets/") | copies | {"pets/labels.csv": "a,b\n1,2"})}
    )
    assert rows["label"].to_list() == [content.split()[0] for content in rows["content"]]
    assert [member.filename for member in members] == [f"images/{n}.jpg" for n in range(1, 126)]
    assert len({(member.date_time, member.external_attr, member.extra) for member in members}) == 1
    assert rows.filter(content="cat 0")["Usage"].n_unique() == 1
    held_out = rows.drop_nulls("Usage")
    assert held_out["label"].rle().len() > len(held_out) / 2
    assert held_out["Usage"].rle().len() > len(held_out) / 4
    [dataset] = Challenge.objects.get().spec.datasets
    assert (dataset.name, dataset.task, dataset.group_column) == ("pets", "multiclass", None)


@pytest.mark.parametrize(
    "files",
    [
        {
            "pets.zip": make_zip(
                make_images("seg_train/seg_train/") | make_images("Test/", start=40)
            )
        },
        {"train.zip": make_zip(make_images()), "test.zip": make_zip(make_images(start=40))},
    ],
    ids=["directories", "zips"],
)
def test_own_training_images_stay_in_training(create, files):
    rows, _ = create(files)
    numbers = np.array([int(content.split()[1]) for content in rows["content"]])
    assert rows["Usage"].is_null().to_list() == (numbers < 40).tolist()
    assert rows["label"].to_list() == [content.split()[0] for content in rows["content"]]


def test_images_beside_a_solution_are_served_as_they_are(creator, tmp_path):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(
        {
            "image": [f"{n}.png" for n in rng.permutation(90)],
            "kind": rng.choice(list(EXTENSIONS), 90),
        }
    )
    images = make_zip(dict.fromkeys(rows["image"], "pixels"))
    files = {"scans.zip": images, "train_labels.csv": rows[:30], "solution.csv": rows[30:]}
    Wizard(creator, *make_uploads(files)).create()
    tables = read_written_tables(tmp_path / "written")
    assert next((tmp_path / "written").rglob("scans.zip")).read_bytes() == images
    assert tables["test"].equals(rows[30:].select("image"))
