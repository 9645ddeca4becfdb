"""What holds for every native task: round trips, file names, splits, metadata and limits."""

import gzip
import lzma
from dataclasses import replace

import pytest

from client.errors import InputError
from datasets.fingerprint import hash_labels, serialize_rules
from datasets.loader import open_directory
from scoring.entries import write_predictions, write_sample, write_targets
from scoring.tasks import TASKS
from tests.support.table_entries import (
    MemorySource,
    get_rejection,
    make_source,
    parse_upload,
    score_upload,
)
from tests.support.task_samples import (
    change_variants,
    load_samples,
    make_examples,
    write_sample_challenge,
)

SAMPLES = load_samples()
EXAMPLES = make_examples(12)


@pytest.fixture(params=SAMPLES)
def sample(request):
    return SAMPLES[request.param]


def load_source(root):
    with open_directory(root) as directory:
        [source] = directory.track_datasets.values()
    return MemorySource(source.spec, source.solution)


def edit_settings(root, old, new):
    path = root / "challenge.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_written_files_are_read_back(sample, tmp_path):
    source = load_source(write_sample_challenge(tmp_path, sample, EXAMPLES))
    schema, targets = source.get_schema(), source.get_targets("test")
    suffix = TASKS[sample.task].get_suffix(schema)
    content = sample.format_entry(change_variants(EXAMPLES, {0, 5}))
    predictions = parse_upload(source, content, sample.entry_name)[1].predictions["churn", "test"]
    written = write_predictions(schema, "test", predictions)
    expected = score_upload(source, content, sample.entry_name)
    assert score_upload(source, written, f"entry.{suffix}") == expected
    assert score_upload(source, write_sample(schema, "test"), f"sample.{suffix}") != expected

    [solution] = tmp_path.glob("secret/solution/*")
    solution.write_bytes(write_targets(schema, "test", targets)[1])
    assert load_source(tmp_path).get_targets("test").equals(targets)


def test_entry_may_have_any_name_and_be_packed(sample, tmp_path):
    source = load_source(write_sample_challenge(tmp_path, sample, EXAMPLES))
    content = sample.format_entry(change_variants(EXAMPLES, {0, 5}))
    expected = score_upload(source, content, sample.entry_name)
    for name in ("a.json", "a.run", "a.trec", "a.conll", "news.de", "a.hyp", "results.test", "a"):
        files = {f"out/{name}": content, "README.md": "Notes", "predict.py": "", "model.pt": ""}
        assert score_upload(source, files) == expected, name
    assert score_upload(source, gzip.compress(content), "input.tag.gz") == expected
    assert score_upload(source, lzma.compress(content), "news.de.xz") == expected


def test_each_split_may_have_its_own_file(sample, tmp_path):
    by_split = {"valid": EXAMPLES[:5], "test": EXAMPLES[5:]}
    source = load_source(write_sample_challenge(tmp_path, sample, by_split))
    valid, test = map(sample.format_entry, by_split.values())
    both = score_upload(source, {"dev.out": valid, "test.out": test})
    assert both["valid"] == both["test"]
    assert score_upload(source, test, "unnamed.out") == {"test": both["test"]}
    assert "dev.out" in get_rejection(source, test, "dev.out")
    if source.get_schema().id_column:
        assert score_upload(source, sample.format_entry(EXAMPLES), "results.test") == both


def test_omitted_examples_are_empty_or_rejected_and_unknown_ones_rejected(sample, tmp_path):
    source = load_source(write_sample_challenge(tmp_path, sample, EXAMPLES))
    task, content = TASKS[sample.task], sample.format_entry(EXAMPLES[1:])
    if task.allows_omitted_ids:
        predictions = parse_upload(source, content, "a.out")[1].predictions["churn", "test"]
        assert (predictions["prediction"].list.len() == 0).to_list() == [True] + [False] * 11
    elif source.get_schema().id_column:
        assert "id is missing: '300'" in get_rejection(source, content, "a.out")
    else:
        expected = f"Found 11 {task.row_nouns[1]}, and expected 12"
        assert expected in get_rejection(source, content, "a.out")
    rejection = get_rejection(source, sample.format_entry([*EXAMPLES, (999, 0)]), "a.out")
    assert "unknown: '999'" in rejection or "Found 13" in rejection


def test_file_past_the_byte_limit_is_rejected(sample, tmp_path, monkeypatch):
    source = load_source(write_sample_challenge(tmp_path, sample, EXAMPLES))
    task = TASKS[sample.task]
    limits = replace(task.get_limits(source.get_schema()), max_bytes=1 << 20)
    monkeypatch.setattr(task, "get_limits", lambda schema: limits)
    assert "at most 1 MB" in get_rejection(source, gzip.compress(b"a\n" * (1 << 20)), "a.gz")


def test_headerless_metadata_gives_splits_and_slices(sample, tmp_path):
    usages = ["Public", "Private", "Ignored"] * 4
    root = write_sample_challenge(tmp_path, sample, EXAMPLES, usages=usages, regions="aabbccddeeff")
    targets = load_source(root).get_targets("test")
    assert targets["row"].to_list() == [1, 4, 7, 10]
    assert targets["slices"].struct.field("region").to_list() == list("acdf")

    (root / "secret/rows.tsv").write_text("300\tPublic\ta\t\n303\tPublic\n")
    with pytest.raises(
        InputError, match="line 2: This row has 2 cells, and `metadata_columns` has 3"
    ):
        load_source(root)


def test_released_targets_of_one_split_do_not_depend_on_the_other(sample, tmp_path):
    def release_validation_targets(name, examples):
        usages, regions = ["Public", "Private"] * 6, "ab" * 6
        root = write_sample_challenge(
            tmp_path / name, sample, examples, usages=usages, regions=regions
        )
        source = load_source(root)
        return write_targets(source.get_schema(), "valid", source.get_targets("valid"))

    released = release_validation_targets("one", EXAMPLES)
    assert release_validation_targets("private", change_variants(EXAMPLES, {1, 3})) == released
    assert release_validation_targets("public", change_variants(EXAMPLES, {2})) != released


def test_metadata_without_a_header_is_reported_with_the_fix():
    with pytest.raises(InputError, match="name its columns in `metadata_columns`"):
        make_source(
            "regression",
            ["mae"],
            "1\n2\n",
            suffix="txt",
            metadata="a\tx\nb\ty\n",
            group_column="doc",
        )


def test_training_file_that_scores_depend_on_is_in_the_fingerprint(tmp_path):
    def compute_hashes():
        with open_directory(tmp_path) as directory:
            return hash_labels(directory), serialize_rules(directory.spec, {})

    write_sample_challenge(tmp_path, SAMPLES["forecast"], EXAMPLES)
    labels, rules = compute_hashes()
    train = tmp_path / "public/train.csv"
    train.write_text(train.read_text().replace(",90,", ",80,"))
    edit_settings(tmp_path, "season_length = 2", "season_length = 1")
    assert not {labels, rules} & set(compute_hashes())


@pytest.mark.parametrize("path", ["secret/solution/truth.csv", "public/../secret/x", "train.csv"])
def test_file_option_must_name_a_public_file(tmp_path, path):
    write_sample_challenge(tmp_path, SAMPLES["forecast"], EXAMPLES)
    edit_settings(tmp_path, "public/train.csv", path)
    with pytest.raises(InputError, match="Write the path of a public file, starting with public/"):
        load_source(tmp_path)


USAGE_TABLES = {
    "text": ("exact_match", "id,reference,Usage\n1,a,{}\n2,b,{}\n"),
    "tagging": ("accuracy", "id,tokens,tags,Usage\n1,a,B-X,{}\n2,b,O,{}\n"),
    "retrieval": ("map", "query,document,Usage\n1,a,{}\n2,b,{}\n"),
    "detection": ("ap", "image_id,category,x,y,w,h,Usage\n1,a,0,0,5,5,{}\n2,a,0,0,5,5,{}\n"),
    "forecast": ("mae", "id,F1,Usage\n1,5,{}\n2,6,{}\n"),
}


@pytest.mark.parametrize("task", USAGE_TABLES)
def test_usage_column_without_split_column_is_not_disregarded(task):
    metric, table = USAGE_TABLES[task]
    source = make_source(task, [metric], table.format("Ignored", "Private"))
    assert source.get_schema().ids["test"].to_list() == ["1", "2"]
    assert source.get_targets("test")["id"].to_list() == ["2"]
    with pytest.raises(InputError, match='Add split_column = "Usage"'):
        make_source(task, [metric], table.format("Public", "Private"))
