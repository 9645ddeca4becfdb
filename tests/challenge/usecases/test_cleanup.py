from datetime import timedelta

import time_machine
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone

from challenge.models import Status
from challenge.usecases.cleanup import delete_expired_data


def test_only_old_orphaned_files_of_this_database_are_deleted(make_challenge):
    foreign = default_storage.save("entries/foreign", ContentFile(b"x"))
    toy = make_challenge()
    kept = toy.submit_entry(toy.add_participant("ann")).file.name
    orphan = default_storage.save("entries/orphan", ContentFile(b"x"))
    delete_expired_data()
    assert default_storage.exists(orphan)  # its row may not be committed yet
    with time_machine.travel(timezone.now() + timedelta(hours=2)):
        delete_expired_data()
    assert [default_storage.exists(name) for name in (foreign, kept, orphan)] == [True, True, False]
    assert toy.submit_entry(toy.add_participant("bob")).status == Status.DONE
