"""A challenge with one of everything, and a URL for every route in the URL configuration."""

import io
import zipfile
from contextlib import contextmanager
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from itertools import product

import time_machine
from django.core.files.base import ContentFile
from django.core.management import call_command
from django.db import transaction
from django.urls import URLResolver, get_resolver, reverse
from django.utils import timezone

from challenge.files.roster_files import read_roster
from challenge.models import Job, StoredReport
from challenge.usecases.analyses.similarity import request_comparison
from challenge.usecases.analyses.uncertainty import request_bootstrap
from challenge.usecases.challenges import announcements, images
from challenge.usecases.challenges.editing import configure_challenge
from challenge.usecases.entries.field_edits import update_fields
from challenge.usecases.forum import posts
from challenge.usecases.people import accounts, members, teams
from challenge.usecases.people.roster_import import import_roster
from challenge.usecases.publication import exports
from challenge.usecases.resumable_uploads import start_upload
from challenge.usecases.sweep import run_sweep
from challenge.usecases.wizard import workflow
from datasets.entry_fields import EntryField
from tests.support.challenges import make_client, refresh_report, run_queued_tasks
from tests.support.database_snapshots import build_or_restore
from tests.support.images import make_image

INJECTION_PAYLOAD = '=1+1"><script>alert(1)</script>\\input{x}'


@cache
def list_routes(resolver=None, namespace="", parameters=()):
    """Map each route's name to the names of its parameters."""
    routes = {}
    for pattern in (resolver or get_resolver()).url_patterns:
        names = (*parameters, *pattern.pattern.regex.groupindex)
        if isinstance(pattern, URLResolver):
            prefix = f"{pattern.namespace}:" if pattern.namespace else namespace
            routes |= list_routes(pattern, prefix, names)
        else:
            routes[namespace + pattern.name] = names  # a route without a name fails here
    return routes


@contextmanager
def roll_back_changes():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def read_unpacked_body(response):
    """Return the body, or for a zip its members' names and contents."""
    content = response.getvalue()
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return b"".join(name.encode() + archive.read(name) for name in archive.namelist())


@contextmanager
def open_populated_site(make_challenge):
    """Yield the toy challenge as a `PopulatedSite`, with the clock after its last change."""
    with time_machine.travel(datetime(2027, 3, 1, tzinfo=UTC)) as clock:
        site, built_at = build_or_restore(
            "populated site", lambda: (PopulatedSite(make_challenge(), clock), timezone.now())
        )
        clock.move_to(built_at)
        yield site


class PopulatedSite:
    """Every free-text field contains INJECTION_PAYLOAD. `clock` is a time_machine traveller."""

    def __init__(self, toy, clock):
        self.toy, organizer, now = toy, toy.organizer, timezone.now()
        self._clients = {}
        toy.update_settings(
            rules={"entries_per_day": 50, "team_size": 3},
            schedule={"milestones": [now + timedelta(hours=1)]},
        )
        spec = toy.challenge.spec.model_copy(
            update={"title": INJECTION_PAYLOAD, "summary": INJECTION_PAYLOAD}
        )
        shown = {"title": INJECTION_PAYLOAD, "visibility": "public", "column": True}
        fields = [EntryField(name="faq", type="file", **shown), EntryField(name="note", **shown)]
        spec = spec.model_copy(update={"entry_fields": fields})
        pages = dict.fromkeys(["overview", "faq"], f"{INJECTION_PAYLOAD} [x](javascript:alert(1))")
        configure_challenge(toy.challenge, organizer, spec, pages)
        announcements.create_announcement(toy.challenge, organizer, INJECTION_PAYLOAD)
        images.upload_image(toy.challenge, organizer, "map.png", make_image())

        self.owner, self.rival, self.invitee = map(toy.add_participant, ["ann", "bob", "cyd"])
        teams.create_team(toy.challenge, self.owner, INJECTION_PAYLOAD)
        self.invitation = teams.invite_member(toy.challenge, self.owner, "cyd")
        self.thread = posts.create_thread(
            toy.get_viewer(self.owner), INJECTION_PAYLOAD, pages["faq"]
        ).thread
        student_name = INJECTION_PAYLOAD.replace('"', "")
        roster = f'name,email\n"{student_name}",one@example.org\n'.encode()
        import_roster(toy.challenge, read_roster(roster, "r.csv")[0], "r.csv", organizer)

        self.entries = []
        for number, (user, track) in enumerate(
            product([self.owner, self.rival, self.invitee, organizer], ["agnostic", "prior"])
        ):
            clock.shift(60)
            errors = {"valid": 3 + number % 3, "test": 10 + 3 * number, "guess": 0.2}
            self.entries.append(toy.submit_entry(user, track, name=INJECTION_PAYLOAD, **errors))
        inputs = {"faq": ContentFile(b"<html>", INJECTION_PAYLOAD), "note": INJECTION_PAYLOAD}
        update_fields(toy.get_viewer(self.owner), self.entries[0], inputs)
        self.entries.append(toy.submit_entry(self.owner, only=["valid"]))
        toy.challenge.entries.update(method=INJECTION_PAYLOAD, filename=f"{INJECTION_PAYLOAD}.zip")
        if toy.reference_learner:
            call_command("run_baseline", toy.slug, toy.reference_learner, stdout=io.StringIO())
        self.entries.append(toy.challenge.entries.latest("pk"))
        toy.challenge.entries.filter(pk=self.entries[-1].pk).update(
            method=""
        )  # it holds a duration
        run_queued_tasks()
        clock.shift(7200)
        run_sweep()
        for start in (request_bootstrap, request_comparison, exports.start_export):
            start(toy.challenge, organizer)
        run_queued_tasks()

        toy.update_settings(access={"join": "approval"})
        self.applicant = accounts.get_or_create_user("applicant")
        self.application = members.join_challenge(toy.challenge, self.applicant)
        organizer.can_create_challenges = True
        organizer.save()
        self.setup = workflow.start_wizard(organizer, "tables")
        accounts.create_token(self.owner, INJECTION_PAYLOAD)

        challenge = toy.challenge
        self.student = challenge.root.students.get()
        refresh_report(toy.slug)
        downloads = StoredReport.objects.get(challenge=challenge).downloads
        self.tables = sorted({filename.rpartition(".")[0] for filename in downloads})
        self.values = {  # a new kind of parameter must be added here
            "entry_id": [self.entries[n].pk for n in (0, 3, 6, -2, -1)],
            "entrant_id": [self.entries[0].entrant_id],
            "snapshot_id": [challenge.snapshots.get().pk],
            "thread_id": [self.thread.pk],
            "number": [1],
            "job_id": list(Job.objects.order_by("pk").values_list("pk", flat=True)),
            "setup_id": [self.setup.pk],
            "upload_id": [start_upload(organizer, "data.zip", 1, "fingerprint").pk],
            "token_id": [self.owner.tokens.get().pk],
            "user_id": [self.owner.pk],
            "username": [self.applicant.username],
            "uidb36": ["1"],
            "key": [self.student.key],
            "track": challenge.spec.tracks,
            "dataset": [challenge.spec.datasets[0].name],
            "suffix": ["csv", "tex"],
            "path": [file.path for file in challenge.file_sets.first().manifest.files],
        }

    def list_urls(self, route, slug="toy"):
        """The first URL refers to the objects of `self.owner`."""
        names = dict.fromkeys(["dataset", "file_preview", "public_file"], self.values["dataset"])
        names["image"] = ["map.png"]
        if route == "edit_phase":
            names[route] = [self.toy.challenge.spec.phase.name]
        name = (names | {"report_table": self.tables}).get(route, ["faq"])
        values = self.values | {"slug": [slug], "name": name}
        names = list_routes()[route]
        combinations = product(*(values[name] for name in names))
        return [reverse(route, kwargs=dict(zip(names, c, strict=True))) for c in combinations]

    def get_client(self, user):
        """Return `user`'s client with its initial cookies. Call outside `roll_back_changes`."""
        if user not in self._clients:
            client = make_client(user)
            self._clients[user] = client, client.cookies
        client, cookies = self._clients[user]
        client.cookies = deepcopy(cookies)
        return client

    @cached_property
    def upload(self):
        return self.toy.make_zip(valid=2, test=2)

    def make_form_data(self):
        """Return the union of the fields that the site's POST handlers require."""
        self.upload.seek(0)
        return {
            "file": self.upload,
            "track": self.values["track"][0],
            "member": self.application.pk,
            "student": self.student.pk,
            "wait": 0,  # a job changes stored files, which no rollback restores
            "invitation": self.invitation.pk,
        }
