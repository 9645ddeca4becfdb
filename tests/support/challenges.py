"""A challenge in the test database, with the steps that most tests take."""

from copy import deepcopy
from functools import cached_property

from django.http import FileResponse
from django.test import Client
from django.utils import timezone

from challenge import tasks
from challenge.access import build_operator_viewer, build_viewer
from challenge.models import Challenge, Entry, Job, LeaderboardState, ProgramRun
from challenge.usecases.challenges.editing import configure_challenge, create_challenge
from challenge.usecases.entries.submission import Upload, submit_as_viewer
from challenge.usecases.people import accounts, members
from challenge.usecases.reports import request_report
from datasets.loader import open_directory
from datasets.spec import parse_spec
from tests.support.toy_challenge import make_entry_zip, read_ground_truth


def run_queued_tasks():
    """Run every ready entry, job and rebuild in this process, in place of the workers."""
    while queued := [
        row
        for model in (Entry, ProgramRun, Job, LeaderboardState)
        for row in model.filter_ready(timezone.now()).order_by("pk")
    ]:
        for row in queued:
            getattr(tasks, row.task_name)(row.pk)


def refresh_report(slug):
    """Run the queued tasks, and then the report job."""
    run_queued_tasks()
    request_report(build_operator_viewer(Challenge.objects.get(slug=slug)))
    run_queued_tasks()


class FileClosingClient(Client):
    """Reads a file response at once, so that its file is closed even if a test ignores the body."""

    def request(self, **request):
        response = super().request(**request)
        if isinstance(response, FileResponse):
            response.streaming_content = [response.getvalue()]
        return response


def make_client(user):
    """Return a client with a session and an API token, or an anonymous one for `user=None`."""
    if user is None:
        return FileClosingClient()
    token = accounts.create_token(user, "tests", "organize")
    client = FileClosingClient(headers={"Authorization": f"Bearer {token}"})
    client.force_login(user)
    return client


def load_template(directory, **read_options):
    """Return the validated directory and its ground truth."""
    with open_directory(directory) as opened:
        return opened, read_ground_truth(directory, **read_options)


class ChallengeFixture:
    reference_learner = "majority"

    def __init__(self, directory, template=None, **read_options):
        """`template` is the result of `load_template` for an equal directory, if there is one."""
        opened, truth = template or load_template(directory, **read_options)
        self.source_directory, self.truth, self.slug = directory, deepcopy(truth), opened.spec.slug
        self.organizer = accounts.get_or_create_user(f"{self.slug}-organizer")
        create_challenge(opened, self.organizer)

    @cached_property
    def directory(self):
        return self.source_directory

    @property
    def challenge(self):
        return Challenge.objects.get(slug=self.slug)

    def add_participant(self, name):
        user = accounts.get_or_create_user(name)
        members.add_participant(self.challenge, user, by=None)
        return user

    def get_viewer(self, user):
        return build_viewer(self.challenge, user)

    def update_settings(self, **sections):
        """Override keys by section: `toy.update_settings(rules={"last_entries": 2})`."""
        settings = self.challenge.settings
        settings |= {name: settings[name] | keys for name, keys in sections.items()}
        configure_challenge(self.challenge, self.organizer, parse_spec(settings))

    def make_zip(self, track="agnostic", **errors):
        return make_entry_zip(self.truth, track, **errors)

    def submit_entry(self, user, track="agnostic", *, name="", score=True, **errors):
        """`errors` are the keyword arguments of `make_entry_zip`."""
        files = [("entry.zip", self.make_zip(track, **errors))]
        upload = Upload(files, track, errors.get("tracks", {}), name)
        entry = submit_as_viewer(self.get_viewer(user), upload)
        if score:
            run_queued_tasks()
        return Entry.objects.get(pk=entry.pk)

    def get_leaderboard(self, user=None, **query):
        response = make_client(user).get(f"/api/v1/challenges/{self.slug}/leaderboard", query)
        assert response.status_code == 200, response.content
        return response.json()["items"]
