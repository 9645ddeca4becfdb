"""Replacing a scoring program or a metric file, and who may."""

import io
import re
import textwrap

import pytest
from django.core.management import call_command

from challenge.errors import ForbiddenError, InvalidRequestError
from challenge.models import Challenge, Job, ProgramRun, User
from challenge.usecases.challenges.loading import load_directory
from challenge.usecases.people import members
from challenge.usecases.programs import permissions, rescoring
from challenge.usecases.publication import publishing
from client.organizing_printing import format_correction
from datasets.loader import open_directory
from tests.challenge.api.test_token_scopes import make_token_client
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.html_forms import Form, get_page_text
from tests.support.program_challenges import COST_METRIC, write_metric_file_challenge
from tests.support.program_site import (
    SCRIPTED_PROGRAM,
    ProgramFixture,
    run_until_idle,
    write_scripted_challenge,
)
from tests.support.programs import needs_sandbox
from tests.support.wizard import make_zip

pytestmark = needs_sandbox
INVERTED_PROGRAM = SCRIPTED_PROGRAM.replace("int(a == b)", "int(a != b)")


def zip_program(source):
    command = "command: python3 /app/program/score.py"
    return make_zip({"metadata.yaml": command, "score.py": textwrap.dedent(source)})


def submit_decision(toy, button):
    client = make_client(toy.organizer)
    form = Form.fetch(client, f"/c/{toy.slug}/manage/correction/", "label_version")
    return form.submit(button)


def list_ranking(toy, split):
    return [row["entrant"] for row in toy.get_leaderboard(toy.organizer, split=split)]


@pytest.mark.full_size
def test_new_program_is_rescored_previewed_and_applied(toy, monkeypatch):
    monkeypatch.setattr(rescoring, "MAX_QUEUED_RUNS", 2)  # one entry a batch
    ann, bob, cyd = map(toy.add_participant, ["ann", "bob", "cyd"])
    toy.submit_text(ann, "a b c d")
    toy.submit_text(bob, "x x x d")
    fingerprint = toy.challenge.fingerprints.last()
    page = get_page_text(toy.upload_correction("program.zip", zip_program(INVERTED_PROGRAM)))
    assert "secret/scoring/score.py" in page
    assert "First: ann → bob" in page
    late = toy.submit_text(cyd, "a x c x")
    assert list_ranking(toy, "valid") == ["ann", "cyd", "bob"]

    submit_decision(toy, "apply")
    run_queued_tasks()
    assert list_ranking(toy, "valid") == list_ranking(toy, "test") == ["bob", "cyd", "ann"]
    assert len(toy.read_entry(toy.organizer, late, "/runs")["runs"]) == 2
    latest = toy.challenge.fingerprints.last()
    assert latest.labels != fingerprint.labels
    assert "program was replaced" in latest.change


@pytest.mark.full_size
def test_preview_lists_scores_that_change_without_a_rank(toy):
    ann, bob = map(toy.add_participant, ["ann", "bob"])
    toy.submit_text(ann, "a b c d")
    entry = toy.submit_text(bob, "a x x x")
    source = SCRIPTED_PROGRAM.replace("len(truth) - sum(hits)", "2 * (len(truth) - sum(hits))")
    page = get_page_text(toy.upload_correction("program.zip", zip_program(source)))
    assert re.findall(r"(\w+), entry \d+ ?errors ?([\d.]+) → ([\d.]+)", page) == [
        ("bob", "3.000", "6.000"),
        ("bob", "1.000", "2.000"),
    ]
    assert "says that the scoring program was replaced" in page
    assert "label" not in page[page.index("Review the correction") :].lower()

    url = "/api/v1/challenges/toy/correction"
    preview = make_client(toy.organizer).get(url).json()
    change = {"entry": entry.pk, "entrant": "bob", "metric": "errors"}
    assert [(table["split"], table["score_changes"]) for table in preview["rank_changes"]] == [
        ("test", [change | {"before": "3.000", "after": "6.000"}]),
        ("valid", [change | {"before": "1.000", "after": "2.000"}]),
    ]
    printed = "\n".join(format_correction(preview))
    assert "secret/scoring/score.py is changed." in printed
    assert re.search(r"bob +errors +3.000 +6.000", printed)
    assert "label" not in printed
    assert make_client(bob).get(url).status_code in (403, 404)
    assert make_token_client(toy.organizer, "participate").get(url).status_code == 403
    assert toy.read_entry(bob, entry)["results"]["seeds"] == {
        "valid": {"accuracy": 0.5, "errors": 1}
    }


@pytest.mark.full_size
def test_failures_of_a_new_program_are_previewed_and_block_publication(toy):
    ann = toy.add_participant("ann")
    entry = toy.submit_text(ann, "a b c d")
    page = get_page_text(toy.upload_correction("program.zip", zip_program("raise OSError('bug')")))
    assert "2 runs failed with this correction" in page
    assert "OSError: bug" in page
    assert "1.000 → –" in page
    preview = make_client(toy.organizer).get("/api/v1/challenges/toy/correction").json()
    assert preview["failed_run_count"] == 2
    failed_ids = set(ProgramRun.objects.filter(status="failed").values_list("pk", flat=True))
    submit_decision(toy, "rescore")
    run_until_idle()
    assert ProgramRun.objects.filter(status="failed").exclude(pk__in=failed_ids).count() == 2
    assert toy.read_entry(ann, entry)["results"]["seeds"]["valid"]["accuracy"] == 1

    submit_decision(toy, "apply")
    run_queued_tasks()
    assert toy.read_entry(ann, entry)["results"] == {}
    assert list_ranking(toy, "valid") == []
    page = get_page_text(make_client(ann).get(entry.get_absolute_url()))
    assert "The scoring program crashed" in page
    assert "bug" not in page
    assert "program: 2" in publishing.get_publication_blockers(toy.challenge)[0]


@pytest.mark.full_size
def test_metric_file_ranks_a_table_and_is_replaced(db, tmp_path):
    toy = ProgramFixture(write_metric_file_challenge(tmp_path / "prices"))
    ann = toy.add_participant("ann")
    entry = toy.submit_text(ann, "id,price\n1,11\n2,20\n3,32\n4,44\n")
    expected = {"valid": {"cost": 7, "mae": 1.5}, "test": {"cost": 16, "mae": 2}}
    assert toy.read_entry(toy.organizer, entry)["results"] == {"prices": expected}
    rejected = toy.submit_text(ann, "id,price\n1,13\n2,20\n3,30\n4,40\n")
    assert rejected.error.endswith("A price of 13 is not allowed.")
    hidden = toy.submit_text(ann, "id,price\n1,10\n2,13\n3,30\n4,40\n")
    assert list(toy.read_entry(toy.organizer, hidden)["results"]["prices"]) == ["valid"]

    toy.upload_correction("metric.py", COST_METRIC.replace("return float(", "return 2 * float("))
    submit_decision(toy, "apply")
    assert toy.read_entry(ann, entry)["results"]["prices"]["valid"] == {"cost": 14, "mae": 1.5}


def test_other_organizer_may_correct_references_but_not_the_program(toy, tmp_path):
    other = User.objects.create(username="other")
    members.add_organizer(toy.challenge, other, None)
    digest = toy.challenge.label_version.labels_digest
    directory = write_scripted_challenge(tmp_path / "new", source=INVERTED_PROGRAM)
    files = {str(p.relative_to(directory)): p.read_bytes() for p in directory.rglob("*.*")}
    for upload in [zip_program(INVERTED_PROGRAM), make_zip(files)]:
        page = toy.upload_correction("upload.zip", upload, other)
        assert "cannot upload scoring programs" in get_page_text(page)
    with open_directory(directory) as opened, pytest.raises(ForbiddenError):
        load_directory(opened, by=other, target=toy.challenge)
    assert toy.challenge.label_versions.get().labels_digest == digest

    toy.upload_correction("seeds_test.zip", make_zip({"truth.txt": "test d c b a"}), other)
    assert Job.objects.latest("pk").error == ""
    assert toy.challenge.label_versions.get().labels_digest != digest


def test_program_is_refused_before_it_runs(db, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.launch_programs.run_programs", lambda *_: pytest.fail("it ran"))
    for option in ("--programs", "--no-programs"):
        call_command("add_user", "maker", "--organizer", option, stdout=io.StringIO())
        assert User.objects.get().can_upload_programs == (option == "--programs")
    for write_directory in (write_scripted_challenge, write_metric_file_challenge):
        with open_directory(write_directory(tmp_path / write_directory.__name__)) as directory:
            with pytest.raises(ForbiddenError, match="Ask the site's operator"):
                load_directory(directory, by=User.objects.get())
            with monkeypatch.context() as patch:
                patch.setattr(permissions, "get_unavailable_reason", lambda: "Install bubblewrap.")
                with pytest.raises(InvalidRequestError, match=r"are off .* Install bubblewrap"):
                    load_directory(directory)
    assert not Challenge.objects.exists()
