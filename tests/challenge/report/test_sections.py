import csv
import io
import re
from urllib.parse import unquote

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from challenge.models import Challenge, Entrant, StoredReport
from challenge.usecases.entries import reference_entries
from challenge.usecases.entries.submission import Upload
from challenge.usecases.people.entrants import set_disqualified
from challenge.usecases.publication.publishing import publish_results
from challenge.usecases.reports import compute_report
from tests.support.challenges import make_client, refresh_report, run_queued_tasks
from tests.support.database_snapshots import build_or_restore
from tests.support.task_challenges import parse_figures

URLS = ["/c/toy/report/", "/c/toy/report.html", "/c/toy/report/participation.csv"]


def get_text(url, user=None):
    challenge = Challenge.objects.get()
    if not StoredReport.objects.filter(revision=challenge.revision).exists():
        refresh_report(challenge.slug)
    response = make_client(user).get(url)
    assert response.status_code == 200
    return response.getvalue().decode()


def get_table(name, user=None):
    return list(csv.DictReader(io.StringIO(get_text(f"/c/toy/report/{name}.csv", user))))


def list_sections(user=None):
    return re.findall(r"<h2>(.*?)</h2>", get_text("/c/toy/report/", user))


@pytest.fixture
def populated(make_challenge):
    return build_or_restore("report", lambda: populate_challenge(make_challenge))


def populate_challenge(make_challenge):
    """Ann wins the agnostic track by ANT alone, after Bob led on validation."""
    toy = make_challenge(rules={"entries_per_day": 50})
    ann, bob, cyd = map(toy.add_participant, ["ann", "bob", "cyd"])
    toy.submit_entry(bob, valid=1, test={"ant": 20, "bee": 10}, guess=0.25)
    toy.submit_entry(cyd, valid=9, test={"ant": 15, "bee": 30})
    toy.submit_entry(ann, valid=4, test={"ant": 10, "bee": 11}, name="best")
    toy.submit_entry(ann, "prior", valid=4, test={"ant": 40, "bee": 40})
    toy.submit_entry(bob, "prior", valid=4, test={"ant": 41, "bee": 41})
    toy.submit_entry(cyd, only=["valid"])
    toy.submit_entry(toy.organizer, name="the organizer's own")
    reference_entries.submit_baseline(
        toy.challenge, "majority", Upload([("e.zip", toy.make_zip(test=50))], "agnostic")
    )
    run_queued_tasks()
    return toy


def test_report_is_organizer_only_before_publication(populated):
    ann = populated.add_participant("ann")
    refresh_report("toy")
    for url in URLS:
        assert make_client(populated.organizer).get(url).status_code == 200
        assert {make_client(user).get(url).status_code for user in (ann, None)} == {403}
    assert "/c/toy/report/" not in get_text("/c/toy/", ann)
    assert "For organizers only" in get_text("/c/toy/report.html", populated.organizer)
    publish_results(populated.challenge, None)
    assert all("For organizers only" not in get_text(url) for url in URLS)
    assert "/c/toy/report/" in get_text("/c/toy/")
    for unknown in ("nothing.csv", "participation.xls"):
        assert make_client(None).get(f"/c/toy/report/{unknown}").status_code == 404


def test_tables_have_expected_rows(populated):
    publish_results(populated.challenge, None)
    assert [list(row.values()) for row in get_table("participation")] == [
        ["Entrants", "3", "2", "3"],
        ["Development entries", "1", "0", "1"],
        ["Complete entries", "3", "2", "5"],
        ["Ranked entrants", "3", "2", "3"],
        ["Ranked entries", "3", "2", "5"],
    ]
    assert [
        (row["Place"], row["Entrant"], row["ANT BER"]) for row in get_table("winners-agnostic")
    ] == [
        ("1", "ann", "0.1"),
        ("2", "bob", "0.2"),
        ("3", "cyd", "0.15"),
        ("", "Majority class (reference)", "0.5"),
    ]
    assert [row["Entrant"] for row in get_table("winners-by-dataset")] == [
        "ann",
        "ann",
        "bob",
        "ann",
    ]
    assert list(get_table("sign-test-agnostic-prior")[0].values()) == ["ANT", "2", "0", "0", "0.5"]
    assert {row["Change"]: row["First place"] for row in get_table("stability-agnostic")} == {
        "Without ANT": "bob",
        "Without BEE": "ann",
        "With a pool of all results received in time": "ann",
        "Ranked by mean BER": "ann",
        "Without bob": "ann",
        "Without cyd": "ann and bob",
    }
    assert r"\begin{tabular}" in get_text("/c/toy/report/winners-agnostic.tex")


def test_winners_table_matches_leaderboard_intervals(populated):
    publish_results(populated.challenge, None)
    assert "Could be" not in compute_report(populated.challenge).body
    row, first = get_table("winners-agnostic")[0], populated.get_leaderboard(split="test")[0]
    assert float(row["ANT BER error bar"]) == first["error_bars"]["ant"]["test"]["ber"] > 0
    assert float(row["P(first)"]) == first["first_probability"]
    assert row["Could be"].split(" to ")[-1] == str(first["place_interval"][1])


def test_charts_show_participant_results(populated):
    figures = parse_figures(get_text("/c/toy/report/", populated.organizer))
    _, agnostic, _, prior = figures["The best test BER so far ANT"]["data"]
    assert (agnostic["y"], prior["y"]) == ([0.2, 0.15, 0.1], [0.4])
    spread = figures["The distribution of the test BER ANT"]
    assert [sum(bars["y"]) for bars in spread["data"]] == [3, 2]
    assert [line["x0"] for line in spread["layout"]["shapes"]] == [0.1, 0.4]
    counted = figures["Validation against test BER ANT"]["data"][1]
    assert (counted["x"], counted["y"]) == ([0.025, 0.225, 0.1], [0.2, 0.15, 0.1])
    _, on_validation, on_test = figures["How ranks moved Agnostic"]["data"]
    assert (on_validation["x"], on_test["x"]) == ([2, 1, 3], [1, 2, 3])
    [guesses] = figures["dBER against test BER ANT"]["data"]
    assert (guesses["x"], guesses["y"]) == ([0.2], [0.05])


def test_report_omits_organizers_disqualified_entrants_and_real_names(populated):
    populated.update_settings(access={"pseudonyms": True})
    set_disqualified(Entrant.objects.get(name="cyd"), True, "Two accounts.", None)
    pseudonyms = dict(Entrant.objects.values_list("name", "pseudonym"))
    body = get_text("/c/toy/report/", populated.organizer).split("<main")[1]
    assert pseudonyms["ann"] in body
    assert pseudonyms["cyd"] not in body
    assert not re.search(r"\b(ann|bob|cyd|toy-organizer)\b|s own", body)


def test_post_challenge_entries_are_counted_and_change_nothing_else(populated):
    publish_results(populated.challenge, None)
    run_queued_tasks()
    before = parse_figures(get_text("/c/toy/report/")), get_table("winners-agnostic")
    populated.submit_entry(populated.add_participant("late"))
    assert (parse_figures(get_text("/c/toy/report/")), get_table("winners-agnostic")) == before
    assert list(get_table("participation")[-1].values()) == [
        "Post-challenge entries",
        "1",
        "0",
        "1",
    ]


def test_inapplicable_sections_are_omitted(toy):
    assert list_sections(toy.organizer) == ["Participation", "Methods"]
    toy.submit_entry(toy.add_participant("ann"))
    assert set(list_sections(toy.organizer)) & {
        "Winners",
        "Methods compared",
        "Tracks compared",
    } == {"Winners"}


def test_charts_support_test_only_ranking_metric(make_challenge):
    toy = make_challenge(
        datasets=[{"name": "ant", "title": "ANT", "metrics": ["prediction_score", "ber"]}]
    )
    toy.submit_entry(toy.add_participant("ann"), valid=4, test=10, guess=0.1)
    assert set(parse_figures(get_text("/c/toy/report/", toy.organizer))) == {
        "The best test Prediction score so far ANT",
        "The distribution of the test Prediction score ANT",
        "Validation against test BER ANT",
        "dBER against test BER ANT",
    }


def test_report_command_embeds_tables_in_one_file(populated, tmp_path):
    call_command("report", "toy", tmp_path / "out.html", stdout=(stdout := io.StringIO()))
    content = (tmp_path / "out.html").read_text()
    assert "still secret" in stdout.getvalue()
    markup = re.sub(r"<(script|style)>.*?</\1>", "", content, flags=re.DOTALL)
    links = re.findall(r'(?:href|src)="([^"#][^"]*)"', markup)
    assert all(link.startswith("data:") for link in links)
    first = unquote(links[0].partition(",")[2])
    assert first == get_text("/c/toy/report/participation.csv", populated.organizer)


def test_charts_and_tables_have_bounded_sizes(populated, monkeypatch):
    monkeypatch.setattr("challenge.report.figures.MAX_POINTS", 2)
    monkeypatch.setattr("challenge.report.summaries.MAX_UNMERGED_STEPS", 1)
    monkeypatch.setattr("challenge.report.elements.MAX_DISPLAYED_ROWS", 4)
    report = compute_report(populated.challenge)
    figures = parse_figures(report.body)
    _, *points, reference = figures["Validation against test BER ANT"]["data"]
    assert ([trace["y"] for trace in points], reference["y"]) == ([[0.1], [0.41]], [0.5])
    assert figures["The best test BER so far ANT"]["data"][1]["y"] == [0.2, 0.1]
    assert "A chart shows 2 entries" in report.body
    assert "Ranked entries" not in report.body
    assert "Ranked entries" in report.downloads["participation.csv"]


def test_query_count_is_independent_of_entrant_count(populated):
    def count_queries():
        with CaptureQueriesContext(connection) as captured:
            compute_report(populated.challenge)
        return len(captured)

    few = count_queries()
    for name in ("dee", "eve", "fay"):
        populated.submit_entry(populated.add_participant(name), test=5)
    assert count_queries() <= few
