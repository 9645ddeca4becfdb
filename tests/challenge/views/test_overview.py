"""The front page, the overview and the rules page."""

from datetime import timedelta

from django.utils import timezone

from challenge.usecases.challenges.editing import configure_challenge
from challenge.usecases.people import accounts, members, teams
from challenge.usecases.publication import publishing
from challenge.views import overview
from datasets.spec import parse_spec
from tests.support.pages import fetch_page, get_text, list_texts, read_figures


def test_front_page_lists_own_challenges_first_and_counts_a_team_once(make_challenge):
    toy = make_challenge(rules={"entries_per_day": 50, "team_size": 2})
    make_challenge(slug="other", title="Other", host="A lab")
    ann, bo, _ = map(toy.add_participant, ["ann", "bo", "cy"])
    teams.create_team(toy.challenge, ann, "Owls")
    teams.accept_invitation(toy.challenge, bo, teams.invite_member(toy.challenge, ann, "bo").pk)
    page = fetch_page(ann, "/")
    headings = ["My challenges", "Toy challenge", "Open now", "Other"]
    assert list_texts(page, "main :is(h2, h3)") == headings
    assert list_texts(page, ".facts") == ["2 entrants No deadline", "0 entrants No deadline"]
    assert "A lab" in get_text(page)
    assert list_texts(fetch_page(None, "/"), "main h2") == ["Open now"]


def test_overview_has_one_next_step_and_the_leaders(toy, monkeypatch):
    monkeypatch.setattr(overview, "LEADER_COUNT", 1)
    ann, bo = accounts.get_or_create_user("ann"), toy.add_participant("bo")

    def get_next_step(user):
        [step] = list_texts(fetch_page(user, "/c/toy/"), "main [role=button]")
        return step

    assert get_next_step(None) == get_next_step(ann) == "Join this challenge"
    assert get_next_step(bo) == "Read and accept the rules"
    members.join_challenge(toy.challenge, ann)
    assert get_next_step(ann) == "Get the data"
    toy.submit_entry(bo, valid=1, test=9, score=False)
    toy.submit_entry(ann, valid=2, test=0)
    assert get_next_step(ann) == "Submit an entry"
    page = fetch_page(ann, "/c/toy/")
    assert list_texts(page, ".leaders td.name") == ["bo", "You ann"]
    assert read_figures(page) == {"Entrants": ["2"], "Entries": ["2"]}
    publishing.close_challenge(toy.challenge, None)
    assert get_next_step(ann) == "See the public leaderboard"
    publishing.publish_results(toy.challenge, None)
    assert get_next_step(None) == "See the final ranking"
    assert list_texts(fetch_page(None, "/c/toy/"), ".leaders td.name") == ["ann"]


def test_overview_shows_prizes_and_marks_past_events(toy):
    now, prizes = timezone.now(), [{"title": "Winner", "award": "<b>€5</b>"}]
    schedule = {"opens": now - timedelta(days=1), "closes": now + timedelta(days=1)}
    spec = parse_spec(toy.challenge.settings | {"prizes": prizes, "schedule": schedule})
    configure_challenge(toy.challenge, None, spec)
    page = fetch_page(None, "/c/toy/")
    assert list_texts(page, ".prizes li") == ["Winner <b>€5</b>"]
    assert list_texts(page, ".timeline strong") == ["Opened", "Closes"]
    assert list_texts(page, ".timeline .past strong") == ["Opened"]


def test_rules_page_has_changes_as_sentences_and_folds_hashes_away(toy):
    toy.update_settings(rules={"entries_per_day": 12})
    page = fetch_page(None, "/c/toy/rules/")
    assert toy.challenge.fingerprints.last().rules in get_text(page.main.details.extract())
    text = get_text(page.main)
    assert "Changed the daily quota from 50 to 12." in text
    assert ("entries_per_day" in text, page.select(".hash")) == (False, [])
