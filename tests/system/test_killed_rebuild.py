"""A rebuild that is killed leaves the previous leaderboard whole, and is retried."""

from pathlib import Path

import pytest

from tests.support.faults import KillableSite
from tests.support.live_site import get_valid_ber, load_toy, upload_entry
from tests.support.servers import wait_until

PLUGIN = Path(__file__).parents[1] / "support" / "pausing_plugin.py"
# Enough entries that requests compute nothing themselves. The sweep has to build the leaderboard.
COPY_ENTRY = """
from challenge.models import *
from challenge.results.stored_results import MAX_INLINE_ENTRIES
fields, evaluation = Entry.objects.values().get(), Evaluation.objects.get()
for number in range(30):
    entrant = Entrant.objects.create(challenge_id=1, kind="person", name=number, pseudonym=number)
    copies = [Entry(**fields | {"id": None, "entrant_id": entrant.pk}) for _ in range(20)]
    Evaluation.objects.bulk_create(
        Evaluation(entry=copy, label_version=evaluation.label_version, results=evaluation.results)
        for copy in Entry.objects.bulk_create(copies)
    )
assert Entry.objects.count() > MAX_INLINE_ENTRIES
LeaderboardState.objects.all().delete()
"""


@pytest.fixture
def site(tmp_path):
    settings = {"HELDOUT_PLUGINS": str(PLUGIN), "PAUSE_FILE": str(tmp_path / "pause")}
    site = KillableSite(tmp_path / "data", tmp_path / "site.log", **settings)
    yield site
    site.kill()


def test_worker_killed_during_swap_leaves_whole_leaderboard_and_recovers(site, tmp_path):
    token, archive = load_toy(site)
    site.start()

    def list_entry_ids(api, **query):
        query |= {"entries": "all", "limit": 1000}
        response = api.get("/challenges/toy/leaderboard", params=query)
        return [row["entry"] for row in response.json().get("items", [])]

    with site.open_api(token) as api, site.open_api() as anonymous_api:
        get_valid_ber(api, first := upload_entry(api, archive))
        wait_until(lambda: list_entry_ids(anonymous_api) == [first])
        site.run("shell", "--no-imports", "-c", COPY_ENTRY)
        wait_until(lambda: len(list_entry_ids(anonymous_api)) == 151)
        before = list_entry_ids(anonymous_api)

        (pause_file := tmp_path / "pause").touch()
        get_valid_ber(api, latest := upload_entry(api, archive))
        wait_until(pause_file.read_text)
        site.kill_child("leaderboard worker")
        pause_file.unlink()

        assert list_entry_ids(anonymous_api) == before
        assert list_entry_ids(anonymous_api, dataset="ant") == before
        assert list_entry_ids(api) == [*before, latest]
        wait_until(lambda: list_entry_ids(anonymous_api) == [*before, latest], timeout=45)
