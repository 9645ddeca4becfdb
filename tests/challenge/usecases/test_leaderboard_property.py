"""After any sequence of changes and rebuilds, stored rows equal a ranking from scratch."""

import json
import math
import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import product

import numpy as np
import pytest
import time_machine
from django.utils import timezone

from challenge import tasks
from challenge.access import Viewer
from challenge.errors import RecomputingError
from challenge.models import Job, LeaderboardState, Score, StoredPage, StoredTable
from challenge.results import stored_results
from challenge.results.entrant_history import load_entry_results
from challenge.results.entry_lists import OwnEntries
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.leaderboards import LeaderboardQuery
from challenge.results.scored_entries import load_scored_entries
from challenge.results.serialized_pages import decompress_body, select_page
from challenge.results.tables import TABLE_DTYPE
from challenge.timeline import Stage, get_stage
from challenge.usecases import leaderboards, stored_scores
from challenge.usecases.corrections import rescoring
from challenge.usecases.corrections.label_uploads import start_correction
from challenge.usecases.entries import reference_entries, submission
from challenge.usecases.people import account_deletion, entrants, teams
from challenge.usecases.publication import publishing
from client.errors import InputError
from scoring.analysis.history import filter_running_best, list_entry_results
from scoring.ranking import filter_best_per_entrant
from scoring.standings import EntryKind, Standings

TRACKS = ["agnostic", "prior"]
RULE_CHOICES = {
    "last_entries": [1, 2, 3],
    "counted": ["last", "picked"],
    "overall": ["relative_rank", "mean_rank", "mean", "sum"],
    "pool": ["counted", "all"],
    "ladder_step": [None, 0.04, 0.1],
}
SEEDS = [*range(2), *(pytest.param(seed, marks=pytest.mark.full_size) for seed in range(2, 10))]


class RandomHistory:
    """Applies random changes through the use cases. Rebuilds run only when they are drawn."""

    def __init__(self, toy, rng, clock):
        self.toy, self.rng, self.clock = toy, rng, clock
        self.users = [toy.add_participant(name) for name in ("ann", "bo", "cy", "dee", "eli")]
        self.weights = {
            self.submit_entry: 12,
            self.submit_reference: 1,
            self.pick_entry: 2,
            self.rename_entry: 1,
            self.join_team: 2,
            self.toggle_disqualification: 2,
            self.change_rule: 5,
            self.move_close: 1,
            self.toggle_pseudonyms: 1,
            self.correct_labels: 1,
            self.delete_account: 0.5,
        }

    def apply_change(self):
        self.clock.shift(60)
        [change] = self.rng.choices(list(self.weights), list(self.weights.values()))
        if get_stage(self.toy.challenge) is Stage.CLOSED and self.rng.random() < 0.4:
            change = self.move_close
        with suppress(InputError):  # such as a team change after the close
            change()

    def draw_viewer(self):
        return self.toy.get_viewer(self.rng.choice(self.users))

    def draw_errors(self):
        return {
            split: {name: self.rng.randrange(8) for name in ("ant", "bee")}
            for split in ("valid", "test")
        }

    def submit_entry(self):
        user, track = self.rng.choice(self.users), self.rng.choice(TRACKS)
        only = ["valid"] if self.rng.random() < 0.2 else None
        options = {"tracks": {"bee": self.rng.choice(TRACKS)}, "only": only, **self.draw_errors()}
        tasks.score_entry(self.toy.submit_entry(user, track, score=False, **options).pk)

    def submit_reference(self):
        upload = submission.Upload([("a.zip", self.toy.make_zip(**self.draw_errors()))], TRACKS[0])
        entry = reference_entries.submit_baseline(self.toy.challenge, "majority", upload)
        tasks.score_entry(entry.pk)

    def pick_entry(self):
        viewer = self.draw_viewer()
        if entries := list(viewer.entrant.entries.order_by("pk")):
            submission.pick_entry(viewer, entry := self.rng.choice(entries), not entry.picked)

    def rename_entry(self):
        viewer = self.draw_viewer()
        if entry := viewer.entrant.entries.last():
            submission.update_entry(viewer, entry, name=f"Naïve {self.rng.random()}")

    def join_team(self):
        challenge, (founder, invitee) = self.toy.challenge, self.rng.sample(self.users, 2)
        with suppress(InputError):
            teams.create_team(challenge, founder, f"Team of {founder}")
        invitation = teams.invite_member(challenge, founder, invitee.username)
        teams.accept_invitation(challenge, invitee, invitation.pk)

    def toggle_disqualification(self):
        entrant = self.draw_viewer().entrant
        entrants.set_disqualified(entrant, not entrant.disqualified_for, "Reason", None)

    def change_rule(self):
        name = self.rng.choice(list(RULE_CHOICES))
        self.toy.update_settings(rules={name: self.rng.choice(RULE_CHOICES[name])})

    def move_close(self):
        closes = timezone.now() + timedelta(minutes=self.rng.choice([-5, 5, 500, 500]))
        self.toy.update_settings(schedule={"closes": closes})

    def toggle_pseudonyms(self):
        is_on = self.toy.challenge.spec.access.pseudonyms
        self.toy.update_settings(access={"pseudonyms": not is_on})

    def correct_labels(self):
        split = self.rng.choice(["valid", "test"])
        numbers = (self.toy.directory / f"secret/prior/ant_{split}.order").read_text().split()
        start_correction(
            self.toy.challenge, self.toy.organizer, dataset="ant", rows=self.rng.choice(numbers)
        )
        while job := Job.filter_ready(timezone.now()).first():
            tasks.run_job(job.pk)
        rescoring.apply_correction(self.toy.challenge, None)

    def delete_account(self):
        if len(self.users) > 3:
            account_deletion.delete_account(self.users.pop())

    def run_rebuild(self, is_interleaved):
        """With `is_interleaved`, a change commits between a computation and its write."""
        module, name = self.rng.choice(
            [(stored_scores, "compute_rows"), (leaderboards, "build_stored_pages")]
        )
        compute = getattr(module, name)

        def compute_and_change(*arguments):
            setattr(module, name, compute)
            computed = compute(*arguments)
            self.apply_change()
            return computed

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(module, name, compute_and_change if is_interleaved else compute)
            tasks.rebuild_leaderboards(self.toy.challenge.pk)


def rank_from_scratch(challenge):
    return Standings(load_scored_entries(challenge), challenge.scheme)


def list_expected_items(challenge, standings, split, track, entries):
    rows = standings.get_ranking(split).get_table(track)
    stored = challenge.entries.select_related("entrant").in_bulk()
    items = []
    for row in rows if entries == "all" else filter_best_per_entrant(rows):
        entry, results = stored[row.entry], standings.results[row.entry]
        is_pseudonym = challenge.spec.access.pseudonyms and entry.entrant.kind != "reference"
        name = entry.entrant.pseudonym if is_pseudonym else entry.entrant.name
        values = {dataset: {split: splits[split]} for dataset, splits in results.items()}
        items.append((row.rank, row.entry, row.score, name, entry.name, values))
    return items


def select_fields(items):
    fields = ["place", "entry", "score", "entrant", "name", "results"]
    return [tuple(item[field] for field in fields) for item in items]


def assert_stored_rows_equal_ranking(challenge):
    standings = rank_from_scratch(challenge)
    assert {
        s.entry_id: (s.entrant_id, s.kind, s.counted, json.loads(s.content)["results"])
        for s in Score.objects.all()
    } == {
        e.id: (e.entrant, e.kind, e.id in standings.counted, standings.results[e.id])
        for e in standings.entries.values()
    }
    totals = challenge.entrant_totals.filter(scored_count__gt=0)
    assert sum(each.counted_count for each in totals) == len(standings.counted)
    assert sum(each.scored_count for each in totals) == len(standings.entries)
    tables = {(t.split, t.track, t.dataset): t.rows for t in StoredTable.objects.all()}
    for split, track, dataset in product(["valid", "test"], TRACKS, ["", "ant", "bee"]):
        expected = standings.get_ranking(split).get_table(track, dataset)
        assert np.frombuffer(tables[split, track, dataset], TABLE_DTYPE).tolist() == [
            (row.entry, row.entrant, row.rank or 0, row.score) for row in expected
        ]
    pages = StoredPage.objects.all()
    assert len(pages) == (8 if challenge.published_at else 4)
    for page in pages:
        assert select_fields(
            json.loads(decompress_body(page.body))["items"]
        ) == list_expected_items(challenge, standings, page.split, page.track, page.entries)
    assert_history_equals_earlier_ranking(challenge, standings)


def assert_history_equals_earlier_ranking(challenge, standings):
    entries = standings.entries.values()
    days = [entry.received.date() for entry in entries if entry.kind is EntryKind.COMPETING]
    for track, dataset in product(TRACKS, ["", "ant", "bee"]):
        history = VisibleResults(Viewer(challenge)).get_history(track, dataset)
        if not days:
            assert history is None
            continue
        earlier = Standings((e for e in entries if e.received.date() < max(days)), challenge.scheme)
        ranked = history.previous_table[history.previous_table["rank"] > 0]
        assert ranked[["entry", "rank"]].tolist() == [
            (row.entry, row.rank)
            for row in earlier.get_ranking("valid").get_table(track, dataset)
            if row.rank
        ]
        if dataset:
            results = list_entry_results(standings, dataset, "valid")
            complete = (
                r for r in results if r.track == track and standings.entries[r.entry].complete
            )
            values = history.records["value"][~history.records["is_reference"]]
            assert values.tolist() == [result.value for result in filter_running_best(complete)]


def assert_lagging_view_is_safe(viewer, track):
    """While rebuilds lag: nothing hidden is shown, and an entrant's own rows are current."""
    challenge, results = viewer.challenge, VisibleResults(viewer)
    try:
        _, serialize = select_page(results, LeaderboardQuery(track=track, entries="all"), 0, 100)
    except RecomputingError:
        assert results.is_recomputing
        return
    items, standings = json.loads(serialize())["items"], rank_from_scratch(challenge)
    stored = challenge.entries.select_related("entrant").in_bulk()
    for item in items:
        entry, shown = stored[item["entry"]], standings.results[item["entry"]]
        assert standings.entries[entry.pk].kind not in (EntryKind.DISQUALIFIED, EntryKind.WITHDRAWN)
        assert item["name"] == entry.name
        assert item["entrant"] == results.get_display_name(entry.entrant)
        assert item["results"] == {name: {"valid": each["valid"]} for name, each in shown.items()}
    if viewer.entrant and not results.is_recomputing:
        expected = standings.get_ranking("valid").get_table(track)
        assert {item["entry"] for item in items if item["entrant_id"] == viewer.entrant.pk} == {
            row.entry for row in expected if row.entrant == viewer.entrant.pk
        }


def assert_own_entries_equal_ranking(viewer):
    """These are current in every state of a rebuild."""
    results, standings = VisibleResults(viewer), rank_from_scratch(viewer.challenge)
    own = {pk: e for pk, e in standings.entries.items() if e.entrant == viewer.entrant.pk}
    reports = [each for each in OwnEntries(results)[:] if each.entry.status == "done"]
    assert {each.entry.pk: (each.kind, each.counted, each.results) for each in reports} == {
        pk: (entry.kind, pk in standings.counted, select_public_splits(standings.results[pk]))
        for pk, entry in own.items()
    }
    history = load_entry_results(results, [viewer.entrant.pk], "valid")["ant"]
    metric_name = standings.rules.metrics["ant"]["valid"][0].name
    assert [(each.entry, each.value) for each in history] == [
        (pk, standings.results[pk]["ant"]["valid"][metric_name]) for pk in own
    ]


def select_public_splits(results):
    return {
        dataset: {split: values for split, values in splits.items() if split != "test"}
        for dataset, splits in results.items()
    }


def finish_rebuilds(challenge):
    """Runs only what the changes have enqueued, with no help from the sweep."""
    while LeaderboardState.filter_ready(timezone.now()).exists():
        tasks.rebuild_leaderboards(challenge.pk)


@pytest.mark.parametrize("seed", SEEDS)
def test_stored_rows_equal_ranking_from_scratch(make_challenge, monkeypatch, seed):
    rng = random.Random(seed)
    # As in a large challenge: requests compute no scores, and a recomputation takes several tasks.
    monkeypatch.setattr(stored_results, "MAX_INLINE_ENTRIES", 0)
    monkeypatch.setattr(leaderboards, "ENTRANT_BATCH_SIZE", 4)
    monkeypatch.setattr(leaderboards, "TIME_SLICE_SECONDS", 0 if seed % 2 else math.inf)
    with time_machine.travel(datetime(2027, 3, 1, 23, 40, tzinfo=UTC), tick=False) as clock:
        toy = make_challenge(rules={"entries_per_day": 99, "team_size": 3, "last_entries": 2})
        history = RandomHistory(toy, rng, clock)
        for _ in range(40):
            history.apply_change()
            if (draw := rng.random()) < 0.45:
                history.run_rebuild(is_interleaved=draw < 0.3)
            viewer = history.draw_viewer() if rng.random() < 0.6 else Viewer(toy.challenge)
            assert_lagging_view_is_safe(viewer, rng.choice(TRACKS))
            if viewer.entrant:
                assert_own_entries_equal_ranking(viewer)
            if draw > 0.75:
                finish_rebuilds(toy.challenge)
                assert_stored_rows_equal_ranking(toy.challenge)
        publishing.close_challenge(toy.challenge, None)
        clock.shift(60)
        publishing.publish_results(toy.challenge, None)
        toy.submit_entry(toy.add_participant("late"), valid=1)
        finish_rebuilds(toy.challenge)
        assert_stored_rows_equal_ranking(toy.challenge)
