import io
import json
import zipfile

import pytest
from django.core.management import call_command

from client.errors import InputError
from client.zips import build_zip
from datasets.evaluation import list_splits, parse_entry
from datasets.fingerprint import hash_labels, serialize_rules
from datasets.label_names import locate_label_file
from datasets.launch_check import check_launch
from datasets.loader import open_directory
from datasets.rules import build_ranking_rules
from datasets.spec import parse_spec, read_spec, serialize_spec
from scoring.programs.results import FailureKind
from tests.support.program_challenges import (
    PROGRAM_SETTINGS,
    evaluate_upload,
    write_files,
    write_program_challenge,
)
from tests.support.programs import needs_sandbox

ACCURACY = "Accuracy (top-1)"
LISTING_PROGRAM = """
    import json, pathlib

    paths = pathlib.Path("/app/input").rglob("*")
    print(json.dumps(sorted(str(p.relative_to("/app/input")) for p in paths if p.is_file())))
    pathlib.Path("/app/output/scores.txt").write_text("Accuracy (top-1): 1\\nerrors: 0")
"""


def parse_upload(root, name, content):
    with open_directory(root) as directory:
        upload = name, io.BytesIO(content)
        return parse_entry(directory.spec, directory.track_datasets, {"seeds": "main"}, upload)


def zip_files(*paths):
    return build_zip((path, b"a\n") for path in paths)


def test_declared_metrics_survive_both_serializations():
    spec = read_spec(PROGRAM_SETTINGS.encode())

    assert spec.datasets[0].metrics == [ACCURACY, "errors"]
    assert read_spec(serialize_spec(spec).encode()) == spec
    assert parse_spec(spec.model_dump(mode="json")) == spec
    assert "declared_metrics" not in serialize_spec(spec)


def test_declared_metrics_rank_and_stay_out_of_the_registry():
    spec = read_spec(PROGRAM_SETTINGS.encode())
    other = read_spec(PROGRAM_SETTINGS.replace('"errors"', '"misses"').encode())

    metrics = build_ranking_rules(spec).metrics["seeds"]["valid"]

    assert [(m.label, m.higher_is_better) for m in metrics] == [
        ("Accuracy", True),
        ("errors", False),
    ]
    assert metrics[0].format_value(0.952381) == "0.9524"
    assert "errors" not in other.datasets[0].get_metrics()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('program = "secret/scoring"\n', "", "program: This setting is missing"),
        ('"secret/scoring"', '"public/scoring"', "Participants could download"),
        ('"secret/scoring"', '"../scoring"', "inside the challenge directory"),
        ('"secret/scoring"', '"secret"', "is inside 'secret'"),
        ('"secret/scoring"', '"./secret/final/"', "separate directory"),
        ('"secret/final"', '"secret/dev/final"', "is inside 'secret/dev'"),
        ('"secret/final"', '"secret/absent"', "secret/absent: This is missing or empty"),
        ('{ name = "errors", higher_is_better = false }', '"errors"', "needs its direction"),
        (", higher_is_better = false", "", "higher_is_better: This setting is missing"),
        ('title = "Accuracy"', 'titel = "Accuracy"', "nearest known one is 'title'"),
        ('"errors"', '"Entrant"', "another column of the results"),
        ('"errors"', '"accuracy_(top_1)"', "only in case or separators"),
        ('"errors"', '"a\\nb"', "one line of text"),
        ('task = "program"', 'task = "program"\nid_column = "id"', "reads the solution itself"),
        ('task = "program"', 'task = "regression"', "This key is for a scoring program"),
        ('task = "program"', 'task = "program"\nsample_entry = "a.zip"', "on its data page"),
        ('task = "program"', 'task = "program"\noptions = { file_name = "../a" }', "file_name"),
    ],
)
def test_invalid_settings_are_rejected(tmp_path, old, new, expected):
    write_program_challenge(tmp_path, settings=PROGRAM_SETTINGS.replace(old, new))

    with pytest.raises(InputError) as error, open_directory(tmp_path):
        pass

    assert expected in str(error.value)


def test_datasets_cannot_rank_by_one_name_in_two_directions():
    section = PROGRAM_SETTINGS[PROGRAM_SETTINGS.index("[[datasets]]") :]
    other = section.replace('"seeds"', '"other"').replace("true", "false")

    with pytest.raises(InputError, match="another spelling or direction"):
        read_spec((PROGRAM_SETTINGS + other).encode())


def test_a_reference_cannot_hold_that_of_another_dataset():
    section = PROGRAM_SETTINGS[PROGRAM_SETTINGS.index("[[datasets]]") :]
    other = section.replace('"seeds"', '"other"').replace("secret/dev", "secret/other")
    read_spec((PROGRAM_SETTINGS + other).encode())

    with pytest.raises(InputError, match="'secret/dev/later' is inside 'secret/dev'"):
        read_spec((PROGRAM_SETTINGS + other.replace("secret/final", "secret/dev/later")).encode())


def test_a_program_without_a_command_is_rejected_at_load(tmp_path):
    write_program_challenge(tmp_path, files={"secret/scoring/metadata.yaml": "description: x"})

    with pytest.raises(InputError, match=r"secret/scoring: .* `command"), open_directory(tmp_path):
        pass


def test_a_link_in_the_program_is_rejected(tmp_path):
    write_program_challenge(tmp_path)
    (tmp_path / "secret/scoring/link").symlink_to(tmp_path / "secret/final/truth.txt")

    with pytest.raises(InputError, match="This is a link"), open_directory(tmp_path):
        pass


def test_stored_names_lead_back_to_the_directory(tmp_path):
    settings = PROGRAM_SETTINGS.replace('"secret/dev"', '"secret/dev/truth.txt"')
    files = {"secret/scoring/lib/a.py": "", "secret/scoring/__pycache__/a.pyc": ""}

    with open_directory(write_program_challenge(tmp_path, settings=settings, files=files)) as found:
        source = found.track_datasets["main", "seeds"]

    assert {name: locate_label_file(source.spec, name) for name in source.label_files} == {
        "seeds_valid.txt": "secret/dev/truth.txt",
        "seeds_test/truth.txt": "secret/final/truth.txt",
        "seeds_program/lib/a.py": "secret/scoring/lib/a.py",
        "seeds_program/metadata.yaml": "secret/scoring/metadata.yaml",
        "seeds_program/score.py": "secret/scoring/score.py",
    }


@pytest.mark.parametrize(
    ("files", "is_changed"),
    [
        ({"secret/scoring/score.py": "pass"}, True),
        ({"secret/scoring/requirements.txt": "jiwer"}, True),
        ({"secret/final/truth.txt": "d"}, True),
        ({"challenge.toml": PROGRAM_SETTINGS.replace("false", "true")}, True),
        ({"challenge.toml": PROGRAM_SETTINGS + "time_limit = 5"}, True),
        ({"challenge.toml": PROGRAM_SETTINGS.replace('title = "Accuracy"', 'title = "A"')}, False),
    ],
)
def test_fingerprint_covers_what_decides_a_score(tmp_path, files, is_changed):
    def hash_challenge():
        with open_directory(tmp_path) as directory:
            return hash_labels(directory), serialize_rules(directory.spec, {})

    write_program_challenge(tmp_path)
    before = hash_challenge()
    write_files(tmp_path, files)

    assert (hash_challenge() != before) == is_changed


def test_any_file_is_a_complete_entry(tmp_path):
    parsed = parse_upload(write_program_challenge(tmp_path), "model.npz", zip_files("x.npy"))

    assert list_splits(parsed) == {"seeds": ["valid", "test"]}
    assert parsed.predictions["seeds", "test"]["path"].to_list() == ["model.npz"]


def build_oversized_zip():
    content = bytearray(zip_files("a"))
    offset = content.index(b"PK\x01\x02") + 24  # of the uncompressed size
    content[offset : offset + 4] = (2**31).to_bytes(4, "little")
    return bytes(content)


def build_damaged_zip():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", "original")
    return content.getvalue().replace(b"original", b"replaced")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (zip_files("../a"), "reaches outside"),
        (zip_files("/tmp/a"), "reaches outside"),
        (zip_files("a\\..\\..\\b"), "reaches outside"),
        (zip_files("a", "a/b"), "holds this path twice"),
        (zip_files("a/b", "a//b"), "holds this path twice"),
        (zip_files("é" * 200), "too long"),
        (zip_files("d" * 200 + "/" + "e" * 200), "too long"),
        (zip_files(".DS_Store"), "only hidden files"),
        (zip_files(*map(str, range(2001))), "more than 2,000 files"),
        (build_oversized_zip(), "exceed the limit of 1024 MB"),
        (build_damaged_zip(), "damaged"),
        (b"not a zip", "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unsafe_zip_is_rejected_at_receipt(tmp_path, content, expected):
    with pytest.raises(InputError, match=expected):
        parse_upload(write_program_challenge(tmp_path), "entry.zip", content)


@needs_sandbox
def test_each_split_is_scored_against_its_own_reference(tmp_path):
    results, runs = evaluate_upload(write_program_challenge(tmp_path), "answer.txt", b"a b x d")

    assert results == {
        "seeds": {"valid": {ACCURACY: 1, "errors": 0}, "test": {ACCURACY: 0.75, "errors": 1}}
    }
    assert runs["seeds", "test"].per_example[ACCURACY].to_list() == [1, 1, 0, 1]


@needs_sandbox
def test_a_failure_on_the_test_split_keeps_validation_scores(tmp_path):
    results, runs = evaluate_upload(write_program_challenge(tmp_path), "answer.txt", b"a x")

    assert results == {"seeds": {"valid": {ACCURACY: 0.5, "errors": 1}, "test": {}}}
    assert runs["seeds", "test"].failure.kind is FailureKind.CRASH
    assert "ValueError" in runs["seeds", "test"].log


@needs_sandbox
@pytest.mark.parametrize(
    ("paths", "sample", "options", "expected"),
    [
        (["a.txt", "b/c.txt.gz", "d.zip"], None, "", ["a.txt", "b/c.txt.gz", "d.zip"]),
        (["top/a.txt", "top/b/c", "__MACOSX/top/._a.txt"], None, "", ["a.txt", "b/c"]),
        (["top/a.txt"], "top/x.txt", "", ["top/a.txt"]),
        (["mine/a.txt"], "top/x.txt", "", ["a.txt"]),
        (["top/a.txt"], None, 'top_directory = "top"', ["top/a.txt"]),
        (["top/a.txt"], None, 'file_name = "answer.txt"', ["answer.txt"]),
    ],
)
def test_the_program_sees_the_entry_and_one_reference(tmp_path, paths, sample, options, expected):
    files = {"secret/final/extra.txt": "x"}
    files |= {"public/sample_submission.zip": zip_files(sample)} if sample else {}
    settings = f"{PROGRAM_SETTINGS}options = {{ {options} }}"
    write_program_challenge(tmp_path, LISTING_PROGRAM, settings, files)

    _, runs = evaluate_upload(tmp_path, "entry.zip", zip_files(*paths), ["valid"])

    [run] = runs.values()
    assert json.loads(run.log) == ["ref/truth.txt", *(f"res/{path}" for path in expected)]


@needs_sandbox
def test_programs_share_an_upload_with_a_table_dataset(tmp_path):
    program = PROGRAM_SETTINGS.partition("[[datasets]]")[2]
    table = 'name = "sizes"\ntask = "regression"\nmetrics = ["mae"]\n'
    table += 'solution = "secret/sizes.csv"\nsplit_column = "Usage"\n'
    sections = [PROGRAM_SETTINGS, program.replace('"seeds"', '"again"'), table]
    files = {"secret/sizes.csv": "id,size,Usage\n1,10,Public\n2,20,Private\n"}
    write_program_challenge(tmp_path, settings="[[datasets]]\n".join(sections), files=files)
    upload = build_zip([("answer.txt", b"a b c x"), ("sizes.csv", b"id,size\n1,11\n2,18\n")])

    results, _ = evaluate_upload(tmp_path, "entry.zip", upload)

    assert results["sizes"] == {"valid": {"mae": 1}, "test": {"mae": 2}}
    assert results["seeds"]["test"] == results["again"]["test"] == {ACCURACY: 0.75, "errors": 1}


@needs_sandbox
def test_time_limit_ends_the_run(tmp_path):
    settings = PROGRAM_SETTINGS + "time_limit = 1"
    write_program_challenge(tmp_path, "import time; time.sleep(30)", settings)

    _, runs = evaluate_upload(tmp_path, "answer.txt", b"a", ["valid"])

    assert runs["seeds", "valid"].failure.kind is FailureKind.TIMEOUT


@needs_sandbox
def test_score_command_prints_scores_and_fails_with_the_log(tmp_path):
    root = write_program_challenge(tmp_path / "seeds")
    entries = write_files(tmp_path, {"good/answer.txt": "a b c d", "short/answer.txt": "a b"})
    options = {"challenge": root, "stdout": io.StringIO(), "stderr": io.StringIO()}

    call_command("score", entries / "good", json=True, **options)
    assert json.loads(options["stdout"].getvalue())["seeds"]["test"] == {ACCURACY: 1, "errors": 0}

    with pytest.raises(InputError, match="seeds, test: The scoring program exited"):
        call_command("score", entries / "short/answer.txt", **options)
    assert "seeds    valid  1.000" in options["stdout"].getvalue()
    assert "ValueError" in options["stderr"].getvalue()


@needs_sandbox
def test_score_command_takes_limits(tmp_path):
    write_program_challenge(tmp_path, "bytearray(100 << 20)")
    arguments = tmp_path / "public/inputs.txt", "--challenge", tmp_path, "--program-memory-mb", "64"

    with pytest.raises(InputError, match="memory limit of 64 MB"):
        call_command("score", *arguments, stdout=io.StringIO(), stderr=io.StringIO())


def check_challenge(root):
    with open_directory(root) as directory:
        return check_launch(directory)


@needs_sandbox
@pytest.mark.parametrize(
    ("key", "path"), [("", "public/sample_submission.zip"), ("sample_entry", "secret/mine.zip")]
)
def test_launch_check_runs_the_sample_entry(tmp_path, key, path):
    settings = PROGRAM_SETTINGS + (key and f'{key} = "{path}"')
    files = {path: build_zip([("answer.txt", b"a a a a")])}

    report = check_challenge(write_program_challenge(tmp_path, settings=settings, files=files))

    [view] = report.views
    assert (report.blockers, view.warnings, view.columns) == ([], [], ["Accuracy", "errors"])
    assert [row.cells for row in view.rows] == [["0.5000", "1.000"], ["0.2500", "3.000"]]
    assert [run.log.strip() for run in view.runs] == ["compared 2 lines", "compared 4 lines"]


@needs_sandbox
def test_a_failing_sample_blocks_the_launch(tmp_path):
    write_program_challenge(tmp_path, files={"public/sample_submission.txt": "a a a a"})

    report = check_challenge(tmp_path)

    assert "fails on the validation split" in report.blockers[0]
    assert "FileNotFoundError" in report.views[0].runs[0].log


def test_launch_check_warns_of_no_sample_and_blocks_a_public_validation_reference(tmp_path):
    write_program_challenge(tmp_path, files={"public/notes.txt": "a\nb\n"})

    report = check_challenge(tmp_path)

    [no_sample], [public_reference] = report.views[0].warnings, report.blockers
    assert "has not been run" in no_sample
    assert "notes.txt holds a file of the validation reference" in public_reference
