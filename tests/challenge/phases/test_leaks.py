"""Labels of one phase in the public files of another, at a load and at a correction."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
from django.core.files.base import ContentFile

from challenge.models import Entrant, Status
from challenge.usecases.challenges.configuration import (
    UnconfirmedChangeError,
    edit_section,
    get_sections,
)
from challenge.usecases.challenges.phase_editing import open_phase
from challenge.usecases.corrections.label_uploads import start_correction
from challenge.usecases.people.entrants import extend_deadline
from client.errors import InputError
from client.zips import build_zip
from datasets.loader import open_directory
from datasets.phase_leaks import find_phase_leaks
from datasets.public_files import list_files
from datasets.spec import parse_spec
from datasets.splitting import split_consecutively
from datasets.writer import Features, create_directory
from tests.support.challenges import run_queued_tasks
from tests.support.phase_site import DAY, PhaseDirectory


def find_leaks(directory):
    directory.save()
    with open_directory(directory.root) as loaded:
        *earlier, last = loaded.split_phases()
        return find_phase_leaks(last, earlier)


def get_labels(directory, dataset):
    return directory.tables[dataset].get_solution().select("id", "target")


def shuffle_labels(rows):
    return rows.with_columns(rows["target"].shuffle(seed=1))


def run_correction(rounds, phase, name, content):
    job = start_correction(rounds.get_phase(phase), rounds.organizer, [ContentFile(content, name)])
    run_queued_tasks()
    job.refresh_from_db()
    return job


def test_later_phase_may_publish_earlier_labels_only_after_the_close(tmp_path):
    directory = PhaseDirectory(tmp_path)
    get_labels(directory, "dev").write_csv(tmp_path / "hidden/public/extra.csv")
    assert find_leaks(directory) == []
    first, final = directory.settings["phases"]
    final["opens"] = first["closes"] - DAY / 2
    assert find_leaks(directory) == [
        "dev: The column 'target' of extra.csv reveals the labels. Remove it. That file belongs "
        "to the phase Final, which opens before Development closes."
    ]


def extend_first_phase(rounds, until):
    [user] = rounds.add_participants("ann")
    extend_deadline(rounds.get_entrant(user, "development"), until, None)


def edit_schedule(rounds, phase, **values):
    """Accept the effects, as an organizer who confirms them does."""
    edit = partial(edit_section, rounds.get_phase(phase), None, "schedule")
    initial = get_sections(rounds.get_phase(phase))["schedule"]
    submitted = initial | {key: at.isoformat() for key, at in values.items()}
    try:
        edit(initial, submitted, [])
    except UnconfirmedChangeError as error:
        edit(initial, submitted, error.effects)


OVERLAPPING_CHANGES = {
    "extension": lambda rounds, at: extend_first_phase(rounds, at + DAY / 4),
    "later close": lambda rounds, at: edit_schedule(rounds, "development", closes=at + DAY / 4),
    "earlier opening": lambda rounds, at: edit_schedule(rounds, "final", opens=at - DAY / 4),
    "open now": lambda rounds, at: open_phase(rounds.get_phase("final"), None),
}


@pytest.mark.parametrize("change", OVERLAPPING_CHANGES)
@pytest.mark.parametrize("has_earlier_labels", [False, True])
def test_new_overlap_is_rejected_if_it_reveals_labels(directory, change, has_earlier_labels):
    def get_deadlines():
        schedules = [phase.spec.schedule for phase in rounds.get_phase().phases]
        return schedules, Entrant.objects.exclude(extended_until=None).count()

    if has_earlier_labels:
        get_labels(directory, "dev").write_csv(directory.root / "hidden/public/extra.csv")
    rounds = directory.create()
    before, message = get_deadlines(), "Final reveal the labels of Development"
    with pytest.raises(InputError, match=message) if has_earlier_labels else nullcontext():
        OVERLAPPING_CHANGES[change](rounds, rounds.settings["phases"][0]["closes"])
    assert (get_deadlines() == before) == has_earlier_labels


def test_reload_must_not_publish_labels_during_an_extension(rounds):
    extend_first_phase(rounds, rounds.settings["phases"][0]["closes"] + DAY / 4)
    get_labels(rounds, "dev").write_csv(rounds.root / "hidden/public/extra.csv")
    with pytest.raises(InputError, match="Final, which opens before Development closes"):
        rounds.load(is_confirmed=True)


def test_earlier_phase_must_not_hold_later_labels_in_the_2006_layout(tmp_path):
    datasets = [{"name": name, "metrics": ["ber"]} for name in ("ant", "bee")]
    phases = [
        {"name": "first", "datasets": ["ant"], "closes": "2090-01-01T00:00Z"},
        {"name": "second", "datasets": ["bee"]},
    ]
    spec = parse_spec({"slug": "toy", "title": "Toy", "datasets": datasets, "phases": phases})
    root, rng = tmp_path / "toy", np.random.default_rng(0)
    with create_directory(root, spec) as directory:
        for name in ("ant", "bee"):
            features, labels = Features("dense", rng.random((90, 2)), ""), np.resize([1, -1], 90)
            directory.add_view("main", name, features, labels, split_consecutively([30] * 3), rng)
    text = (root / "secret/main/bee_test.labels").read_text()
    (root / "public/main/ANT/extra.txt").write_text(f"label\n{text}")
    with open_directory(root) as loaded:
        first, second = loaded.split_phases()
        assert find_phase_leaks(second, [first]) == [
            "bee: The public file extra.txt holds validation or test labels. Remove it. That file "
            "belongs to the phase First."
        ]


def test_phase_may_repeat_datasets_that_share_a_directory(tmp_path):
    directory = PhaseDirectory(tmp_path)
    datasets = [directory.write_dataset(name, "valid") for name in ("ant", "bee")]
    datasets[1]["data_directory"] = datasets[0]["data_directory"]
    directory.settings["datasets"] = datasets
    for phase, names in zip(directory.settings["phases"], [["ant", "bee"], ["bee"]], strict=True):
        phase["datasets"] = names
    assert find_leaks(directory) == []


@pytest.mark.full_size
@pytest.mark.parametrize("public_dataset", ["dev", "hidden"])
def test_corrected_labels_must_not_be_in_any_public_file(directory, public_dataset):
    corrected = shuffle_labels(get_labels(directory, "hidden"))
    corrected.write_csv(directory.root / public_dataset / "public/extra.csv")
    rounds = directory.create()
    version_id = rounds.get_phase("final").label_version_id
    job = run_correction(rounds, "final", "solution.csv", corrected.write_csv().encode())
    assert job.status == Status.FAILED
    assert "extra.csv is a copy of the solution" in job.error
    assert rounds.get_phase("final").label_version_id == version_id


@pytest.mark.full_size
def test_existing_leak_does_not_block_a_correction_of_labels(directory):
    labels = get_labels(directory, "hidden")
    (directory.root / "dev/public/solution.json").write_text("{}")
    content = shuffle_labels(labels).write_csv().encode()
    job = run_correction(directory.create(), "final", "solution.csv", content)
    assert job.status == Status.DONE, job.error


@pytest.mark.full_size
def test_corrected_directory_must_not_publish_a_later_phases_labels(rounds):
    get_labels(rounds, "hidden").write_csv(rounds.root / "dev/public/extra.csv")
    content = build_zip((p, (rounds.root / p).read_bytes()) for p in list_files(rounds.root))
    job = run_correction(rounds, "development", "rounds.zip", content)
    assert job.status == Status.FAILED
    assert "hidden: The public file extra.csv is a copy" in job.error


@pytest.mark.full_size
def test_reload_is_checked_against_phases_that_the_directory_omits(rounds):
    get_labels(rounds, "hidden").write_csv(rounds.root / "dev/public/extra.csv")
    rounds.settings |= {key: rounds.settings[key][:1] for key in ("datasets", "phases")}
    with pytest.raises(InputError, match=r"hidden: The public file extra\.csv is a copy"):
        rounds.load(is_confirmed=True)
