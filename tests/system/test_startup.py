"""Start-up on a damaged database, and on all interfaces with no HELDOUT_URL."""

import socket
import sqlite3
import subprocess
from contextlib import closing

import httpx

from tests.support.live_site import get_startup_error


def test_truncated_database_or_damaged_page_stops_startup_with_the_fix(site):
    site.environment.pop("DATABASE_URL", None)
    site.run("add_user", "ann")
    (site.data / "files").mkdir()
    path = site.data / "heldout.sqlite3"
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'challenge_evaluation'"
        [[page_number]], [[page_size]] = (
            database.execute(query),
            database.execute("PRAGMA page_size"),
        )
    intact = path.read_bytes()
    bad_page = intact[: (page_number - 1) * page_size].ljust(page_number * page_size, b"\xff")
    for content in (b"", bad_page + intact[len(bad_page) :]):
        path.write_bytes(content)
        error = get_startup_error(site)
        assert (str(path) in error, "heldout restore" in error) == (True, True)
        assert path.read_bytes() == content


def test_all_interfaces_are_served_without_a_public_url(site):
    def get_page(host):
        loopback_url = f"http://127.0.0.1:{printed_url.port}/account/login/"
        return httpx.get(loopback_url, headers={"Host": host}, timeout=60)

    command = [*site.command, "web", "--host=0.0.0.0", "--port=0"]
    with subprocess.Popen(command, env=site.environment, stdout=subprocess.PIPE) as process:
        try:
            printed_url = httpx.URL(process.stdout.readline().split()[-1].decode())
            socket.create_server((printed_url.host, 0)).close()  # fails unless the address is local
            # A container does not know its host's address, so any IP address must be accepted.
            hosts = [printed_url.host, "192.0.2.7:80", "[2001:db8::7]", socket.gethostname()]
            assert [get_page(host).status_code for host in hosts] == [200] * 4
            for host in ("other.example", "192.0.2.7.other.example"):
                response = get_page(host)
                assert (response.status_code, "HELDOUT_URL" in response.text) == (400, True)
        finally:
            process.terminate()
