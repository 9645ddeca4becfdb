"""A bundle's settings and files, as the loader reads them after conversion."""

from dataclasses import dataclass
from datetime import UTC, datetime

import pytest

from client.errors import InputError
from datasets.codabench import bundle_files
from datasets.label_leaks import find_label_leaks
from datasets.loader import open_directory
from datasets.phases import split_spec
from datasets.public_files import list_files
from datasets.spec import ChallengeSpec
from scoring.programs.running import run_program
from scoring.programs.sandbox import Sandbox
from tests.support.codabench import (
    ANSWERS,
    COMPETITION,
    build_bundle_files,
    build_zip,
    load_competition,
    write_bundle,
)
from tests.support.programs import needs_sandbox


@dataclass
class ImportedBundle:
    spec: ChallengeSpec
    phases: list
    pages: dict
    files: dict
    notes: str


def import_path(path):
    with open_directory(path) as directory:
        root, spec = directory.root, directory.spec
        files = {name: (root / name).read_bytes() for name in list_files(root)}
        notes = "\n".join(directory.import_notes)
        return ImportedBundle(spec, split_spec(spec), directory.pages, files, notes)


@pytest.fixture
def competition():
    return load_competition()


@pytest.fixture
def import_bundle(tmp_path, competition):
    """Import `competition` as the test has changed it."""
    return lambda files=(): import_path(write_bundle(tmp_path / "bundle", competition, files))


def test_settings_pages_and_files_are_carried_over(import_bundle):
    imported = import_bundle()
    spec, (first, final) = imported.spec, imported.phases
    assert (spec.slug, spec.title, spec.summary) == (
        "cafe-animals",
        "Café Animals!",
        "Name the animals.",
    )
    assert (spec.access.draft, spec.access.join, spec.logo) == (True, "open", "logo.png")
    assert imported.pages == {
        "overview": "# Welcome\n\nUse `a < b`.\n",
        "data": "Four animals.\n",
        "rules": "# Terms\n\nBe **fair**.\n",
    }
    assert [(p.schedule.opens, p.schedule.closes) for p in (first, final)] == [
        (datetime(2020, 1, 2, tzinfo=UTC), datetime(2090, 6, 1, tzinfo=UTC)),
        (datetime(2090, 6, 2, 12, 30, tzinfo=UTC), None),
    ]
    quotas = [(p.rules.entries_per_day, p.rules.total_entries) for p in (first, final)]
    assert quotas == [(5, 100), (2, 3)]
    assert [(d.name, d.scored_splits, d.show_log, d.time_limit) for d in spec.datasets] == [
        ("development", ("valid",), True, None),
        ("final", ("valid",), None, 60),
    ]
    metrics = [(m.name, m.title, m.higher_is_better) for m in spec.datasets[0].declared_metrics]
    assert metrics == [("Accuracy", "Share correct", True), ("errors", "Errors", False)]
    assert [name for name in imported.files if name.startswith("public/")] == [
        "public/development/public_data/questions.txt",
        "public/development/starting_kit/README.md",
    ]
    assert imported.files["secret/final/valid/truth.txt"] == b"elk dog ant bee"
    # The solution lists both tasks, but predictions fit one reference.
    assert [d.sample_entry for d in spec.datasets] == ["secret/development/sample", None]
    assert "Not imported: the Docker image 'example/image:1'" in imported.notes
    assert "Every phase shows its scores at once" in imported.notes


@pytest.mark.parametrize("prefix", ["", "bundle/"])
def test_zip_gives_the_same_directory(tmp_path, prefix):
    files = {prefix + name: content for name, content in build_bundle_files().items()}
    (tmp_path / "bundle.zip").write_bytes(build_zip(files))
    root = write_bundle(tmp_path / "directory")
    original = list_files(root)
    assert import_path(tmp_path / "bundle.zip") == import_path(root)
    assert list_files(root) == original


@pytest.mark.parametrize(
    ("written", "expected", "is_noted"),
    [
        ("3-4-2021", "2021-03-04T00:00Z", False),
        ("25/12/2021", "2021-12-25T00:00Z", False),
        ("2021-03-04", "2021-03-04T00:00Z", False),
        ("2021-03-04 14:30", "2021-03-04T14:30Z", False),
        ("March 4, 2021 2pm", "2021-03-04T14:00Z", False),
        ("'2021-03-04T14:30:00Z'", "2021-03-04T14:30Z", False),
        ("2021-03-04 14:30:00", "2021-03-04T14:30Z", True),  # Codabench drops the time
        ("'2021-03-04 23:59 -12:00'", "2021-03-05T11:59Z", True),  # and the offset
    ],
)
def test_date_forms(import_bundle, written, expected, is_noted):
    imported = import_bundle({"competition.yaml": COMPETITION.replace("1-2-2020", written)})
    assert imported.phases[0].schedule.opens == datetime.fromisoformat(expected)
    assert ("Codabench reads it as" in imported.notes) == is_noted
    assert ("month first, as on Codabench: 4 March 2021" in imported.notes) == (
        written == "3-4-2021"
    )


@pytest.mark.parametrize("is_enabled", [True, False])
def test_forum_setting_is_carried_over(import_bundle, competition, is_enabled):
    competition["forum_enabled"] = is_enabled
    assert import_bundle().spec.access.forum is is_enabled


def test_defaults_and_unlimited_quotas(import_bundle, competition):
    del competition["registration_auto_approve"]
    competition["phases"][0] |= {"max_submissions": None, "max_submissions_per_day": 0}
    competition["phases"][1] |= {"max_submissions_per_day": 0}
    imported = import_bundle()
    assert imported.spec.access.join == "approval"
    quotas = [(p.rules.entries_per_day, p.rules.total_entries) for p in imported.phases]
    assert quotas == [(1000, None), (3, 3)]


@pytest.mark.parametrize(
    ("rule", "is_hidden", "expected"),
    [
        (None, False, ("picked", 1)),
        ("Add_And_Delete", False, ("picked", 1)),
        ("Add_And_Delete_Multiple", False, ("picked", 1000)),
        ("Force_Last", False, ("last", 1)),
        ("Force_Latest_Multiple", False, ("last", 1000)),
        ("Force_Best", False, ("picked", 1)),
        ("Force_Best", True, ("last", 1000)),
    ],
)
def test_submission_rules(import_bundle, competition, rule, is_hidden, expected):
    competition["leaderboards"][0] |= {"submission_rule": rule, "hidden": is_hidden}
    assert {(p.rules.counted, p.rules.last_entries) for p in import_bundle().phases} == {expected}


@pytest.mark.parametrize("hidden_part", ["leaderboard", "primary column"])
def test_hidden_scores_become_the_test_split(import_bundle, competition, hidden_part):
    leaderboard = competition["leaderboards"][0]
    (leaderboard if hidden_part == "leaderboard" else leaderboard["columns"][0])["hidden"] = True
    datasets = import_bundle().spec.datasets
    assert [(d.scored_splits, d.show_log) for d in datasets] == [(("test",), None)] * 2


def test_one_phase_can_hide_its_scores(import_bundle, competition):
    competition["phases"][1] |= {"hide_scores": True, "hide_output": False}
    competition["leaderboards"][0]["submission_rule"] = "Force_Best"
    imported = import_bundle()
    datasets = [(d.scored_splits, d.show_log) for d in imported.spec.datasets]
    assert datasets == [(("valid",), True), (("test",), None)]
    rules = [(phase.rules.counted, phase.rules.last_entries) for phase in imported.phases]
    assert rules == [("picked", 1), ("last", 1000)]
    assert "Every phase shows its scores" not in imported.notes


@pytest.mark.parametrize("key", ["hidden", "hide_score_output"])
def test_log_is_hidden_if_it_could_print_a_hidden_score(import_bundle, competition, key):
    column = competition["leaderboards"][0]["columns"][1]
    (column if key == "hidden" else competition["phases"][0])[key] = True
    dataset = import_bundle().spec.datasets[0]
    assert (dataset.scored_splits, dataset.show_log) == (("valid",), None)


def test_bundle_with_a_public_reference_is_imported_with_a_leak(tmp_path):
    root = write_bundle(tmp_path, files={"kit/labels.txt": "cat dog owl eel"})
    with open_directory(root) as directory:
        [leak] = find_label_leaks(directory)
    assert "starting_kit/labels.txt holds a file of the validation reference" in leak


def test_primary_column_ranks_and_hidden_columns_are_dropped(import_bundle, competition):
    leaderboard = competition["leaderboards"][0] | {"primary_index": 1}
    leaderboard["columns"] += [
        {"key": "first", "index": 2, "hidden": True},
        {"key": "rank", "index": 3, "computation": "avg_rank", "computation_indexes": "0,1"},
    ]
    competition["leaderboards"].insert(0, leaderboard)
    imported = import_bundle()
    assert imported.spec.datasets[0].metrics == ["errors", "Accuracy"]
    for expected in ("hidden column 'first'", "column 'rank'", "leaderboards after the first"):
        assert expected in imported.notes


@needs_sandbox
def test_computed_columns_are_added_to_the_scores(tmp_path, competition):
    columns = competition["leaderboards"][0]["columns"]
    columns += [
        {"key": name, "index": index, "computation": name, "computation_indexes": [0, 1]}
        for index, name in enumerate(["sum", "avg", "min", "max"], 2)
    ]
    columns += [{"key": "both", "index": 6, "computation": "sum", "computation_indexes": "2,5"}]
    with open_directory(write_bundle(tmp_path, competition)) as directory:
        inputs = (directory.root / "secret/development" / n for n in ("program", "valid", "sample"))
        result = run_program(Sandbox(), *inputs, directory.spec.datasets[0].metrics)
    expected = {"sum": 1.75, "avg": 0.875, "min": 0.75, "max": 1, "both": 2.75}
    assert result.scores == {"Accuracy": 0.75, "errors": 1, **expected}


def test_migration_makes_the_next_phase_a_test_split(import_bundle, competition):
    competition["phases"][1]["auto_migrate_to_this_phase"] = True
    imported = import_bundle()
    [phase] = imported.phases
    assert phase.datasets[0].scored_splits == ("valid", "test")
    assert phase.schedule.closes == datetime(2090, 6, 1, tzinfo=UTC)
    assert imported.files["secret/development/test/truth.txt"] == b"elk dog ant bee"
    assert "became the test split" in imported.notes


def test_migration_to_a_phase_with_new_data_is_not_carried_over(import_bundle, competition):
    competition["phases"][1] |= {"auto_migrate_to_this_phase": True, "public_data": "kit"}
    imported = import_bundle()
    assert len(imported.phases) == 2
    assert "Not imported: migration to the phase 'Final'" in imported.notes


def test_phases_with_one_task_share_its_dataset(import_bundle, competition):
    competition["phases"][1] = {"index": 1, "name": "After", "start": "2091-01-01", "tasks": [0]}
    assert [phase.datasets for phase in import_bundle().spec.phases] == [["development"]] * 2


def test_several_tasks_are_averaged(import_bundle, competition):
    competition["phases"] = [competition["phases"][0] | {"tasks": [0, 1]}]
    [phase] = import_bundle().phases
    assert ([d.name for d in phase.datasets], phase.rules.overall) == (["practice", "exam"], "mean")


@pytest.mark.parametrize("is_shared", [False, True])
def test_input_data_and_program_are_public_only_on_request(import_bundle, competition, is_shared):
    competition |= {"make_programs_available": is_shared, "make_input_data_available": is_shared}
    competition["tasks"][0]["input_data"] = "inputs"
    imported = import_bundle({"inputs/x.txt": "1"})
    for name in ("input_data/x.txt", "scoring_program/score.py"):
        assert (f"public/development/{name}" in imported.files) == is_shared
    assert ("Not imported: input_data" in imported.notes) != is_shared


def test_html_in_markdown_is_converted(import_bundle, competition):
    competition |= {"contact_email": "host@example.org", "reward": "$100", "image": "logo.svg"}
    competition["pages"] += [{"title": title, "file": "data.md"} for title in ("../A/B", "DATA")]
    text = "<center><b>Hi</b></center>\n\n$a_1 * b_2 * c$ ![plot](https://example.org/a.png)\n"
    imported = import_bundle({"welcome.md": text, "logo.svg": "<svg/>"})
    assert imported.pages["overview"].split("\n\n") == [
        "**Hi**",
        "$a_1 * b_2 * c$ ![plot](https://example.org/a.png)",
        "Contact: host@example.org\n",
    ]
    assert set(imported.pages) == {"overview", "data", "rules", "A/B", "data 2"}
    assert (imported.spec.logo, imported.spec.prizes[0].award) == (None, "$100")
    for expected in ("Not imported: the logo", "images that the page 'overview' loads"):
        assert expected in imported.notes


def test_non_latin_and_long_titles_get_distinct_slugs(import_bundle, competition):
    slugs = set()
    for competition["title"] in (
        "動物",
        "植物",
        "動物 2027",
        "植物 2027",
        "a" * 50 + " 1",
        "a" * 50 + " 2",
    ):
        slugs.add(import_bundle().spec.slug)
    assert len(slugs) == 6


def add_ingestion_program(competition, **settings):
    competition["solutions"] = []
    for task in competition["tasks"]:
        task |= {"ingestion_program": "scoring", **settings}


@pytest.mark.parametrize(
    "files",
    [
        {"kit/sample_result_submission/answers.txt": ANSWERS},
        {"kit/result-submission.zip": build_zip({"answers.txt": ANSWERS})},
    ],
    ids=["directory", "zip"],
)
def test_ingestion_program_with_a_result_sample_is_imported(import_bundle, competition, files):
    add_ingestion_program(competition)
    imported = import_bundle(files)
    assert imported.files["secret/development/sample/answers.txt"] == ANSWERS.encode()
    assert "Not imported: the ingestion program" in imported.notes


@pytest.mark.parametrize("cause", ["no example", "during scoring", "is code"])
def test_code_submission_bundle_is_rejected_unless_it_says_otherwise(
    import_bundle, competition, cause
):
    files = {"kit/sample_code_submission.zip": build_zip({"model.py": ""})}
    if cause == "is code":
        files["solution/model.py"] = ""
    else:
        add_ingestion_program(competition, ingestion_only_during_scoring=cause != "no example")
    with pytest.raises(InputError, match=f"needs code submissions.*{cause}"):
        import_bundle(files)
    for phase in competition["phases"]:
        phase["accepts_only_result_submissions"] = True
    assert len(import_bundle(files).phases) == 2


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("version: 2", "", "version: 2"),
        ("version: 2", ALIAS_BOMB, "over 100,000 values"),
        ("title: Café Animals!", "title: a: b", "line 2: This is not valid YAML"),
        ("title: Café Animals!", "", "title: This setting is missing"),
        ("1-2-2020", "March 2020", "phases, item 1, start: .*Write a full date"),
        ("1-2-2020", "1-2-2020 23:59 AOE", "Write a full date"),
        ("1-2-2020", "2020", "Write a full date"),
        ("1-2-2020", "2020-02-30", "not valid YAML"),
        ("    end: 2090-06-01\n", "", "only the last phase may have none"),
        ("end: 2090-06-01", "end: 2090-07-01", "before the end of"),
        ("tasks: [1]", "tasks: [7]", "No task has the index 7"),
        ("name: Exam,", "key: abc,", "on Codabench's server"),
        ("final.zip", "0f8fad5b-d9cb-469f-a165-70867728950e", "on Codabench's server"),
        ("final.zip", "missing.zip", "'missing.zip' is not in the bundle"),
        ("final.zip", "../outside", "inside the bundle"),
        ("terms.html", "/outside", "inside the bundle"),
        ("public_data: public.zip", "public_data: .", "inside the bundle"),
        ("scoring.zip", "final.zip", "final.zip: The scoring program has no metadata.yaml"),
        ("sorting: asc", "computation: sum", "computation_indexes of the column 'errors'"),
        ("key: errors", "key: track", "competition.yaml: 'track' names another column"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_bundle_names_the_cause(import_bundle, old, new, expected):
    with pytest.raises(InputError, match=expected):
        import_bundle({"competition.yaml": COMPETITION.replace(old, new)})


@pytest.mark.parametrize("name", ["kit/link", "welcome.md", "competition.yaml"])
def test_links_are_rejected(tmp_path, name):
    (outside := tmp_path / "outside").write_text(COMPETITION)
    root = write_bundle(tmp_path / "bundle")
    (root / name).unlink(missing_ok=True)
    (root / name).symlink_to(outside)
    with pytest.raises(InputError, match=f"{name}: This is a link"):
        import_path(root)


def test_nested_zip_cannot_write_outside(import_bundle):
    with pytest.raises(InputError, match="reaches outside the zip"):
        import_bundle({"public.zip": build_zip({"../escaped": ""})})


def test_copies_share_one_limit(import_bundle, monkeypatch):
    monkeypatch.setattr(bundle_files, "MAX_FILES", 5)
    with pytest.raises(InputError, match="together need over 10 files"):
        import_bundle()


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("web/page.html", '<img alt="Map" src="img/a%20map.png">'),
        ("web/page.html", '<img alt="Map" src="img/a map.png">'),
        ("web/page.md", "![Map](<img/a map.png>)"),
        ("web/page.md", "![Map](../art/logo.png)"),
        ("web/page.md", "![Map](art/logo.png)"),
    ],
)
def test_images_in_the_bundle_are_imported(import_bundle, competition, file, text):
    competition["pages"] = [{"title": "Overview", "file": file}]
    image = build_bundle_files()["art/logo.png"]
    imported = import_bundle({file: text, "web/img/a map.png": image})
    path = imported.pages["overview"].strip().removeprefix("![Map](").removesuffix(")")
    assert imported.files[f"pages/{path}"] == image
    assert "the images that" not in imported.notes


@pytest.mark.parametrize("url", ["../outside.png", "dev/truth.txt", "dev", "missing.png"])
def test_other_image_paths_are_reported_and_not_copied(import_bundle, tmp_path, url):
    (tmp_path / "outside.png").write_bytes(build_bundle_files()["art/logo.png"])
    imported = import_bundle({"welcome.md": f"![Map]({url})"})
    assert [name for name in imported.files if "images/" in name] == ["pages/images/logo.png"]
    assert "the images that the page 'overview'" in imported.notes
