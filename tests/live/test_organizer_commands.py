"""An organizer runs a whole challenge on a real server, with the client's commands alone."""

import json
import random
import shutil
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import client
from archive.verification import verify_archive
from client import cli
from tests.support.live_site import get_valid_ber, upload_entry
from tests.support.toy_challenge import make_entry_zip, read_ground_truth, write_toy_directory

pytestmark = pytest.mark.full_size


@pytest.fixture
def heldout(migrated_site, home, capsys):
    token = migrated_site.create_token("host", "--organizer")

    def run_action(*arguments, code=0):
        capsys.readouterr()
        exit_code = cli.main(["organize", *map(str, arguments)])
        out, err = capsys.readouterr()
        assert exit_code == code, out + err
        return json.loads(out) if "--json" in arguments else out + err if code else out

    with migrated_site.serve():
        client.login(migrated_site.url, token)
        run_action.token = token
        yield run_action


def test_challenge_from_creation_to_next_term(heldout, migrated_site):
    site, directory = migrated_site, write_toy_directory(Path("toy"), access={"draft": True})
    (directory / "notes.bin").write_bytes(random.Random(0).randbytes(20 << 20))  # three chunks
    assert "Toy challenge (toy): draft." in heldout("create", directory)
    assert "already a challenge" in heldout("create", directory, code=1)
    closes = datetime.now(UTC).replace(microsecond=0) + timedelta(days=1)
    changes = ["title=2027", "access.join=approval", f"schedule.closes={closes.isoformat()}"]
    assert {'title="2027"', 'access.join="approval"'} <= set(
        heldout("settings", "toy", *changes).splitlines()
    )
    assert heldout("launch", "toy") == "toy: open.\n"
    Path("faq.md").write_text("Ask **us**.\n\nOr not.", encoding="utf-16")
    heldout("pages", "toy", "Q/A 100%", "faq.md")
    assert heldout("pages", "toy", "Q/A 100%") == "Ask **us**.\n\nOr not.\n"
    assert "Kept as edited on the site" in heldout("reload", "toy", directory)
    heldout("announce", "toy", "Welcome")

    with site.open_api(site.create_token("ann")) as ann:
        assert ann.get("/challenges/toy/announcements").json()["items"][0]["text"] == "Welcome"
        ann.post("/challenges/toy/join", data={"accept_rules": True}).raise_for_status()
        assert "ann " in heldout("members", "toy", "--role", "applicant")
        heldout("admit", "toy", "ann")
        entry = make_entry_zip(read_ground_truth(directory), valid=4).read()
        assert get_valid_ber(ann, upload_entry(ann, entry)) == 0.1
    until = (closes + timedelta(days=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
    assert until in heldout("extend", "toy", "ann", until)
    assert heldout("extend", "toy", "ann", "none", "--json")["extended_until"] is None
    assert "Copied" in heldout("disqualify", "toy", "ann", "Copied")
    assert "Copied" not in heldout("reinstate", "toy", "ann", "Appeal")

    Path("roster.csv").write_text("Name,Email\nBob Two,bob@example.edu\n")
    assert "Imported: 1 new" in heldout("roster", "toy", "roster.csv")
    assert f"{site.url}/c/toy/" in heldout("roster", "toy")
    heldout("gradebook", "toy", "--format", "moodle", "--assignment", "Lab 3")
    assert Path("toy-moodle.csv").read_text().splitlines() == [
        "Email address,Full name,Lab 3",
        "bob@example.edu,Bob Two,-",
    ]
    with zipfile.ZipFile(heldout("entries", "toy", "--json")["file"]) as entries:
        assert entries.read(entries.namelist()[0]) == entry

    assert "Changed labels: 2." in heldout("correct", "toy", "--dataset", "ant", "--row", "150")
    assert heldout("apply_correction", "toy") == "The correction is applied.\n"
    assert "--yes" in heldout("close", "toy", code=1)
    heldout("close", "toy", "--yes")
    assert heldout("publish", "toy", "--yes") == "toy: published.\n"
    heldout("release_labels", "toy", "--yes")
    heldout("export", "toy", "--to", "audit.zip")
    assert verify_archive(Path("audit.zip")).is_valid
    assert "has released the labels" in heldout("clone", "toy", "toy-2", code=1)
    assert client.organize("toy-2").get_page("Q/A 100%")["text"].startswith("Ask")
    assert "Creating the challenge: done." in heldout("job", 1)
    assert not list(Path().glob(".heldout-*"))


def test_one_plain_request_creates_a_challenge_from_a_large_zip(heldout, migrated_site):
    directory = write_toy_directory(Path("toy"))
    (directory / "notes.bin").write_bytes(random.Random(0).randbytes(70 << 20))
    zipped = Path(shutil.make_archive("toy", "zip", directory))
    participant_token = migrated_site.create_token("host")
    for token, status in [(participant_token, 403), (heldout.token, 201), (heldout.token, 422)]:
        with migrated_site.open_api(token) as api, zipped.open("rb") as file:
            response = api.post("/challenges", files={"file": file})
            assert response.status_code == status, response.text
    assert client.organize("toy").get_settings()["access"]["draft"] is False
