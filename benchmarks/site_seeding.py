"""Bulk insertion inside a benchmark's site. It runs in this checkout and in release 0.1.0, so it
imports only the names that both have."""

import hashlib
import json
import re
import secrets
import time
from datetime import timedelta

from django.db import connection, transaction
from django.db.models import F, Max, Model
from django.test import Client
from django.utils import timezone

from challenge.models import Challenge, Entrant, Entry, Evaluation, Job, Membership, Token, User

IS_RELEASED = hasattr(Challenge, "overhaul")
HISTORY_DAYS = 100
SQL = {
    "sqlite": {
        "random": "printf('%%.15f', (random() & 1073741823) / 1073741824.0)",
        "time": "datetime(%s, '+' || (n * {step}) || ' seconds')",
        "json": "{}",
    },
    "postgresql": {
        "random": "random()",
        "time": "%s::timestamptz + n * {step} * interval '1 second'",
        "json": "({})::jsonb",
    },
}


def create_users(entrant_count: int) -> None:
    """Print every token, and the sessions of the organizer and of the first and last entrants."""
    challenge = Challenge.objects.get()
    names = ["organizer", *(f"entrant{number}" for number in range(entrant_count))]
    tokens = [f"heldout_{secrets.token_hex(20)}" for _ in names]
    with transaction.atomic():
        users = User.objects.bulk_create(User(username=name) for name in names)
        Token.objects.bulk_create(
            Token(user=user, name="benchmark", digest=hashlib.sha256(token.encode()).hexdigest())
            for user, token in zip(users, tokens, strict=True)
        )
        kinds = ["organizer", *["person"] * entrant_count]
        owners = [{} if IS_RELEASED else {"user": user} for user in users]
        entrants = Entrant.objects.bulk_create(
            Entrant(challenge=challenge, kind=kind, name=name, pseudonym=name.title(), **owner)
            for owner, kind, name in zip(owners, kinds, names, strict=True)
        )
        roles = ["organizer", *["participant"] * entrant_count]
        Membership.objects.bulk_create(
            Membership(challenge=challenge, user=user, entrant=entrant, role=role)
            for user, entrant, role in zip(users, entrants, roles, strict=True)
        )
    sessions = {}
    for index in (0, 1, entrant_count):
        (client := Client()).force_login(users[index])
        sessions[index] = client.cookies["sessionid"].value
    print(json.dumps({"tokens": tokens, "sessions": sessions}))


def copy_entries(totals: list[tuple[int, int]], entrant_count: int) -> None:
    """For each (entry id, total), copy that entry with random results until there are `total`."""
    with transaction.atomic():
        for entry_id, total in totals:
            _copy_entry(entry_id, total - Entry.objects.count(), entrant_count)
    _invalidate_results()


def add_entrant_entries(entry_id: int, count: int) -> None:
    """Give the first entrant `count` copies. The next change to its entries stores their scores."""
    _copy_entry(entry_id, count, 1)


def delete_entries(after_id: int) -> None:
    Entry.objects.filter(pk__gt=after_id).delete()
    _invalidate_results()


def wait_for_job(pattern: str) -> None:
    """Print the seconds from creation to completion of the last job whose title has `pattern`."""
    job = Job.objects.filter(title__iregex=pattern).latest("pk")
    while not job.finished_at:
        time.sleep(0.2)
        job.refresh_from_db()
    assert job.status == "done", job.error
    print((job.finished_at - job.created_at).total_seconds())


def update_statistics() -> None:
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")  # as autovacuum does on a site that grows gradually


def _copy_entry(entry_id: int, count: int, entrant_count: int) -> None:
    """The copies are spread over the first `entrant_count` entrants and over HISTORY_DAYS."""
    if count <= 0:
        return
    sql, entry_table = SQL[connection.vendor], Entry._meta.db_table
    first_entrant = Entrant.objects.filter(kind="person").earliest("pk").pk
    last_id = Entry.objects.aggregate(id=Max("pk"))["id"]
    start = f"{timezone.now() - timedelta(days=HISTORY_DAYS + 1):%Y-%m-%d %H:%M:%S}"
    received = sql["time"].format(step=HISTORY_DAYS * 86400 // count)
    series = "WITH RECURSIVE series(n) AS "
    series += f"(SELECT 0 UNION ALL SELECT n + 1 FROM series WHERE n < {count - 1})"
    overrides = {
        "entrant_id": f"{first_entrant} + n %% {entrant_count}",
        "idempotency_key": "''",
        "received_at": received,
        "finished_at": received,
    }
    source = f"FROM series CROSS JOIN {entry_table} original WHERE original.id = {entry_id}"
    _insert_rows(Entry, series, overrides, source, [start, start])

    original = Evaluation.objects.get(entry=entry_id)
    parts = re.split(r"(?<=: )-?\d[\d.e+-]*", json.dumps(original.results))
    results = f" || {sql['random']} || ".join(f"'{part}'" for part in parts)
    overrides = {"entry_id": "copy.id", "results": sql["json"].format(results)}
    source = f"FROM {entry_table} copy CROSS JOIN {Evaluation._meta.db_table} original "
    source += f"WHERE copy.id > {last_id} AND original.id = {original.pk}"
    _insert_rows(Evaluation, "", overrides, source, [])


def _insert_rows(
    model: type[Model], prefix: str, overrides: dict[str, str], source: str, parameters: list[str]
) -> None:
    """INSERT … SELECT. A column without an expression in `overrides` is copied from `original`."""
    columns = [str(field.column) for field in model._meta.concrete_fields if not field.primary_key]
    names = ", ".join(f'"{column}"' for column in columns)
    values = ", ".join(overrides.get(column, f'original."{column}"') for column in columns)
    statement = f"{prefix} INSERT INTO {model._meta.db_table} ({names}) SELECT {values} {source}"
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)


def _invalidate_results() -> None:
    update_statistics()
    challenge = Challenge.objects.get()
    challenge.snapshots.all().delete()  # the sweep freezes the milestone again
    if IS_RELEASED:
        Challenge.objects.update(revision=F("revision") + 1, overhaul=F("revision") + 1)
