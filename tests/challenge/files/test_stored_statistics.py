import errno
import os
from pathlib import Path
from unittest.mock import Mock

import pytest

from challenge.files.aligned_predictions import PredictionAligner
from challenge.files.stored_predictions import delete_entry_files
from challenge.models.entries import STATISTICS_SUFFIX
from challenge.storage import PrivateStorage, get_secret_storage
from challenge.usecases import cleanup
from scoring.metrics import get_metrics
from scoring.tasks.text import metrics
from tests.support.challenges import make_client
from tests.support.html_forms import Form, make_upload
from tests.support.text_site import TextFixture
from tests.support.wizard import follow_job_redirect

SETTINGS = """
slug = "asr"
title = "Speech"

[[datasets]]
name = "calls"
task = "text"
metrics = ["wer"]
solution = "secret/reference.txt"
"""


@pytest.fixture
def site(db, tmp_path):
    return TextFixture.create(tmp_path / "asr", SETTINGS, {"secret/reference.txt": b"a b\nc d\n"})


@pytest.fixture
def compute_spy(monkeypatch):
    spy = Mock(wraps=metrics._build_segments)
    monkeypatch.setattr(metrics, "_build_segments", spy)
    return spy


def get_path(entry):
    return Path(get_secret_storage().path(entry.file.name + STATISTICS_SUFFIX))


def compute_wer(site, entry):
    aligner = PredictionAligner(site.challenge, "test")
    predictions, _ = aligner.read_predictions(entry)["calls"]
    return get_metrics("text")["wer"].evaluate(aligner.examples["calls"].targets, predictions)


def test_statistics_are_computed_once_and_again_after_damage(site, compute_spy):
    entry = site.submit_text("ann", b"a b\nc x\n")
    assert (compute_wer(site, entry), compute_spy.call_count) == (0.25, 1)
    os.truncate(get_path(entry), 100)
    assert [compute_wer(site, entry) for _ in range(2)] == [0.25, 0.25]
    assert compute_spy.call_count == 2


def test_correction_invalidates_the_statistics_only_when_applied(site, compute_spy):
    entry, client = site.submit_text("ann", b"a b\nc x\n"), make_client(site.organizer)
    upload = make_upload("reference.txt", b"a b\nc x\n")
    preview = follow_job_redirect(
        client, client.post("/c/asr/manage/correction/", {"file": upload})
    )
    compute_spy.reset_mock()
    assert (compute_wer(site, entry), compute_spy.call_count) == (0.25, 0)
    Form(client, preview, "apply").submit("apply")
    assert compute_wer(site, entry) == 0


def test_entry_is_scored_if_the_file_cannot_be_stored(site, monkeypatch):
    save = PrivateStorage._save

    def save_other_files(storage, name, content):
        if name.endswith(STATISTICS_SUFFIX):
            raise OSError(errno.ENOSPC, "No space left on device")
        return save(storage, name, content)

    monkeypatch.setattr(PrivateStorage, "_save", save_other_files)
    entry = site.submit_text("ann", b"a b\nc x\n")
    assert entry.evaluations.get().results == {"calls": {"test": {"wer": 0.25}}}
    assert not get_path(entry).exists()


def test_cleanup_keeps_the_file_and_deletion_removes_it(site, monkeypatch):
    entry = site.submit_text("ann", b"a b\nc x\n")
    monkeypatch.setattr(cleanup, "MIN_ORPHAN_AGE", -cleanup.MIN_ORPHAN_AGE)
    cleanup.delete_orphaned_files()
    assert get_path(entry).exists()
    delete_entry_files(entry.file.name)
    assert not get_path(entry).exists()
