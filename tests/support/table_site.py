"""A `ChallengeFixture` for the challenges of `table_datasets`."""

from types import SimpleNamespace

from challenge.models import Entry, Status
from challenge.usecases.publication import publishing
from datasets.loader import open_directory
from tests.support.challenges import ChallengeFixture, make_client, run_queued_tasks
from tests.support.table_datasets import make_csv_upload, write_table_challenge

API_URL = "/api/v1/challenges/tables"


class TableFixture(ChallengeFixture):
    def __init__(self, tables):
        self.tables = tables
        with open_directory(tables.root) as opened:
            super().__init__(tables.root, (opened, {}))

    @classmethod
    def load(cls, root):
        """For any challenge directory."""
        return cls(SimpleNamespace(root=root))

    @classmethod
    def create(cls, *arguments, **options):
        """Takes the parameters of `write_table_challenge`."""
        return cls(write_table_challenge(*arguments, **options))

    def submit_frame(self, user, frame):
        url, fields = f"/api/v1/challenges/{self.slug}/entries", {"file": make_csv_upload(frame)}
        response = make_client(user).post(url, fields)
        assert response.status_code == 201, response.text
        run_queued_tasks()
        return Entry.objects.get(pk=response.json()["id"])

    def publish_results(self):
        publishing.publish_results(self.challenge, None)
        run_queued_tasks()
        assert set(self.challenge.jobs.values_list("status", flat=True)) == {Status.DONE}
