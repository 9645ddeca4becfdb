"""Steps that the live and system tests take on a `Site`."""

import socket

from tests.support.servers import wait_until_scored
from tests.support.toy_challenge import make_entry_zip, read_ground_truth, write_toy_directory


def load_toy(site):
    """Return a participant's token and an entry with a validation BER of 0.1."""
    directory = write_toy_directory(site.data.parent / "toy", rules={"entries_per_day": 10_000})
    site.run("load_challenge", directory)
    return site.create_token("ann", "--join=toy"), make_entry_zip(
        read_ground_truth(directory), valid=4
    ).read()


def upload_entry(api, archive):
    response = api.post(
        "/challenges/toy/entries",
        files={"file": ("entry.zip", archive)},
        data={"track": "agnostic"},
    )
    assert response.status_code == 201, response.text
    return response.json()["id"]


def get_valid_ber(api, entry_id):
    return wait_until_scored(api, entry_id)["results"]["ant"]["valid"]["ber"]


def get_startup_error(site):
    """The port is in use, so the command exits even if it accepts the data directory."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = site.run("serve", f"--port={listener.getsockname()[1]}", check=False)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    return result.stderr
