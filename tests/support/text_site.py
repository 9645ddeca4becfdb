"""A `ChallengeFixture` for a text challenge, written from its files."""

from types import SimpleNamespace

from django.core.files.uploadedfile import SimpleUploadedFile

from challenge.models import Entry
from challenge.usecases.entries.submission import Upload, submit_as_viewer
from tests.support.challenges import run_queued_tasks
from tests.support.table_site import TableFixture


class TextFixture(TableFixture):
    @classmethod
    def create(cls, root, settings, files):
        """`settings` is challenge.toml, and `files` are contents by path."""
        for path, content in ({"challenge.toml": settings.encode()} | files).items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content)
        return cls(SimpleNamespace(root=root))

    def submit_text(self, name, content):
        """As a new participant."""
        upload = Upload([(f"{name}.txt", SimpleUploadedFile(name, content))], "", {}, name)
        entry = submit_as_viewer(self.get_viewer(self.add_participant(name)), upload)
        run_queued_tasks()
        return Entry.objects.get(pk=entry.pk)
