import re
from html import unescape

from tests.challenge.report.test_sections import get_table, get_text
from tests.support.task_challenges import parse_figures

ONE_DATASET = [{"name": "ant", "title": "ANT", "metrics": ["ber"]}]


def get_methods(report):
    section = report.partition('<section id="methods">')[2]
    return unescape(" ".join(re.findall('<p class="prose">(.*?)</p>', section)))


def test_report_of_plain_challenge_mentions_no_unused_option(make_challenge):
    toy = make_challenge(datasets=ONE_DATASET)
    toy.submit_entry(toy.add_participant("ann"))
    report = get_text("/c/toy/report/", toy.organizer)
    body = report.partition('<div class="report">')[2]
    unused = "reference entr|development|disqualif|ladder|team|sigma|dber|hatched|pool"
    assert re.findall(unused, re.sub("<script.*?</script>", "", body).lower()) == []
    assert "Sigma" not in get_table("winners-agnostic", toy.organizer)[0]
    assert "1 entrant made 1 scored submission in time." in get_methods(report)


def test_methods_state_the_options_in_use(make_challenge):
    rules = {"counted": "picked", "last_entries": 2, "ladder_step": 0.01, "team_size": 3}
    schedule = {"closes": "2091-01-01T11:59:00Z", "time_zone": "AoE"}
    toy = make_challenge(rules=rules, schedule=schedule)
    methods = get_methods(get_text("/c/toy/report/", toy.organizer))
    for sentence in [
        "Submissions were accepted until 31 December 2090.",
        "Participants or teams of up to 3 could make 5 submissions per day.",
        "with a step of 0.01.",
        "The 2 submissions that each entrant selected, by default its best on the validation split",
        "The ANT dataset (binary classification) had",
    ]:
        assert sentence in methods


def test_overflow_bar_of_histogram_is_marked(make_challenge):
    toy = make_challenge(datasets=ONE_DATASET, rules={"entries_per_day": 9})
    ann = toy.add_participant("ann")
    for errors in (1, 2, 3, 4, 5, 60):
        toy.submit_entry(ann, test=errors)
    report = get_text("/c/toy/report/", toy.organizer)
    [bars] = parse_figures(report)["The distribution of the test BER ANT"]["data"]
    assert (bars["y"][-1], bars["marker"]["pattern"]["shape"][-2:]) == (1, ["", "/"])
    assert bars["text"][-1].startswith("≥")
    assert "This result or worse" in report
