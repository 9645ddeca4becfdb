"""Token handling, and responses from a misbehaving site."""

import hashlib
import io
import zipfile
from pathlib import Path

import pytest

import client
from client import cli
from client.origin import Origin

DETAILS = {
    "tracks": ["main"],
    "datasets": [{"name": "ant", "metrics": ["ber"]}],
    "released_labels": [],
    "max_upload_bytes": 1000,
    "tries": {"left": 5, "resets_at": None},
}
TOY = {
    "/challenges/toy": DETAILS,
    "/challenges/toy/data": {"count": 1, "items": [{"track": "main", "dataset": "ant", "size": 9}]},
    "/challenges/toy/starter": b"pass",
}
QUEUED = {"id": 7, "status": "queued", "tries": {"left": 4, "resets_at": None}}


def make_zip(*names):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in names:
            archive.writestr(name, "from the archive")
    return content.getvalue()


def test_token_is_not_sent_to_another_site(start_stub_server, home, monkeypatch):
    own, other = start_stub_server(TOY), start_stub_server(TOY)
    client.login(own.url, "stored")
    monkeypatch.setenv("HELDOUT_TOKEN", "from-the-environment")
    Origin(other.url, "toy", "main").write_file(home)
    client.open_challenge().details()
    client.open_challenge(slug="toy", site=own.url).details()
    monkeypatch.setenv("HELDOUT_URL", own.url)
    client.open_challenge().details()
    client.open_challenge(slug="toy", site=own.url).details()
    assert [headers["Authorization"] for headers in other.request_headers] == [None, None]
    sent = [headers["Authorization"] for headers in own.request_headers]
    assert sent == ["Bearer stored", "Bearer stored", "Bearer from-the-environment"]


def test_redirect_is_reported_and_not_followed(start_stub_server):
    other = start_stub_server({})
    moved = start_stub_server({"/me": (301, b"", {"Location": f"{other.url}/api/v1/me"})})
    with pytest.raises(client.InputError, match=f"redirects to {other.url}"):
        client.login(moved.url, "secret")
    assert other.request_headers == []


@pytest.mark.parametrize("body", [b"<html>", [], (404, {"detail": "?"}, {}), (500, b"", {})])
def test_non_api_response_raises_input_error(start_stub_server, body):
    with pytest.raises(client.InputError, match="unexpected response"):
        client.login(start_stub_server({"/me": body}).url, "secret")


def test_control_characters_in_messages_are_sanitized(start_stub_server, capsys):
    problem = {"file": "a\x1b]0;x\x07", "line": 2, "message": "b\rc\x9b"}
    site = start_stub_server({"/me": (403, {"problems": [problem]}, {})})
    assert cli.main(["login", site.url, "--token", "secret"]) == 1
    assert capsys.readouterr().err == "a?]0;x?, line 2: b c?\n"


def test_corrupt_origin_file_is_reported(home):
    Path("heldout.json").write_text("[")
    with pytest.raises(client.InputError, match=r"heldout\.json: This file is damaged"):
        client.open_challenge()


@pytest.mark.parametrize(
    ("archive", "message"),
    [
        (make_zip("ANT/ant.param", "ANT/../../out.txt"), "unsafe name"),
        (make_zip("ANT/..\\..\\out.txt"), "unsafe name"),
        (make_zip("ANT/ant.param")[:-30], "damaged"),
        ((200, b"PK", {"Content-Length": "99"}), "did not respond"),
    ],
    ids=["parent", "backslashes", "damaged", "truncated"],
)
def test_failed_download_leaves_no_files(start_stub_server, home, archive, message):
    site = start_stub_server(TOY | {"/challenges/toy/data/main/ant": archive})
    with pytest.raises(client.InputError, match=message):
        client.download("toy", site=site.url)
    assert list(home.iterdir()) == []


def test_members_outside_dataset_directory_are_not_extracted(start_stub_server):
    archive = make_zip("ANT/ant.param", "notes.txt")
    client.download(
        "toy", site=start_stub_server(TOY | {"/challenges/toy/data/main/ant": archive}).url
    )
    found = {path.name for path in Path("toy/main").rglob("*")}
    assert found == {"ANT", "ant.param", "starter.py", "heldout.json"}


def test_retries_reuse_idempotency_key(start_stub_server):
    site = start_stub_server(TOY | {"/challenges/toy/entries": (503, b"", {})})
    with pytest.raises(client.InputError, match="may have arrived"):
        client.open_challenge(slug="toy", site=site.url).submit({("ant", "valid"): [1]})
    first, *others = (headers["Idempotency-Key"] for headers in site.request_headers[1:])
    assert first
    assert others == [first, first]


def test_polling_failure_reports_created_entry(start_stub_server):
    site = start_stub_server(
        TOY | {"/challenges/toy/entries": QUEUED, "/entries/7": (502, b"", {})}
    )
    with pytest.raises(client.InputError, match=r"do not send it again.*/entries/7/"):
        client.open_challenge(slug="toy", site=site.url).submit({("ant", "valid"): [1]})


def test_failed_entry_exits_non_zero_with_refunded_quota(start_stub_server, capsys):
    failure = {"/entries/7": {"status": "failed"}, "/entries/7/runs": {"runs": []}}
    site = start_stub_server(TOY | {"/challenges/toy/entries": QUEUED} | failure)
    Path("ant_valid.resu").write_text("1")
    assert cli.main(["submit", ".", "--challenge", "toy", "--site", site.url, "--json"]) == 1
    assert '"left": 5' in capsys.readouterr().out


def test_program_error_and_log_are_printed_without_control_characters(start_stub_server, capsys):
    text = "\x1b[2Ja\x9b\x07\u202e\rb"
    entry = {"status": "failed", "name": "", "challenge": "toy", "tracks": {}, "error": text}
    entry |= dict.fromkeys(["results", "counted", "reason", "ignored"], "")
    run = {"dataset": "ant", "split": "valid", "message": f"Cause {text}", "log": text}
    failure = {"/entries/7": entry, "/entries/7/runs": {"runs": [run]}}
    site = start_stub_server(TOY | {"/challenges/toy/entries": QUEUED} | failure)
    Path("ant_valid.resu").write_text("1")
    assert cli.main(["submit", ".", "--challenge", "toy", "--site", site.url]) == 1
    assert capsys.readouterr().out.split("\n")[1:8] == [
        *("?[2Ja???", "b", "Cause ?[2Ja???", "b"),
        *("Log of the scoring program (ANT, valid split):", "  ?[2Ja???", "  b"),
    ]


def list_table_files(**files):
    url = "/api/v1/challenges/toy/data/main/ant"
    described = [
        {"path": path, "size": len(content), "url": f"{url}/files/{path}", "unpack": False}
        | {"sha256": hashlib.sha256(content).hexdigest()}
        for path, content in files.items()
    ]
    item = {"track": "main", "dataset": "ant", "layout": "table", "files": described}
    return TOY | {"/challenges/toy/data": {"count": 1, "items": [item]}}


def test_download_resumes_in_a_later_call_and_skips_current_files(start_stub_server, home):
    path = "/challenges/toy/data/main/ant/files/train"
    interrupted = (200, b"0123", {"Content-Length": "10", "ETag": '"v1"'})
    site = start_stub_server(list_table_files(train=b"0123456789") | {path: interrupted})
    with pytest.raises(client.InputError, match="did not respond"):
        client.download("toy", site=site.url)

    site.responses[path] = (206, b"3456789", {"ETag": '"v1"'})
    client.download("toy", site=site.url)
    resumed = site.request_headers[-2]
    assert (resumed["Range"], resumed["If-Range"]) == ("bytes=3-", '"v1"')
    assert Path("toy/main/ANT/train").read_bytes() == b"0123456789"
    assert [each.name for each in home.iterdir()] == ["toy"]

    del site.responses[path]
    client.download("toy", site=site.url)


def test_download_follows_signed_url_without_token(start_stub_server):
    storage = start_stub_server({"/bucket/train": b"rows"})
    redirect = (302, b"", {"Location": f"{storage.url}/bucket/train?signature=1"})
    responses = {"/challenges/toy/data/main/ant/files/train": redirect}
    site = start_stub_server(list_table_files(train=b"rows") | responses)
    client.login(site.url, "secret")
    client.download("toy")
    assert Path("toy/main/ANT/train").read_bytes() == b"rows"
    assert [headers["Authorization"] for headers in storage.request_headers] == [None]


@pytest.mark.parametrize(
    ("name", "message"), [("train", "damaged"), ("../../../out", "unsafe"), ("C:out", "unsafe")]
)
def test_invalid_table_file_is_not_saved(start_stub_server, home, name, message):
    responses = {"/challenges/toy/data/main/ant/files/train": b"other"}
    site = start_stub_server(list_table_files(**{name: b"rows"}) | responses)
    with pytest.raises(client.InputError, match=message):
        client.download("toy", site=site.url)
    assert list(home.iterdir()) == []
