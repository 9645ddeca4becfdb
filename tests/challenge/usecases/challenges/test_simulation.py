import io
import re
from datetime import timedelta

import pytest
from django.core.files.storage import default_storage
from django.core.management import call_command

from challenge.models import Challenge, Entrant, Entry, Status
from challenge.results.scored_entries import load_snapshot_entries
from challenge.usecases.challenges.simulation import simulate_challenge
from client.errors import InputError
from datasets.loader import open_directory
from tests.support.challenges import make_client, refresh_report
from tests.support.task_challenges import parse_figures, write_task_directory
from tests.support.toy_challenge import write_toy_directory

COMMON_SECTIONS = ["Learning curves", "Spread of results", "From validation to test"]


def simulate_report(directory, entrants):
    call_command("simulate_history", directory, entrants=entrants, stdout=io.StringIO())
    refresh_report("simulated")
    page = make_client(None).get("/c/simulated/report/").text
    return re.findall(r"<h2>(.*?)</h2>", page), parse_figures(page)


@pytest.mark.full_size
def test_simulation_fills_every_report_section_and_is_labelled(db, tmp_path):
    sections, figures = simulate_report(write_toy_directory(tmp_path / "toy"), 3)
    assert sections[1:-1] == [
        "Winners",
        "Entries compared",
        "Stability",
        *COMMON_SECTIONS,
        "Methods compared",
        "Tracks compared",
    ]
    assert (
        figures["The best test BER so far ANT"]["layout"]["annotations"][0]["text"] == "Milestone"
    )
    challenge = Challenge.objects.get()
    assert challenge.spec.title == "Toy challenge (simulated)"
    people = challenge.entrants.filter(kind=Entrant.Kind.PERSON)
    assert sorted(entrant.name for entrant in people) == [
        "Simulated 01",
        "Simulated 02",
        "Simulated 03",
    ]
    assert set(challenge.entries.values_list("status", flat=True)) == {Status.DONE}
    times = [entry.received_at for entry in Entry.objects.filter(entrant__in=people)]
    assert max(times) - min(times) > timedelta(days=60)
    milestone = challenge.snapshots.get(is_final=False)
    assert 0 < len(load_snapshot_entries(milestone)) == sum(time < milestone.at for time in times)


@pytest.mark.parametrize(
    ("task", "metrics", "label"),
    [("regression", ["r2", "rmse"], "R²"), ("multiclass", ["macro_f1"], "Macro F1")],
)
@pytest.mark.full_size
def test_report_supports_other_task_types(db, tmp_path, task, metrics, label):
    sections, figures = simulate_report(write_task_directory(tmp_path / "one", task, metrics), 2)
    assert sections == ["Participation", "Winners", "Entries compared", *COMMON_SECTIONS, "Methods"]
    steps = figures[f"The best test {label} so far data"]["data"][1]["y"]
    assert steps == sorted(steps)
    assert steps[-1] > 0.3


@pytest.mark.parametrize(
    ("slug", "reason"), [("toy", "already a challenge"), ("new", "same secret labels")]
)
def test_simulation_rejects_existing_slug_or_labels(toy, slug, reason):
    toy.add_participant("ann")
    with pytest.raises(InputError, match=reason):
        call_command("simulate_history", toy.directory, slug=slug)
    assert (Challenge.objects.count(), Entry.objects.count()) == (1, 0)


def test_interrupted_simulation_deletes_challenge_and_files(db, tmp_path):
    files = []

    def interrupt(step, done):
        if step.startswith("Entry 3"):
            files.extend(Entry.objects.values_list("file", flat=True))
            raise KeyboardInterrupt

    with (
        open_directory(write_toy_directory(tmp_path / "toy")) as directory,
        pytest.raises(KeyboardInterrupt),
    ):
        simulate_challenge(directory, "simulated", 2, progress=interrupt)
    assert not Challenge.objects.exists()
    assert [default_storage.exists(file) for file in files] == [False, False]
