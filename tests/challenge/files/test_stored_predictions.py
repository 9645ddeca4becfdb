"""An upload is parsed once, and again only if its stored predictions are unusable."""

import errno
import os
from pathlib import Path
from unittest.mock import Mock

import polars as pl
import pytest
from django.core.files.storage import default_storage
from django.core.management import call_command
from polars.testing import assert_frame_equal

from challenge.files import entry_files
from challenge.files.stored_predictions import read_predictions, write_predictions
from challenge.models import Challenge, Entry, User
from challenge.models.entries import PREDICTIONS_SUFFIX
from challenge.storage import PrivateStorage
from challenge.usecases import cleanup
from challenge.usecases.analyses import similarity, uncertainty
from challenge.usecases.challenges.deletion import delete_challenge
from challenge.usecases.corrections import label_uploads
from challenge.usecases.entries.evaluations import EntryEvaluator
from scoring.entries import ParsedEntry
from tests.support.challenges import run_queued_tasks


@pytest.fixture
def parse_spy(monkeypatch):
    monkeypatch.setattr(entry_files, "parse_entry", spy := Mock(wraps=entry_files.parse_entry))
    return spy


def get_path(entry):
    return Path(entry.file.path + PREDICTIONS_SUFFIX)


def flip_one_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def test_frames_of_every_type_and_guesses_are_read_back_exactly():
    entry = Entry(file="entries/types", sha256="0", tracks={})
    frames = {
        ("a", "valid"): pl.DataFrame({"prediction": pl.Series([1], dtype=pl.Int8), "score": [0.1]}),
        ("a", "test"): pl.DataFrame(
            {"prediction": ["é", ""], "score": [{"é": 1.0, "a/b": 0.0}] * 2}
        ),
        ("b", "all"): pl.DataFrame({"prediction": [[], ["x", "y"], []]}),
        ("c", "all"): pl.DataFrame({"prediction": [{"red": True}, {"red": False}]}),
    }
    write_predictions(entry, ParsedEntry(frames, {"a": 1 / 3}))
    parsed = read_predictions(entry)
    assert (list(parsed.predictions), parsed.guesses) == (list(frames), {"a": 1 / 3})
    for key, frame in frames.items():
        assert_frame_equal(parsed.predictions[key], frame, check_exact=True)


def test_scoring_rescoring_and_analyses_never_parse_again(toy, parse_spy):
    for name in ("ann", "bob"):
        toy.submit_entry(toy.add_participant(name), test=3)
    number = (toy.directory / "secret/agnostic/ant_test.order").read_text().split()[0]
    uncertainty.request_bootstrap(toy.challenge, toy.organizer)
    similarity.request_comparison(toy.challenge, toy.organizer)
    label_uploads.start_correction(toy.challenge, toy.organizer, [], "ant", number)
    run_queued_tasks()
    assert list(toy.challenge.jobs.values_list("status", flat=True)) == ["done"] * 4
    assert parse_spy.call_count == 2


@pytest.mark.parametrize("damage", [Path.unlink, flip_one_bit, lambda path: os.truncate(path, 2)])
def test_unusable_file_is_parsed_again_once(toy, parse_spy, damage):
    entry = toy.submit_entry(toy.add_participant("ann"), valid=3, test=7, guess=0.2)
    damage(get_path(entry))
    for _ in range(2):
        evaluation = EntryEvaluator(toy.challenge).evaluate(entry, entry.label_version)
        assert evaluation.results == entry.evaluations.get().results
    assert parse_spy.call_count == 2


def test_entry_is_accepted_and_scored_if_the_file_cannot_be_stored(toy, monkeypatch):
    save = PrivateStorage._save

    def save_upload_only(storage, name, content):
        if name.endswith(PREDICTIONS_SUFFIX):
            raise OSError(errno.ENOSPC, "No space left on device")
        return save(storage, name, content)

    monkeypatch.setattr(PrivateStorage, "_save", save_upload_only)
    entry = toy.submit_entry(toy.add_participant("ann"))
    assert (Entry.objects.get().status, get_path(entry).exists()) == ("done", False)


def test_cleanup_keeps_the_file_and_deletion_removes_it(toy, monkeypatch):
    entry = toy.submit_entry(toy.add_participant("ann"))
    orphan = get_path(entry).copy(Path(default_storage.path(f"entries/old{PREDICTIONS_SUFFIX}")))
    monkeypatch.setattr(cleanup, "MIN_ORPHAN_AGE", -cleanup.MIN_ORPHAN_AGE)
    cleanup.delete_orphaned_files()
    assert (get_path(entry).exists(), orphan.exists()) == (True, False)
    delete_challenge(toy.challenge, None, 1)
    assert not get_path(entry).exists()


@pytest.mark.django_db(transaction=True)
def test_backup_restores_the_file_and_succeeds_without_it(toy, tmp_path):
    kept, lost = (toy.submit_entry(toy.add_participant(name)) for name in ("ann", "bob"))
    get_path(lost).unlink()
    call_command("backup", tmp_path / "backup.zip")
    delete_challenge(Challenge.objects.get(), None, 2)
    User.objects.all().delete()
    call_command("restore", tmp_path / "backup.zip")
    assert [read_predictions(entry) is None for entry in (kept, lost)] == [False, True]
