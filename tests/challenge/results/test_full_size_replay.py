"""The 2006-07 challenge replayed at its real size, on a moved clock, against brute force."""

import random
from datetime import UTC, datetime
from fractions import Fraction

import pytest
import time_machine

from challenge.errors import ForbiddenError
from challenge.usecases.publication import publishing
from challenge.usecases.sweep import run_sweep
from tests.support import ranking_oracle
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.toy_challenge import ROWS

DATASETS, TRACKS = ["ant", "bee", "cow", "doe", "elk"], ["agnostic", "prior"]
OPENS, CLOSES = datetime(2006, 10, 1, tzinfo=UTC), datetime(2007, 8, 1, tzinfo=UTC)
MILESTONES = [datetime(2006, 12, 1, tzinfo=UTC), datetime(2007, 3, 1, tzinfo=UTC)]


def to_oracle_entries(history, split):
    return [
        ranking_oracle.OracleEntry(
            entry.pk,
            entry.entrant.name,
            {name: Fraction(count, ROWS[split]) for name, count in errors.get(split, {}).items()},
            entry.tracks,
            complete="test" in errors,
        )
        for entry, errors in history
    ]


@pytest.mark.full_size
def test_37_entrants_and_1070_entries_match_brute_force_ranking(make_challenge):
    rng = random.Random(2007)
    with time_machine.travel(OPENS, tick=False) as clock:
        toy = make_challenge(
            datasets=[{"name": name, "metrics": ["ber"]} for name in DATASETS],
            schedule={"opens": OPENS, "milestones": MILESTONES, "closes": CLOSES},
            rules={"pool": "all"},
        )
        users = [toy.add_participant(f"entrant{number}") for number in range(37)]
        complete, history = set(rng.sample(range(1070), 257)), []
        for number in range(1070):
            clock.move_to(OPENS + (CLOSES - OPENS) * number / 1070)
            track = rng.choice(TRACKS)
            mixed = {"elk": "prior"} if rng.random() < 0.1 else {}
            splits = ["valid", "test"] if number in complete else ["valid"]
            errors = {split: {name: rng.randrange(12) for name in DATASETS} for split in splits}
            entry = toy.submit_entry(rng.choice(users), track, only=splits, tracks=mixed, **errors)
            history.append((entry, errors))
            if number == 300:  # the second milestone is swept only after the close
                run_sweep()
        clock.move_to(CLOSES)
        with pytest.raises(ForbiddenError, match="closed"):
            toy.submit_entry(users[0])
        run_sweep()
        run_queued_tasks()  # past 500 entries, a job freezes the milestone
        clock.shift(3600)
        publishing.publish_results(toy.challenge, toy.organizer)

        for split in ("valid", "test"):
            oracle_entries = to_oracle_entries(history, split)
            expected = ranking_oracle.compute_oracle_tables(
                oracle_entries, DATASETS, TRACKS, pool="all"
            )
            for (dataset, track), table in expected.items():
                query = {"split": split, "track": track, "dataset": dataset or "", "limit": 1000}
                for entries, rows in [
                    ("all", table),
                    ("best", ranking_oracle.filter_best_per_entrant(table, oracle_entries)),
                ]:
                    leaderboard = toy.get_leaderboard(entries=entries, **query)
                    assert (
                        [(r["place"], r["entry"]) for r in leaderboard]
                        == [r[:2] for r in rows]
                        != []
                    )
                    assert [r["score"] for r in leaderboard] == pytest.approx([r[2] for r in rows])

        snapshots = toy.challenge.snapshots.filter(is_final=False)
        for snapshot, at in zip(snapshots, MILESTONES, strict=True):
            oracle_entries = to_oracle_entries(
                [item for item in history if item[0].received_at < at], "test"
            )
            table = ranking_oracle.compute_oracle_tables(
                oracle_entries, DATASETS, TRACKS, pool="all"
            )[None, "prior"]
            names = {entry.id: entry.entrant for entry in oracle_entries}
            publishing.publish_ranks(snapshot, toy.organizer)
            page = make_client(None).get(f"/c/toy/milestones/{snapshot.pk}/?track=prior")
            best = ranking_oracle.filter_best_per_entrant(table, oracle_entries)
            assert list(page.context["page"]) == [(rank, names[pk]) for rank, pk, _ in best]
