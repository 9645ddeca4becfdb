import socket
import sqlite3
from contextlib import closing

import httpx

from tests.support.servers import Site, wait_until

COUNT_JOINS = """
from django.db.models import F
from challenge.models import Membership
rows = Membership.objects.filter(challenge__slug="loans", role="participant")
late = rows.filter(joined_at__gt=F("entrant__entries__received_at"))
print(len(rows.dates("joined_at", "day")), late.count())
"""


def test_demo_populates_an_empty_site_once(tmp_path):
    site = Site(tmp_path / "data")

    def list_reference_rows(track):
        return api.get("/challenges/alvspk/leaderboard", params={"track": track}).json()["items"]

    with site.serve("--demo"), site.open_api() as api:
        assert "synthetic data" in httpx.get(f"{site.url}/c/alvspk/ranking/").text
        wait_until(
            lambda: list_reference_rows("agnostic") and list_reference_rows("prior"), timeout=300
        )
        assert list_reference_rows("agnostic")[0]["kind"] == "reference"
        rows = api.get("/challenges/loans/leaderboard").json()["items"]
        ranked = [row for row in rows if row["place"]]
        assert len(ranked) == 24
        assert all(row["entrant"].startswith("simulated-") for row in ranked)
        assert ranked[0]["results"]["loans"]["valid"]["auc"] > 0.7
        assert "Simulated question" in httpx.get(f"{site.url}/c/loans/forum/").text
        join_days, late_count = site.run("shell", "--no-imports", "-c", COUNT_JOINS).stdout.split()
        assert (int(join_days) > 3, late_count) == (True, "0")
    with site.serve("--demo"), site.open_api() as api:
        assert api.get("/challenges").json()["count"] == 2


def test_busy_port_is_reported_before_the_build(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as occupant:
        port = occupant.getsockname()[1]
        result = Site(tmp_path / "data").run("serve", "--demo", "--port", port, check=False)
    assert result.returncode == 1
    assert result.stderr.startswith(f"Cannot listen on 127.0.0.1 port {port}")


def test_database_error_during_the_build_has_no_traceback(tmp_path):
    path = tmp_path / "site.sqlite3"
    site = Site(tmp_path / "data", DATABASE_URL=f"sqlite:///{path}")
    site.run("add_user", "ann")
    with closing(sqlite3.connect(path)) as database:
        database.execute("DROP TABLE challenge_auditlogentry")  # only the build writes to it
    result = site.run("serve", "--demo", "--port=0", check=False)
    assert result.returncode == 1
    assert "The database reported an error" in result.stderr
    assert "Traceback" not in result.stderr
