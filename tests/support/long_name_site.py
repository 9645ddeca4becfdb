"""A `PopulatedSite` with the longest names, 1,000 entrants, and challenges in other states."""

import json
import random
import shutil
import tomllib
from datetime import timedelta
from pathlib import Path

import tomli_w
from django.core.files import File
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from django.utils import timezone

from challenge.forms.wizard_steps import STEP_TITLES
from challenge.models import (
    Challenge,
    Entrant,
    Entry,
    Evaluation,
    Membership,
    Thread,
    User,
    WizardState,
)
from challenge.usecases.analyses.label_errors import request_search
from challenge.usecases.analyses.similarity import request_comparison
from challenge.usecases.challenges.editing import configure_challenge
from challenge.usecases.challenges.uploaded_directories import start_load
from challenge.usecases.forum import posts
from challenge.usecases.leaderboards import recompute_leaderboards
from challenge.usecases.notifications.delivery import build_unsubscribe_path
from challenge.usecases.people import accounts, members
from challenge.usecases.people.roster_import import stage_roster
from challenge.usecases.publication import publishing
from challenge.usecases.wizard import workflow
from datasets.spec import parse_spec
from tests.support.challenges import ChallengeFixture, make_client, refresh_report
from tests.support.html_forms import make_upload
from tests.support.images import make_image
from tests.support.phase_site import PhaseFixture
from tests.support.populated_site import PopulatedSite
from tests.support.program_site import ProgramFixture, write_scripted_challenge
from tests.support.table_site import TableFixture
from tests.support.toy_challenge import write_toy_directory
from tests.support.wizard import Wizard, follow_job_redirect, make_uploads, upload_clinic_table

ENTRANT_COUNT = 1000
SENTENCES = "".join(f"Sentence {n} has {n * n} words.\n" for n in range(40))
COCO_ANNOTATIONS = {
    "images": [{"id": n, "weather": ["rain", "clear"][n % 2]} for n in range(40)],
    "categories": [{"id": 1}],
    "annotations": [{"image_id": n, "category_id": 1, "bbox": [0, 0, 5, 5]} for n in range(40)],
}
NATIVE_FILES = {
    "text": {"source.txt": SENTENCES, "reference.txt": SENTENCES.upper()},
    "tagging": {"test.conll": "".join(f"Ann{n} B-PER\nmet O\n\n" for n in range(40))},
    "retrieval": {"qrels.txt": "".join(f"q{n} 0 d{n} 1\n" for n in range(40))},
    "detection": {"test.json": json.dumps(COCO_ANNOTATIONS)},
}


def make_long_name(prefix, model=User, field="username"):
    """Return 150 characters with no break opportunity, or as many as the column holds."""
    return (prefix + "Unbroken" * 20)[: min(150, model._meta.get_field(field).max_length or 150)]


def add_entrants(entry, count):
    """Insert `count` participants, each with a copy of `entry` that has random results."""
    challenge, evaluation, rng = entry.challenge, entry.evaluations.get(), random.Random(0)
    names = [f"{challenge.slug}{index}" for index in range(count)]
    names[::9] = map(make_long_name, names[::9])
    users = User.objects.bulk_create(User(username=name) for name in names)
    entrants = Entrant.objects.bulk_create(
        Entrant(challenge=challenge, kind="person", user=user, name=name, pseudonym=f"P{user.pk}")
        for user, name in zip(users, names, strict=True)
    )
    Membership.objects.bulk_create(
        Membership(challenge=challenge, user=each.user, entrant=each, role="participant")
        for each in entrants
    )
    fields = Entry.objects.values().get(pk=entry.pk) | {"id": None}
    copies = [Entry(**fields | {"entrant_id": e.pk, "sender_id": e.user_id}) for e in entrants]
    for index, each in enumerate(copies):
        each.received_at -= timedelta(minutes=20 * (count - index))
        each.name = make_long_name("Entry", Entry, "name") if index % 7 == 0 else f"Model {index}"

    def randomize(node):
        if isinstance(node, dict):
            return {key: randomize(value) for key, value in node.items()}
        return rng.uniform(0.05, 0.5)

    Evaluation.objects.bulk_create(
        Evaluation(
            entry=each,
            label_version=evaluation.label_version,
            results=randomize(evaluation.results),
        )
        for each in Entry.objects.bulk_create(copies)
    )


class LongNameSite(PopulatedSite):
    """`challenge_ids` maps each state to a challenge other than `toy`. `extra_requests` lists the
    name, role, URL and POST data of each page that no route's plain URL leads to."""

    def __init__(self, directory, clock):
        super().__init__(ChallengeFixture(write_toy_directory(directory / "toy")), clock)
        self.challenge_ids, self.extra_requests = {}, []
        self._lengthen_names()
        self._add_branding()
        self._add_published_challenge(directory / "tables")
        self._add_closed_challenge(directory / "closed")
        self._add_phases(directory / "rounds")
        self._add_program_challenge(directory / "program")
        self._add_wizards()
        self._add_extra_requests()
        self._add_rejected_forms()
        refresh_report(self.toy.slug)

    def _lengthen_names(self):
        toy, challenge = self.toy, self.toy.challenge
        for user in (self.owner, self.invitee, self.applicant):
            user.username = make_long_name(user.username)
            user.save()
            challenge.entrants.filter(user=user).update(name=user.username)
        self.owner.set_password("a long passphrase")
        self.owner.save()
        self.values["username"] = [self.applicant.username]
        challenge.entrants.filter(kind="team").update(name=make_long_name("Team", Entrant, "name"))
        challenge.entries.filter(sender=self.owner).update(name=make_long_name("", Entry, "name"))
        challenge.threads.update(title=make_long_name("Thread", Thread, "title"))
        self.thread.refresh_from_db()
        posts.create_reply(toy.get_viewer(toy.organizer), self.thread, make_long_name("Reply"))
        settings = challenge.settings | {
            "title": "Agnostic Learning versus Prior Knowledge: the Challenge, Second Edition",
            "summary": "Does knowledge of the domain help?",
            "host": make_long_name("Host"),
            "prizes": [{"title": "First prize", "award": "€5,000"}],
        }
        configure_challenge(challenge, toy.organizer, parse_spec(settings))
        toy.update_settings(schedule={"closes": timezone.now() + timedelta(days=9)})
        add_entrants(Entry.objects.get(pk=self.entries[2].pk), ENTRANT_COUNT)
        recompute_leaderboards(toy.challenge)

    def _add_branding(self):
        client, url = make_client(self.toy.organizer), reverse("edit_images", args=["toy"])
        for name, size in [("logo.png", (200, 200)), ("banner.png", (2400, 600))]:
            client.post(url, {"image": make_upload(name, make_image(size=size))})
        client.post(url, {"branding": "", "logo": "logo.png", "banner": "banner.png"})
        assert self.toy.challenge.spec.banner == "banner.png"

    def _add_challenge(self, state, challenge):
        """Give the challenge the organizer and the participant that all others have."""
        challenge.memberships.filter(role="organizer").update(user=self.toy.organizer)
        challenge.entrants.filter(kind="organizer").update(user=self.toy.organizer)
        self.challenge_ids[state] = challenge.pk

    def _add_published_challenge(self, directory):
        fixture = TableFixture.create(
            directory, title="River flooding", dataset={"slice_columns": ["region"]}
        )
        members.add_participant(fixture.challenge, self.owner, None)
        entry = fixture.submit_frame(self.owner, fixture.tables.make_submission(valid=3, test=5))
        add_entrants(entry, 120)
        recompute_leaderboards(fixture.challenge)
        fixture.publish_results()
        refresh_report(fixture.slug)
        self._add_challenge("published", fixture.challenge)

    def _add_closed_challenge(self, directory):
        """It has students, similar entries, suspected label errors and a rejected reload."""
        closes = timezone.now() + timedelta(days=1)
        schedule = {"closes": closes, "time_zone": "UTC"}
        fixture = TableFixture.create(directory, slug="closed", title="Closed", schedule=schedule)
        members.add_participant(fixture.challenge, self.owner, None)
        names = [make_long_name("Copy"), "dee", "eve", "fay", "gus"]
        users = [self.owner, *map(fixture.add_participant, names)]
        for user, error_count in zip(users, (40, 41, 3, 3, 4, 5), strict=True):
            fixture.submit_frame(user, fixture.tables.make_submission(valid=2, test=error_count))
        challenge = fixture.challenge
        for user, name in zip(users[1:], [make_long_name("Student"), "Dee Student"], strict=False):
            challenge.students.create(name=name, membership=challenge.memberships.get(user=user))
        publishing.close_challenge(challenge, fixture.organizer)
        request_comparison(fixture.challenge, fixture.organizer)
        request_search(fixture.challenge, fixture.organizer)
        self._add_challenge("closed", fixture.challenge)
        settings_path = directory / "challenge.toml"
        settings = tomllib.loads(settings_path.read_text())
        settings["schedule"]["closes"] += timedelta(days=1)
        settings_path.write_text(tomli_w.dumps(settings))
        with Path(shutil.make_archive(str(directory), "zip", directory)).open("rb") as file:
            files = [File(file, "closed.zip")]
            job = start_load(self.toy.organizer, files, [], fixture.challenge, is_confirmed=False)
        refresh_report(fixture.slug)
        self.extra_requests.append(("reload", "organizer", job.get_absolute_url(), None))

    def _add_rejected_forms(self):
        invalid = dict.fromkeys(["slug", "opens", "closes", "entries_per_day", "username"], "-?")
        for route, role, arguments in [
            ("account_signup", "anonymous", []),
            ("new_thread", "participant", ["toy"]),
            ("team", "participant", ["toy"]),
            *((route, "organizer", ["toy"]) for route in ("phases", "people", "clone")),
        ]:
            url = reverse(route, args=arguments)
            self.extra_requests.append((f"{route}-errors", role, url, invalid))
        client = make_client(self.toy.organizer)
        for route in ("edit_general", "edit_schedule", "edit_rules"):
            url = reverse(route, args=["toy"])
            data = invalid | {"seen": client.get(url).context["form"].signed}
            self.extra_requests.append((f"{route}-errors", "organizer", url, data))

    def _add_phases(self, directory):
        fixture = PhaseFixture(directory)
        fixture.settings["phases"].append({"name": "announced"})
        fixture.create()
        url = reverse("edit_phase", args=["rounds", "announced"])
        self.extra_requests.append(("edit_phase-announced", "organizer", url, None))
        members.join_challenge(fixture.get_phase(), self.owner)
        fixture.submit(self.owner, "dev", valid=3)
        self._add_challenge("phase1", fixture.get_phase("development"))
        self._add_challenge("phase2", fixture.get_phase("final"))

    def _add_program_challenge(self, directory):
        fixture = ProgramFixture(write_scripted_challenge(directory, slug="program"))
        members.add_participant(fixture.challenge, self.owner, None)
        for text in ("a b c d test=crash", "a b c d valid=reject", "a b c x"):
            fixture.submit_text(self.owner, text)
        self._add_challenge("program", fixture.challenge)

    def _add_wizards(self):
        organizer = self.toy.organizer
        organizer.can_upload_programs = True
        organizer.save()
        wizard = upload_clinic_table(make_client(organizer))
        wizard.create(title=make_long_name("Draft"), slug="draft")
        draft = Challenge.objects.latest("pk")
        self.challenge_ids["draft"] = draft.pk
        url = reverse("join", args=[draft.slug], query={"code": draft.join_code})
        self.extra_requests.append(("not_launched", "applicant", url, None))
        wizards = {"table": upload_clinic_table(make_client(organizer))} | {
            task: Wizard(make_client(organizer), *make_uploads(files))
            for task, files in NATIVE_FILES.items()
        }
        self.extra_requests += [
            (f"wizard-{task}-{step}", "organizer", f"{wizard.url}?step={step}", None)
            for task, wizard in wizards.items()
            for step in STEP_TITLES
        ]
        for kind in WizardState.Kind.values:  # last, since an upload reuses an empty wizard
            url = workflow.start_wizard(organizer, kind).get_absolute_url()
            self.extra_requests.append((f"wizard-{kind}", "organizer", url, None))

    def _add_extra_requests(self):
        toy, client = self.toy, make_client(self.toy.organizer)
        data = {"dataset": "ant", "rows": "\n".join(map(str, range(150, 160)))}
        follow_job_redirect(client, client.post(reverse("correction", args=["toy"]), data))
        roster = f"name,email\n{make_long_name('Student')},two@example.org\nOne,one@example.org\n"
        staged = stage_roster(toy.challenge, SimpleUploadedFile("roster.csv", roster.encode()))
        first, second = self.entries[0].pk, self.entries[2].pk
        for route, role, query, data in [
            ("course", "organizer", f"?roster={staged.pk}", None),
            ("remove_student", "organizer", "", {"student": self.student.pk}),
            ("renew_join_code", "organizer", "", {}),
            ("ranking", "participant", "?track=agnostic", None),
            ("overview", "anonymous", "", None),
            ("embed", "anonymous", "?theme=auto", None),
            ("join", "applicant", "", None),
            ("forum", "participant", "?q=unbroken", None),
            ("entry_pair", "organizer", f"?first={first}&second={second}", None),
            ("ranking", "participant", "?entries=all&dataset=ant&page=3", None),
        ]:
            self.extra_requests.append((route, role, reverse(route, args=["toy"]) + query, data))
        job = toy.challenge.jobs.earliest("pk")
        toy.challenge.jobs.filter(pk=job.pk).update(next_url="")
        self.extra_requests += [
            ("ranking-closed", "participant", reverse("ranking", args=["closed"]), None),
            ("join", "applicant", reverse("join", args=["rounds"]), None),
            ("home", "anonymous", reverse("home"), None),
            ("api_docs", "anonymous", reverse("api:openapi-view"), None),
            ("unsubscribe", "anonymous", build_unsubscribe_path(self.owner.pk), None),
            ("login_link", "anonymous", accounts.build_login_path(self.rival), None),
        ]
