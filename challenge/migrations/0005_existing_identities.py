"""Fill the fields of the `identities` migration for existing rows. No score or rank changes.

Entrants whose accounts are already deleted keep counting, as their deletion page stated.
"""

from typing import Any

from django.db import migrations
from django.db.models import F


def link_personal_entrants(apps: Any, schema_editor: Any) -> None:
    entrants = apps.get_model("challenge", "Entrant").objects.filter(
        kind__in=["person", "organizer"]
    )
    members = apps.get_model("challenge", "Membership").objects
    for challenge_id, user_id, name in members.values_list("challenge", "user", "user__username"):
        person = entrants.filter(challenge=challenge_id, name=name).latest("pk")
        entrants.filter(pk=person.pk).update(user=user_id)


def vouch_for_added_users(apps: Any, schema_editor: Any) -> None:
    users = apps.get_model("challenge", "User").objects
    users.filter(tokens__name="add_user").update(is_vouched_for=True)


def pseudonymize_teams_without_members(apps: Any, schema_editor: Any) -> None:
    teams = apps.get_model("challenge", "Entrant").objects.filter(kind="team", memberships=None)
    challenges = apps.get_model("challenge", "Challenge").objects.filter(entrants__in=teams)
    challenges.update(revision=F("revision") + 1)  # invalidates ETags
    teams.update(name=F("pseudonym"))


class Migration(migrations.Migration):
    # Separate from the schema change: PostgreSQL rejects DDL on a table with pending triggers.
    dependencies = [("challenge", "0004_identities")]

    operations = [
        migrations.RunPython(function, migrations.RunPython.noop)
        for function in (
            link_personal_entrants,
            vouch_for_added_users,
            pseudonymize_teams_without_members,
        )
    ]
