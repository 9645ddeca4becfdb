import io
import zipfile

from challenge.models import Status
from challenge.usecases.entries.submission import Upload, submit_as_viewer
from tests.support.challenges import run_queued_tasks


def test_loose_files_are_stored_as_one_zip_and_scored(toy):
    with zipfile.ZipFile(toy.make_zip()) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    files = [(name, io.BytesIO(content)) for name, content in contents.items()]
    entry = submit_as_viewer(toy.get_viewer(toy.add_participant("ann")), Upload(files, "agnostic"))
    run_queued_tasks()
    entry.refresh_from_db()
    assert (entry.filename, entry.status) == ("entry.zip", Status.DONE)
    with entry.file.open() as file, zipfile.ZipFile(file) as stored:
        assert {name: stored.read(name) for name in stored.namelist()} == contents
