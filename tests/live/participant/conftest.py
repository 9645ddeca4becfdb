"""One running site for the client, the starter script and the API."""

import itertools
import json
from types import SimpleNamespace

import pytest

from client import cli
from tests.support.table_datasets import write_table_challenge
from tests.support.toy_challenge import read_ground_truth, write_toy_directory
from tests.support.zoo_challenge import write_zoo_directory

# One process, since each start of the command takes over a second.
LOAD_AND_CREATE_USERS = """
import io
from django.core.management import call_command
from challenge.models import Challenge
from challenge.usecases.people import accounts, members
for directory in {directories}:  # the zoo's tables are trivial, and so count as leaks
    call_command("load_challenge", directory, "--accept-leaks", stdout=io.StringIO())
for number in range(40):
    user = accounts.get_or_create_user(f"user{{number}}")
    for challenge in Challenge.objects.exclude(slug="tables"):
        members.add_participant(challenge, user, by=None)
    print(accounts.create_token(user, "tests"))
"""


@pytest.fixture(scope="package")
def live(tmp_path_factory, make_migrated_site):
    """Serves three challenges. `users` yields a fresh participant of `toy` and `zoo`."""
    root = tmp_path_factory.mktemp("participant")
    site = make_migrated_site(root / "data")
    toy = write_toy_directory(root / "toy")
    site.truth = read_ground_truth(toy)
    site.tables = write_table_challenge(root / "tables", rules={"entries_per_day": 9})
    directories = map(str, [site.tables.root, toy, write_zoo_directory(root / "zoo")])
    script = LOAD_AND_CREATE_USERS.format(directories=list(directories))
    tokens = site.run("shell", "--no-imports", "-c", script).stdout.split()
    site.users = zip((f"user{n}" for n in itertools.count()), tokens, strict=False)
    with site.serve():
        yield site


@pytest.fixture
def user(live):
    name, token = next(live.users)
    with live.open_api(token) as api:
        yield SimpleNamespace(name=name, token=token, api=api)


@pytest.fixture
def heldout(live, user, home, capsys):
    """Run a command as a logged-in participant in an empty directory, and check its exit code."""

    def run_command(*arguments, code=0):
        capsys.readouterr()
        exit_code = cli.main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert exit_code == code, out + err
        return json.loads(out) if "--json" in arguments else err if code else out

    run_command("login", live.url, "--token", user.token)
    return run_command
