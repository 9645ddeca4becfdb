"""Staged uploads expire, but not while a job needs them."""

from datetime import timedelta

import time_machine
from django.utils import timezone

from challenge.models import StagedFile
from challenge.usecases import staging
from challenge.usecases.corrections import label_uploads
from tests.support.html_forms import make_upload


def test_files_of_queued_correction_outlast_long_downtime(toy):
    toy.submit_entry(toy.add_participant("ann"))
    labels = -toy.truth["agnostic", "ant", "train"]
    upload = make_upload("agnostic/ant_train.labels", "\n".join(map(str, labels)).encode())
    label_uploads.start_correction(toy.challenge, toy.organizer, [upload])
    with time_machine.travel(timezone.now() + timedelta(days=3)):
        staging.delete_expired_uploads()
        assert StagedFile.objects.count() == 1
