"""Write this directory's data.zip, backup.zip, archives and responses.json.

It runs on heldout 0.1.0 (commit f3b02e8) with that release's pinned libraries, on Python 3.11:
`PYTHONPATH=CHECKOUT python write_site.py`. The files are a record of that release: add to them,
but never write them with a later one.
"""
# ruff: noqa: E402

import io
import json
import os
import shutil
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import django
import numpy as np
import time_machine

OUTPUT_DIRECTORY = Path(__file__).resolve().parent
PASSWORD = "upgrade-fixture-password"
START = datetime(2026, 12, 1, tzinfo=UTC)

os.chdir(tempfile.mkdtemp())
os.environ |= {"HELDOUT_DATA": "data", "DJANGO_SETTINGS_MODULE": "challenge.settings"}
django.setup()

from django.core.files.base import ContentFile
from django.core.management import call_command
from django.db import connection
from django.test import Client

from challenge.access import viewer_of
from challenge.files.bundles import write_folder
from challenge.files.roster_files import read_roster
from challenge.management.base import migrate
from challenge.models import Challenge, Entry, Job, User
from challenge.usecases import (
    accounts,
    announcements,
    baselines,
    corrections,
    entrants,
    exports,
    launch,
    members,
    publication,
    relabelling,
    rosters,
    setups,
    teams,
)
from challenge.usecases.account_deletion import delete_account
from challenge.usecases.challenges import configure
from challenge.usecases.entries import Upload, pick, submit_as
from challenge.usecases.similarity import request_comparison
from challenge.usecases.uncertainty import request_bootstrap
from datasets.folder import open_folder
from datasets.spec import parse_spec
from tests.challenge.browsing import Form
from tests.challenge.world import World, run_queued
from tests.toy import write_toy_folder

rng = np.random.default_rng(0)


def submit_files(challenge, user, files, track="", score=True):
    clock.shift(60)
    uploads = [(name, io.BytesIO(text.encode())) for name, text in files.items()]
    challenge = Challenge.objects.get(pk=challenge.pk)
    entry = submit_as(viewer_of(challenge, user), Upload(uploads, track))
    if score:
        run_queued()
    return Entry.objects.get(pk=entry.pk)


def submit_zip(world, user, track="agnostic", **errors):
    clock.shift(60)
    return world.enter(user, track, **errors)


def format_table(header, *columns):
    return "\n".join([header, *(",".join(map(str, row)) for row in zip(*columns, strict=True))])


def format_tables(world, track, format_labels):
    return {
        f"{dataset}_{split}.csv": format_labels(labels)
        for (each, dataset, split), labels in world.truth.items()
        if each == track and split != "train"
    }


def write_published_challenge():
    """Teams, a roster, a correction, a milestone and a published ranking."""
    rules = {"entries_per_day": 50, "team_size": 2, "last_entries": 2, "ladder_step": 0.006}
    schedule = {"milestones": [START + timedelta(hours=2)], "closes": START + timedelta(days=1)}
    path = write_toy_folder(Path("published"), slug="published", rules=rules, schedule=schedule)
    world = World(path)
    organizer = world.organizer
    configure(world.challenge, organizer, pages={"rules": "No outside data.", "faq": "Ask."})
    announcements.announce(world.challenge, organizer, "The data is online.")
    roster = b"name,email,id\nStudent One,one@example.org,001\nStudent Two,two@example.org,002\n"
    rosters.import_roster(world.challenge, read_roster(roster, "r.csv")[0], "r.csv", organizer)
    student = accounts.get_or_create_user("student")
    rosters.claim(world.challenge, world.challenge.students.first().key, student)
    names = ["founder", "teammate", "extended", "disqualified", "deleted", "unusual"]
    founder, teammate, extended, disqualified, deleted, unusual = map(world.participant, names)

    submit_zip(world, teammate, valid=9, test=30)
    teams.found(world.challenge, founder, "Team one")
    teams.accept(world.challenge, teammate, teams.invite(world.challenge, founder, "teammate").pk)
    for index, user in enumerate([founder, student, extended, disqualified, deleted, organizer]):
        for track in ("agnostic", "prior"):
            errors = {"ant": 5 + 4 * index, "bee": 24 - 3 * index}
            submit_zip(world, user, track, valid=index + len(track) % 2, test=errors, guess=0.2)
    submit_zip(world, student, only=["valid"])
    submit_zip(world, student, tracks={"bee": "prior"}, valid=1, test=12)
    call_command("run_baseline", "published", "majority", stdout=io.StringIO())
    run_queued()
    clock.shift(7200)
    publication.freeze_due_milestones()

    # This release accepted these three layouts, so they are in stored entries.
    def format_text_ids(labels):
        return format_table("prediction,customer_id", labels, (f"C{n}" for n in range(len(labels))))

    def format_class_probabilities(labels):
        return format_table("prediction,score", labels, rng.uniform(0.5, 1, len(labels)).round(3))

    def format_labels(labels):
        return format_table("prediction", labels)

    for track, formatter in [
        ("prior", format_labels),
        ("agnostic", format_text_ids),
        ("agnostic", format_class_probabilities),
    ]:
        submit_files(world.challenge, unusual, format_tables(world, track, formatter), "agnostic")

    relabelling.start_correction(world.challenge, organizer, dataset="ant", rows="61\n150\n151")
    run_queued()
    corrections.apply(world.challenge, organizer)
    entrants.set_disqualified(world.viewer(disqualified).entrant, True, "Outside data", organizer)
    entrants.extend(world.viewer(extended).entrant, START + timedelta(days=2), organizer)
    entrants.set_extra_tries(world.viewer(student).entrant, 2, organizer)
    delete_account(deleted)
    clock.shift(timedelta(days=1))
    submit_zip(world, extended, valid=2, test=9)
    clock.shift(timedelta(days=1))
    publication.publish_places(world.challenge.snapshots.get(), organizer)
    publication.publish(world.challenge, organizer)
    run_queued()
    submit_zip(world, student, valid=1, test=3)
    request_comparison(world.challenge, organizer)
    exports.start_export(world.challenge, organizer)
    run_queued()


def begin_setup(owner, slug):
    """A wizard setup of two tables, with its job queued."""
    size = rng.integers(1, 100, 200)
    colour = np.array(["red", "green", "blue"])[(size + rng.integers(0, 40, 200)) // 47]
    price = 100_000 + 1000 * size + rng.integers(0, 30_000, 200)
    ids, noise = rng.permutation(200) + 1, rng.random(200).round(3)
    tables = {
        "colours.csv": format_table("size,noise,colour", size, noise, colour),
        "prices.csv": format_table("id,size,noise,price", ids, size, noise, price),
    }
    setup = setups.begin(owner, "tables")
    setups.add_files(setup, [ContentFile(text.encode(), name) for name, text in tables.items()])
    client = Client(headers={"host": "localhost"})
    client.force_login(owner)
    form = Form.at(client, setup.get_absolute_url(), "create")
    assert form.send("create", title=slug.title(), slug=slug).status_code == 302


def write_open_challenge(owner):
    """Made by the wizard, with a correction under review, a queued entry and queued jobs."""
    begin_setup(owner, "open")
    run_queued()
    challenge = Challenge.objects.get(slug="open")
    rules = {"rules": challenge.settings["rules"] | {"counted": "picked", "last_entries": 1}}
    access = {"access": challenge.settings["access"] | {"pseudonyms": True}}
    configure(challenge, owner, parse_spec(challenge.settings | rules | access))
    launch.launch(challenge, owner)
    challenge = Challenge.objects.get(slug="open")
    write_folder(challenge, Path("open"))
    with open_folder("open") as directory:
        labels = {
            f"{name}_{split}": view.read_labels(split)
            for (_, name), view in directory.views.items()
            for split in ("valid", "test")
        }
        view = directory.views["main", "prices"]
        corrected_row = f"{int(view.read_order('test')[0])}, 150000"

    def format_entry(header):
        files = {}
        for stem, values in labels.items():
            if stem.startswith("colours"):
                values = np.where(rng.random(len(values)) < 0.7, values, "red")
                files[f"{stem}.resu"] = "\n".join(values)
            else:
                values = (values + rng.normal(0, 9000, len(values))).astype(int)
                files[f"{stem}.csv"] = format_table(header, range(1, len(values) + 1), values)
        return files

    for name in ("student", "founder"):
        user = User.objects.get(username=name)
        members.join(challenge, user)
        first = submit_files(challenge, user, format_entry("id,prediction"))
        submit_files(challenge, user, format_entry(",prediction"))
    pick(viewer_of(challenge, user), first, True)
    relabelling.start_correction(challenge, owner, dataset="prices", rows=corrected_row)
    run_queued()
    call_command("export_challenge", "open", OUTPUT_DIRECTORY / "archive-open.zip")

    submit_files(challenge, user, format_entry("id,prediction"), score=False)
    baselines.start_baseline(challenge, "majority", "main", owner)
    for start in (launch.start_check, request_comparison, request_bootstrap, exports.start_export):
        start(challenge, owner)
    begin_setup(owner, "queued")


def write_unedited_challenge():
    """Loaded by command, and never edited on the site."""
    call_command("load_challenge", write_toy_folder(Path("unedited"), slug="unedited"))


def list_urls():
    for challenge in Challenge.objects.filter(slug__in=["published", "open"]):
        api, pages = f"/api/v1/challenges/{challenge.slug}", f"/c/{challenge.slug}"
        yield from (api, f"{api}/announcements", f"{api}/data", f"{pages}/manage/course/links.csv")
        for split in ("valid", "test"):
            for track in challenge.spec.tracks:
                for dataset in ["", *(each.name for each in challenge.spec.datasets)]:
                    query = f"split={split}&track={track}&dataset={dataset}"
                    yield f"{api}/leaderboard?{query}&entries=all"
        yield from (
            f"/api/v1/entries/{pk}" for pk in challenge.entries.values_list("pk", flat=True)
        )


def record_responses(token):
    client = Client(headers={"host": "localhost", "Authorization": f"Bearer {token}"})
    client.force_login(User.objects.get(username="host"))
    responses = {}
    for url in list_urls():
        response = client.get(url)
        assert response.status_code == 200, url
        responses[url] = (
            response.json() if url.startswith("/api/") else response.getvalue().decode()
        )
    fingerprints = {
        challenge.slug: list(challenge.fingerprints.values_list("labels", "rules"))
        for challenge in Challenge.objects.filter(slug__in=["published", "open"])
    }
    jobs = list(Job.objects.order_by("pk").values_list("pk", "status"))
    return {"token": token, "responses": responses, "fingerprints": fingerprints, "jobs": jobs}


for old in OUTPUT_DIRECTORY.glob("[abd]*.zip"):
    old.unlink()
with time_machine.travel(START) as clock:
    migrate()
    accounts.ensure_operator()
    operator = User.objects.create_superuser("host", password=PASSWORD)
    operator.can_create_challenges = True
    operator.save()
    token = accounts.create_token(operator, "upgrade")
    write_published_challenge()
    call_command("export_challenge", "published", OUTPUT_DIRECTORY / "archive-published.zip")
    shutil.make_archive(OUTPUT_DIRECTORY / "directory", "zip", "published")
    write_unedited_challenge()
    write_open_challenge(operator)
    call_command("backup", OUTPUT_DIRECTORY / "backup.zip")
    connection.close()
    shutil.make_archive(OUTPUT_DIRECTORY / "data", "zip", "data")
    run_queued()
    recorded = record_responses(token)
(OUTPUT_DIRECTORY / "responses.json").write_text(json.dumps(recorded, sort_keys=True) + "\n")
