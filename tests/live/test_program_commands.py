"""A scoring program's failures, through the participant's and the organizer's commands."""

import json
from pathlib import Path

import pytest

from client import cli
from tests.support.program_site import SCRIPTED_PROGRAM, write_scripted_challenge
from tests.support.programs import needs_sandbox
from tests.support.servers import wait_until

pytestmark = [needs_sandbox, pytest.mark.full_size]
SOURCE = SCRIPTED_PROGRAM.replace('"<b>log of</b>"', r'"log\nof"').replace("</i> on", r"</i>\non")


def test_failures_are_printed_and_resolved_until_publication(
    migrated_site, home, capsys, monkeypatch
):
    site = migrated_site
    tokens = {"host": site.create_token("host", "--organizer", "--programs")}
    directory = write_scripted_challenge(Path("toy"), keys="show_log = true", source=SOURCE)

    def run_command(user, *arguments, code=0):
        monkeypatch.setenv("HELDOUT_TOKEN", tokens[user])
        exit_code = cli.main(list(map(str, arguments)))
        output = "".join(capsys.readouterr())
        assert exit_code == code, output
        return json.loads(output) if "--json" in arguments else output

    def run_action(action, *arguments, code=0):
        return run_command("host", "organize", action, "toy", *arguments, code=code)

    def submit_text(text, code=0):
        Path("answer.txt").write_text(text)
        return run_command("ann", "submit", "answer.txt", "--challenge=toy", code=code)

    def wait_for_failed_run():
        [run] = wait_until(lambda: run_action("failed_runs", "--json")["items"], interval=0.2)
        return run

    with site.serve():
        monkeypatch.setenv("HELDOUT_URL", site.url)
        run_command("host", "organize", "create", directory)
        tokens["ann"] = site.create_token("ann", "--join=toy")
        lines = submit_text("a b c d valid=reject", code=1).split("\n")
        assert lines[1:6] == [
            "The scoring program rejected this entry. <i>Rejected</i>",
            "on valid.",
            "Log of the scoring program (SEEDS, valid split):",
            "  log",
            "  of valid a b",
        ]

        assert run_action("failed_runs") == "No run has failed.\n"
        assert "test" not in submit_text("a b c d test=crash")
        run = wait_for_failed_run()
        assert "secret of test" in run["reports"][0]["log"]
        assert "Rescore or exclude" in run_action("publish", "--yes", code=1)
        assert "Run 99 is not among" in run_action("exclude_runs", run["id"], 99, code=1)
        assert run_action("rescore_runs") == "Runs back in the queue: 1.\n"
        assert wait_for_failed_run()["is_excluded"] is False
        assert run_action("exclude_runs", run["id"]) == "Runs excluded: 1.\n"
        assert "by ann, test split, excluded\n  seeds: " in run_action("failed_runs")
        assert run_action("rescore_runs") == "Runs back in the queue: 0.\n"
        assert run_action("rescore_failed_entries") == "Entries back in the queue: 1.\n"
        with site.open_api() as api:
            wait_until(lambda: api.get("/entries/1").json()["status"] == "failed", interval=0.2)
        assert run_action("publish", "--yes") == "toy: published.\n"
