import re
import shutil
import zipfile
from pathlib import Path

import httpx
import numpy as np
import pytest

import client
from tests.support.toy_challenge import make_entry_zip

pytestmark = pytest.mark.full_size


def unpack_entry(live, directory, track="agnostic", **errors):
    with zipfile.ZipFile(make_entry_zip(live.truth, track, **errors)) as archive:
        archive.extractall(directory)


def list_own_entries(user):
    return user.api.get("/challenges/toy/entries", params={"mine": True}).json()["items"]


def test_login_checks_the_token_and_stores_it_privately(heldout, live, user, monkeypatch):
    assert "wrong or revoked" in heldout("login", live.url, "--token", "heldout_no", code=1)
    assert heldout("download", "toy", "--json")["challenge"] == "toy"  # the good one was kept

    monkeypatch.setattr("getpass.getpass", lambda prompt: f" {user.token}\r")
    result = heldout("login", f"{live.url}/c/toy/data/", "--json")
    assert (result["site"], result["username"]) == (live.url, user.name)
    assert Path(result["stored_in"]).stat().st_mode & 0o777 == 0o600

    other, token = next(live.users)
    monkeypatch.setenv("HELDOUT_TOKEN", token)
    assert f"as {other}." in heldout("login", live.url)


def test_download_fetches_one_track_or_all_and_keeps_edits(heldout, live, home, monkeypatch):
    assert "python toy/prior/starter.py" in heldout("download", "toy", "--track", "Prior")
    assert {path.name for path in (home / "toy").iterdir()} == {"prior", "heldout.json"}
    bee = client.load_dataset("toy/prior/BEE")
    assert bee.labels().tolist() == live.truth["prior", "bee", "train"].tolist()

    Path("toy/prior/starter.py").write_text("mine")
    bee.path("test").write_text("corrupted")
    monkeypatch.chdir("toy/prior/BEE")
    heldout("download", "--track", "all")
    monkeypatch.chdir(home)
    assert Path("toy/prior/starter.py").read_text() == "mine"
    assert bee.features("test").shape == (100, 4)
    assert {path.name for path in (home / "toy/agnostic").iterdir()} == {
        *("ANT", "BEE", "heldout.json", "starter.py")
    }


def test_download_rejects_ambiguous_arguments_and_writes_nothing(heldout, home):
    assert "has: zoo, toy, tables" in heldout("download", code=1)
    assert "no challenge 'toys'" in heldout("download", "toys", code=1)
    assert "agnostic, prior" in heldout("download", "toy", "--track", "raw", code=1)
    assert list(home.iterdir()) == []
    heldout("download", "toy", "--to", "here")
    assert "something else" in heldout("download", "zoo", "--to", "here", code=1)


def test_submit_sends_only_the_predictions_and_prints_the_results(heldout, live, user):
    heldout("download", "toy")
    unpack_entry(live, "toy/prior/out", "prior", valid={"ant": 4, "bee": 10})
    Path("toy/prior/ant_model.pkl").write_text("weights")
    Path("toy/prior/notes.txt").write_text("diary")

    output = heldout("submit", "toy/prior", "--name", "First", "--method", "By r\udcfcle é")
    assert "First (toy, prior track): scored" in output
    assert re.search(r"ANT +0.0000 +1.0000 +0.1000 +0.9000\nBEE .* 0.2500 +0.7500\n", output)
    assert "Tries left: 4." in output
    [entry] = list_own_entries(user)
    assert entry["method"] == "By r?le é"  # a shell in another encoding loses only a letter
    Path("sent.zip").write_bytes(user.api.get(f"/entries/{entry['id']}/file").content)
    with zipfile.ZipFile("sent.zip") as sent:
        non_empty = {info.filename for info in sent.filelist if info.file_size}
    assert non_empty == {f"out/{path.name}" for path in Path("toy/prior/out").iterdir()}


def test_archives_and_loose_files_score_equally(heldout, live, monkeypatch):
    heldout("download", "toy", "--track", "agnostic")
    monkeypatch.chdir("toy/agnostic")
    unpack_entry(live, "out", valid=2)
    archive = shutil.make_archive("../../packed", "gztar", "out")  # outside the download
    for paths in ([archive], sorted(Path("out").iterdir())):
        entry = heldout("submit", *paths, "--json")
        assert (entry["results"]["bee"]["valid"]["ber"], entry["counted"]) == (0.05, True)


def test_ambiguous_track_is_rejected(heldout, live, user):
    heldout("download", "toy")
    unpack_entry(live, "toy/out", only=["valid"])
    assert "--track agnostic or prior" in heldout("submit", "toy/out", code=1)
    assert "Choose with --track" in heldout("submit", "toy/agnostic", "toy/prior", code=1)
    assert list_own_entries(user) == []
    options = ["--track", "agnostic", "--dataset-track", "bee=prior", "--no-wait", "--json"]
    assert heldout("submit", "toy/out", *options)["tracks"] == {"ant": "agnostic", "bee": "prior"}


def test_rejection_lists_every_problem_and_spends_no_quota(heldout, live):
    unpack_entry(live, "out")
    Path("out/ant_test.resu").write_text("1\n" * 7)
    Path("out/bee_test.resu").rename("out/bee_testing.csv")
    arguments = ["out", "--challenge", "toy", "--track", "agnostic"]
    problems = heldout("submit", *arguments, "--json", code=1)["problems"]
    assert {problem["file"] for problem in problems} == {"ant_test.resu", "bee_testing.csv"}
    assert len(heldout("check_entry", *arguments, code=1).splitlines()) == 2

    Path("out/ant_test.resu").unlink()
    Path("out/bee_testing.csv").unlink()
    output = heldout("check_entry", *arguments)
    assert "lacks ant_test, bee_test" in output
    assert "Tries left: 5." in output


def test_lost_response_is_retried_and_creates_one_entry(heldout, live, user, monkeypatch):
    send, lost = httpx.HTTPTransport.handle_request, []

    def drop_first_post_response(transport, request):
        response = send(transport, request)
        if request.method == "POST" and not lost:
            lost.append(response.status_code)
            response.close()
            raise httpx.ReadError("connection reset")
        return response

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", drop_first_post_response)
    unpack_entry(live, "out")
    entry = heldout("submit", "out", "--challenge", "toy", "--track", "agnostic", "--json")
    assert (lost, entry["status"], entry["tries"]["left"]) == ([201], "scored", 4)
    assert len(list_own_entries(user)) == 1


def test_leaderboard_escapes_control_characters_in_names(heldout, live, user, monkeypatch):
    heldout("download", "toy", "--track", "prior")
    monkeypatch.chdir("toy/prior")
    unpack_entry(live, ".", "prior", valid={"ant": 0, "bee": 8})
    heldout("submit", ".", "--name", "\x1b[2J[red]é\n1 me\u202e")
    assert re.search(
        rf"{user.name} +\?\[2J\[red\]é 1 me\? .* 0.0000 +0.2000\n", heldout("leaderboard")
    )
    assert re.search(r"BEE ber +BEE auc\n", heldout("leaderboard", "--dataset", "BEE"))
    leaderboard = user.api.get("/challenges/toy/leaderboard", params={"track": "prior"}).json()
    assert heldout("leaderboard", "--json")["items"] == leaderboard["items"]
    assert "secret" in heldout("leaderboard", "--split", "test", code=1)


def test_python_api_loads_and_submits_arrays(heldout, live):
    client.download("toy", track="agnostic")
    challenge = client.open_challenge("toy/agnostic")
    valid = challenge.dataset("ant").features("valid").sum(axis=1)
    truth = live.truth["agnostic", "ant", "valid"]
    entry = challenge.submit(
        {
            ("ant", "valid"): client.Prediction(valid > 260, valid),
            ("bee", "valid"): [1] * 40,
        }
    )
    assert entry["results"]["ant"]["valid"]["ber"] == np.mean((valid > 260) != (truth == 1))
    assert entry["results"]["bee"]["valid"]["ber"] == 0.5
    with pytest.raises(client.InputError, match=r"ant_valid\.resu"):
        challenge.check_entry({("ant", "valid"): [1, -1]})
