"""Parallel files, and metadata for each split, through the wizard's pages."""

import json

import pytest

from challenge.models import Challenge
from tests.support.wizard import Wizard, make_uploads

TEXT = "".join(f"The {n}. sentence has some words, and {n * n} more.\n" for n in range(24))


def test_ambiguous_ground_truth_must_be_chosen(creator):
    files = {"test.de": TEXT, "test.en": TEXT, "dev.de": TEXT}
    wizard = Wizard(creator, *make_uploads(files)).advance()
    assert "Which is the test ground truth: test.de or test.en?" in wizard.text
    assert wizard.get_value("role", "test.de") == ["unused"]
    wizard.change("test.en", role="test_truth")
    assert "Which is" not in wizard.text
    assert wizard.get_value("role", "test.de") == ["unused"]


@pytest.mark.full_size
def test_image_keys_of_each_split_are_offered_as_slices(creator):
    def make_annotations(ids):
        images = [{"id": n, "weather": ["rain", "clear"][n % 2], "tags": [n % 2]} for n in ids]
        boxes = [{"image_id": n, "category_id": 1, "bbox": [0, 0, 5, 5]} for n in ids]
        return json.dumps({"images": images, "categories": [{"id": 1}], "annotations": boxes})

    files = {"val.json": make_annotations(range(24)), "test.json": make_annotations(range(30, 60))}
    wizard = Wizard(creator, *make_uploads(files)).open_step("columns")
    assert "weather" in wizard.text
    assert "tags" not in wizard.text
    wizard.change(slices=["weather"]).create()
    assert Challenge.objects.get().spec.datasets[0].slice_columns == ["weather"]


@pytest.mark.full_size
def test_table_of_private_and_ignored_rows_gets_drawn_public_rows(creator):
    rows = (f"{n},Ann met,B-PER O,{'Private' if n < 30 else 'Ignored'}\n" for n in range(34))
    wizard = Wizard(creator, *make_uploads({"gold.csv": "id,tokens,tags,Usage\n" + "".join(rows)}))
    wizard.create()
    rows = Challenge.objects.get().file_sets[0].rows
    assert (rows["valid"], rows["test"]) == (9, 21)
