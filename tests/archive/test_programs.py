"""`verify` on the archives of challenges with a scoring program or a metric file."""

import html
import io
import json
import re
import shlex
import zipfile
from datetime import timedelta

import pytest
import time_machine
from django.core.management import CommandError, call_command
from django.utils import timezone

from archive import program_checks, rescoring
from archive.format import hash_files
from archive.verification import verify_archive
from challenge.usecases.corrections.rescoring import apply_correction
from challenge.usecases.programs.failures import exclude_runs, rescore_runs
from challenge.usecases.publication.publishing import freeze_due_milestones, publish_results
from datasets import program_evaluation
from scoring.programs.results import Failure, FailureKind, ProgramResult
from scoring.programs.running import run_program
from tests.support.challenges import make_client, refresh_report
from tests.support.program_challenges import (
    ACCURACY_PROGRAM,
    PROGRAM_SETTINGS,
    write_metric_file_challenge,
    write_program_challenge,
)
from tests.support.program_site import (
    ProgramFixture,
    list_failed_run_ids,
    run_until_idle,
    write_scripted_challenge,
)
from tests.support.programs import needs_sandbox

pytestmark = [needs_sandbox, pytest.mark.django_db, pytest.mark.full_size]


def export_directory(site, tmp_path):
    call_command("export_challenge", site.slug, tmp_path / "site.zip", stdout=io.StringIO())
    with zipfile.ZipFile(tmp_path / "site.zip") as archive:
        archive.extractall(tmp_path / "unpacked")
    return tmp_path / "unpacked"


def edit_json(root, name, change):
    """Also updates the manifest's file hashes, as a careful forger would."""
    change(data := json.loads((root / name).read_text()))
    (root / name).write_text(json.dumps(data))
    manifest = json.loads((root / "manifest.json").read_text())
    (root / "manifest.json").write_text(json.dumps(manifest | {"files": hash_files(root)}))


def list_findings(report):
    return [finding for findings in report.findings.values() for finding in findings]


@pytest.fixture
def archive(tmp_path):
    """Published. The first entry is scored, and the second is excluded after a crash."""
    toy = ProgramFixture(write_scripted_challenge(tmp_path / "toy"))
    toy.submit_text(toy.add_participant("al"), "a b c x")
    toy.submit_text(toy.add_participant("bo"), "a b c d test=crash")
    exclude_runs(toy.challenge, list_failed_run_ids(), None)
    publish_results(toy.challenge, None)
    return export_directory(toy, tmp_path)


def test_archive_holds_the_program_its_packages_and_failures(archive):
    [[failure]] = json.loads((archive / "entries.json").read_text())[1]["failures"].values()

    report = verify_archive(archive)

    assert (list_findings(report), report.unchecked, report.notes) == ([], [], [])
    assert (failure["split"], failure["kind"]) == ("test", "crash")
    assert "secret of test" in failure["log"]
    assert "numpy" in report.metadata.manifest.packages["seeds"]
    assert (archive / "challenge/secret/scoring/score.py").is_file()

    edit_json(archive, "manifest.json", lambda data: data["packages"]["seeds"].update(numpy="1.0"))
    [note] = verify_archive(archive).notes
    assert note.startswith("The site scored seeds with numpy 1.0 (here 2.")


def raise_score(entries):
    [results] = entries[0]["results"].values()
    results["seeds"]["test"]["accuracy"] = 1


def claim_failure(entries):
    [results] = entries[0]["results"].values()
    del results["seeds"]["test"]
    entries[0]["failures"] = entries[1]["failures"]


def hide_failure(entries):
    entries[1] |= {"results": entries[0]["results"], "failures": {}}


def test_false_results_are_found(archive):
    original = (archive / "entries.json").read_text()
    for change, expected in [
        (raise_score, "accuracy on seeds test is given as 1.0, and comes out as 0.75"),
        (claim_failure, "said to fail on the test split, and it succeeds here"),
        (hide_failure, "the program fails on seeds test"),
    ]:
        (archive / "entries.json").write_text(original)
        edit_json(archive, "entries.json", change)

        assert expected in list_findings(verify_archive(archive))[0]


def test_a_changed_program_matches_no_fingerprint(archive):
    with (archive / "challenge/secret/scoring/score.py").open("a") as file:
        file.write("\n# changed")
    edit_json(archive, "log.json", len)

    findings = list_findings(verify_archive(archive))

    assert findings == ["The labels are not those of the latest fingerprint."]


def test_without_a_sandbox_nothing_runs_and_the_check_is_incomplete(archive, monkeypatch):
    monkeypatch.setattr(program_checks, "get_unavailable_reason", lambda: "Install bubblewrap.")
    monkeypatch.setattr(rescoring, "run_programs", None)

    with pytest.raises(CommandError, match="incomplete") as error:
        call_command("verify", archive, stdout=(output := io.StringIO()))

    assert error.value.returncode == 3
    assert "Not checked: 4 runs of the organizer's scoring code." in output.getvalue()
    assert "Install bubblewrap." in output.getvalue()
    assert "Every score" not in output.getvalue()

    edit_json(archive, "entries.json", raise_score)
    assert not verify_archive(archive).is_valid  # the frozen ranking has the true score


def test_earlier_versions_of_a_program_are_verified(tmp_path):
    toy = ProgramFixture(write_scripted_challenge(tmp_path / "toy"))
    toy.submit_text(toy.add_participant("al"), "a b c x")
    source = (toy.directory / "secret/scoring/score.py").read_text()
    toy.upload_correction("score.py", source.replace("len(truth) - sum(hits)", "7").encode())
    apply_correction(toy.challenge, None)
    root = export_directory(toy, tmp_path)

    report = verify_archive(root)

    assert (list_findings(report), report.unchecked) == ([], [])
    versions = report.metadata.entries[0].results.values()
    assert sorted(results["seeds"]["test"]["errors"] for results in versions) == [1, 7]


def test_a_milestone_may_lack_a_split_that_was_scored_later(tmp_path, monkeypatch):
    toy = ProgramFixture(write_scripted_challenge(tmp_path / "toy"))
    milestone = timezone.now() + timedelta(days=1)
    toy.update_settings(schedule={"milestones": [milestone]})
    timeout = ProgramResult(failure=Failure(FailureKind.TIMEOUT, "Too slow."))
    with monkeypatch.context() as patch:
        patch.setattr(
            program_evaluation,
            "run_program",
            lambda *args: timeout if args[2].name == "test" else run_program(*args),
        )
        toy.submit_text(toy.add_participant("al"), "a b c x")

    with time_machine.travel(milestone + timedelta(hours=1)):
        freeze_due_milestones()
        run_until_idle()
        before = verify_archive(export_directory(toy, tmp_path))
        rescore_runs(toy.challenge, list_failed_run_ids(), None)
        run_until_idle()
        after = verify_archive(export_directory(toy, tmp_path))

    assert list_findings(before) == list_findings(after) == after.unchecked == []
    assert "exceeded a limit, and the run here did not" in before.unchecked[0]
    [snapshot] = after.metadata.snapshots
    assert list(snapshot.records[0].results["seeds"]) == ["valid"]


def test_a_metric_file_is_verified_beside_builtin_metrics(tmp_path, monkeypatch):
    site = ProgramFixture(write_metric_file_challenge(tmp_path / "prices"))
    site.submit_text(site.add_participant("al"), "id,price\n4,44\n3,28\n2,21\n1,15\n")
    root = export_directory(site, tmp_path)
    report = verify_archive(root)
    assert (list_findings(report), report.unchecked) == ([], [])

    def change_mae(entries):
        [results] = entries[0]["results"].values()
        results["prices"]["test"]["mae"] = 0

    monkeypatch.setattr(program_checks, "get_unavailable_reason", lambda: "Install bubblewrap.")
    edit_json(root, "entries.json", change_mae)
    assert "mae on prices test is given as 0" in list_findings(verify_archive(root))[0]


def test_a_metric_name_with_odd_characters_stays_text(tmp_path):
    name = '=F1 <b>*x*</b>, "a" = [b](c)'
    settings = PROGRAM_SETTINGS.replace('"Accuracy (top-1)"', f"'{name}'")
    settings = settings.replace(', title = "Accuracy"', "")
    settings = settings.replace("[[datasets]]", "[rules]\nladder_step = 0.3\n[[datasets]]")
    source = ACCURACY_PROGRAM.replace('"Accuracy (top-1)"', repr(name))
    source = source.partition("    rows = ")[0]
    files = {"challenge.toml": settings + 'options = { file_name = "answer.txt" }'}
    site = ProgramFixture(write_program_challenge(tmp_path / "seeds", source, files=files))
    site.submit_text(site.add_participant("al"), "a x x x")
    site.submit_text(site.add_participant("bo"), "a b c x")
    assert [row["score"] for row in site.get_leaderboard(dataset="seeds")] == [0.9, 0.6]
    publish_results(site.challenge, None)
    refresh_report("seeds")

    for page in ("", "rules/", "ranking/", "report/"):
        text = make_client(None).get(f"/c/seeds/{page}").text
        assert "=F1 &lt;b&gt;*x*&lt;/b&gt;" in text, page
        assert "<b>*x*" not in text, page

    root = export_directory(site, tmp_path)
    assert list_findings(verify_archive(root)) == []
    page = make_client(None).get("/c/seeds/ranking/", {"split": "test"}).text
    [command] = re.findall("heldout rank [^<]*", page)
    _, _, _, *options = shlex.split(html.unescape(command))
    call_command("rank", root / "results.csv", *options, stdout=(output := io.StringIO()))
    assert "0.75  bo" in output.getvalue()
