import pytest

from client.zips import build_zip
from datasets.derived_datasets import write_derived_dataset
from datasets.loader import open_directory
from datasets.spec import serialize_spec
from tests.support.program_challenges import PROGRAM_SETTINGS, write_files, write_program_challenge


def derive_program_dataset(tmp_path, reference_path, template_files):
    """The new phase's ground truth is a zip with the one file `reference_path`."""
    root = write_program_challenge(tmp_path / "first", files=template_files)
    write_files(tmp_path, {"truth.zip": build_zip([(reference_path, b"q\nr\n")])})
    target, uploads = tmp_path / "second", [tmp_path / "truth.zip"]
    with open_directory(root) as first:
        template = first.track_datasets["main", "seeds"]
        dataset = write_derived_dataset(target, "later", root, template, "test", uploads, [])
        spec = first.spec.model_copy(update={"datasets": [dataset]})
    with open_directory(write_files(target, {"challenge.toml": serialize_spec(spec)})) as second:
        return second.track_datasets["main", "later"]


def test_top_directory_of_the_templates_sample_entry_is_kept(tmp_path):
    files = {"public/sample_submission.zip": build_zip([("results/answer.txt", b"a\n")])}
    derived = derive_program_dataset(tmp_path, "truth.txt", files)
    assert derived.get_schema().options["top_directory"] == "results"


@pytest.mark.parametrize(("top", "expected"), [("final", "truth.txt"), ("gold", "gold/truth.txt")])
def test_reference_keeps_only_the_top_directory_that_the_template_has(tmp_path, top, expected):
    settings = PROGRAM_SETTINGS.replace("secret/final", "secret/nested")
    files = {"challenge.toml": settings, "secret/nested/gold/truth.txt": "a\n"}
    derived = derive_program_dataset(tmp_path, f"{top}/truth.txt", files)
    assert f"later_test/{expected}" in derived.label_files
