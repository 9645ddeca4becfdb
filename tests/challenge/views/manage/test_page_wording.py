"""Organizers' pages use the names that were typed, and offer only what applies."""

import shutil
import tomllib
from datetime import UTC, datetime
from pathlib import Path

import pytest
import tomli_w

from challenge.reload_text import describe_reload_error
from challenge.usecases.challenges.checklist import build_checklist, list_alerts
from datasets.three_way_merge import Difference
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.html_forms import get_page_text
from tests.support.phase_site import PhaseFixture
from tests.support.program_site import ProgramFixture, write_scripted_challenge


def test_dataset_is_shown_by_its_title_or_as_typed(make_challenge):
    datasets = [{"name": "ant", "title": "Ant hill"}, {"name": "bee"}]
    toy = make_challenge(datasets=[each | {"metrics": ["ber"]} for each in datasets])
    toy.submit_entry(toy.add_participant("ann"))
    text = get_page_text(make_client(None).get("/c/toy/ranking/"))
    assert "Ant hill BER" in text
    assert "bee BER" in text


def test_review_names_leaders_by_the_roster(toy):
    ann = toy.add_participant("ann")
    toy.challenge.students.create(name="Ann Lee", membership=ann.memberships.get())
    toy.submit_entry(ann)
    toy.submit_entry(toy.add_participant("bob"), test=9)
    [winners, _] = make_client(toy.organizer).get("/c/toy/manage/review/").context["winners"]
    leaders = [(leader.name, leader.roster_names) for leader in winners.leaders]
    assert leaders == [("ann", ["Ann Lee"]), ("bob", [])]


def test_rejected_reload_is_worded_for_the_form(toy, tmp_path):
    toy.update_settings(rules={"entries_per_day": 7})
    directory = shutil.copytree(toy.directory, tmp_path / "edited")
    settings = tomllib.loads((directory / "challenge.toml").read_text())
    settings["rules"]["entries_per_day"] = 9
    (directory / "challenge.toml").write_text(tomli_w.dumps(settings))
    client = make_client(toy.organizer)
    with Path(shutil.make_archive(str(directory), "zip", directory)).open("rb") as file:
        job_url = client.post("/c/toy/manage/reload/", {"file": file}).url
    run_queued_tasks()
    for url in (job_url, "/c/toy/manage/phases/"):
        text = get_page_text(client.get(url))
        assert "the daily quota (7 on the site, 9 in the directory)" in text
        assert "with “Apply the changes that were listed” ticked" in text
        assert "--yes" not in text


@pytest.mark.parametrize(
    ("key", "values", "expected"),
    [
        ("access.private", (True, False), "private access (enabled on the site, disabled"),
        ("access.join", ("open", None), "who can join (anyone on the site, none in"),
        ("datasets.ant.metrics", (["ber", "auc"], ["auc"]), "the metrics of ant (BER, AUC on"),
        (
            "phases.final.closes",
            (datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC), None),
            "the closing time for the phase final (2030-01-02 03:04 UTC on",
        ),
    ],
)
def test_conflict_has_no_settings_key(key, values, expected):
    assert expected in describe_reload_error(f"Changed: {Difference(key, *values)}. The")


def test_checklist_of_a_phase_closes_the_phase(db, tmp_path):
    phase = PhaseFixture(tmp_path).create().get_phase()
    assert build_checklist(phase)[-1].items[0].title == "Close the phase"


def test_program_challenge_links_to_no_analysis_of_predictions(db, tmp_path):
    site = ProgramFixture(write_scripted_challenge(tmp_path / "program", slug="program"))
    for path in ("", "review/"):
        html = make_client(site.organizer).get(f"/c/program/manage/{path}").text
        assert "/manage/correction/" in html
        assert "similar-entries" not in html
        assert "label-errors" not in html


def test_people_are_found_by_user_name_or_roster_name(toy):
    ann, *_ = map(toy.add_participant, ["ann", "lee2", "bob"])
    toy.challenge.students.create(name="Ann Lee", membership=ann.memberships.get())
    toy.challenge.entrants.filter(user__username="bob").update(pseudonym="Amber Heron 1")
    page = make_client(toy.organizer).get("/c/toy/manage/people/", {"q": "LEE"}).context["page"]
    assert [member.user.username for member in page] == ["ann", "lee2"]


def test_rules_define_only_the_named_metrics(toy):
    metrics = make_client(None).get("/c/toy/rules/").context["metrics"]
    assert [metric.name for metric in metrics] == ["ber", "auc"]


def test_user_name_with_a_space_gets_advice(db):
    response = make_client(None).post("/account/signup/", {"username": "Ann Lee"})
    assert "with no spaces" in response.text


@pytest.mark.full_size
def test_dashboard_reports_a_failed_test_run(db, tmp_path):
    site = ProgramFixture(write_scripted_challenge(tmp_path / "program", slug="program"))
    site.submit_text(site.add_participant("ann"), "a b c d test=crash")
    assert [alert.route for alert in list_alerts(site.challenge)] == ["programs"]
