from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoring.ranking import RankingCandidate, Role, compute_ranking, filter_best_per_entrant
from scoring.standings import EntryKind, Standings
from tests.support import ranking_oracle
from tests.support.standings import (
    DATASETS,
    TRACKS,
    make_entry,
    make_entry_with_blanks,
    make_rules,
)


def compute_overall_scores(*rows):
    candidates = [
        RankingCandidate(
            n, n, Role.COUNTED, dict(zip("abc", row, strict=True)), dict.fromkeys("abc", "main")
        )
        for n, row in enumerate(rows)
    ]
    ranking = compute_ranking(
        candidates, higher_is_better=dict.fromkeys("abc", False), tracks=["main"]
    )
    return {row.entry: round(row.score, 4) for row in ranking.get_table("main")}


def test_weak_entries_in_pool_can_change_winner():
    two = [(0.10, 0.10, 0.30), (0.11, 0.11, 0.20)]
    assert compute_overall_scores(*two) == {0: 0.6667, 1: 0.8333}
    scores = compute_overall_scores(*two, (0.40, 0.40, 0.22), (0.41, 0.41, 0.24))
    assert (scores[0], scores[1]) == (0.5, 0.4167)


@st.composite
def generate_entries(draw):
    entries = []
    for number in range(draw(st.integers(0, 14))):
        complete = draw(st.sampled_from([True, True, True, False]))
        covered = DATASETS if complete else draw(st.sets(st.sampled_from(DATASETS), min_size=1))
        # Tenths and thirds: few values, whose sums floating point does not get exactly right.
        value = st.builds(Fraction, st.integers(0, 3), st.sampled_from([3, 10]))
        entries.append(
            ranking_oracle.OracleEntry(
                id=number,
                entrant=draw(st.sampled_from("wxyz")),
                values={name: draw(value) for name in sorted(covered)},
                tracks={name: draw(st.sampled_from(TRACKS)) for name in sorted(covered)},
                complete=complete,
                guest=draw(st.sampled_from([False, False, False, True])),
            )
        )
    return entries


@settings(max_examples=300)
@given(
    entries=generate_entries(),
    last=st.integers(1, 3),
    pool=st.sampled_from(["counted", "all"]),
    overall=st.sampled_from(["relative_rank", "mean_rank", "mean", "sum"]),
    metric=st.sampled_from(["ber", "auc"]),
)
@pytest.mark.full_size
def test_every_table_agrees_with_brute_force(entries, last, pool, overall, metric):
    sign = 1 if metric == "ber" else -1  # negated values rank alike when higher is better
    scored = [
        make_entry(
            e.id,
            {name: {"test": {metric: sign * float(value)}} for name, value in e.values.items()},
            entrant=e.entrant,
            kind=EntryKind.REFERENCE if e.guest else EntryKind.COMPETING,
            complete=e.complete,
            tracks=e.tracks,
        )
        for e in reversed(entries)
    ]
    rules = make_rules(metric, last_entries=last, pool=pool, overall=overall)
    ranking = Standings(scored, rules).get_ranking("test")

    expected = ranking_oracle.compute_oracle_tables(
        entries, DATASETS, TRACKS, last=last, pool=pool, overall=overall
    )
    for (dataset, track), table in expected.items():
        rows = ranking.get_table(track, dataset)
        score_sign = sign if dataset or overall in ("mean", "sum") else 1
        for actual, reference in [
            (rows, table),
            (filter_best_per_entrant(rows), ranking_oracle.filter_best_per_entrant(table, entries)),
        ]:
            assert [(r.rank, r.entry) for r in actual] == [row[:2] for row in reference]
            assert [r.score * score_sign for r in actual] == pytest.approx(
                [r[2] for r in reference]
            )


@pytest.mark.parametrize("overall", ["mean", "sum"])
def test_equal_sums_of_thirds_tie(overall):
    entries = [
        make_entry(
            index,
            {name: {"test": {"ber": v}} for name, v in zip(DATASETS, values, strict=True)},
            entrant=index,
        )
        for index, values in enumerate([(1, 0, 0), (1 / 3, 1 / 3, 1 / 3)])
    ]
    ranking = Standings(entries, make_rules("ber", overall=overall)).get_ranking("test")
    assert [row.rank for row in ranking.get_table(TRACKS[0])] == [1, 1]


RULES = ["relative_rank", "mean_rank", "mean", "sum"]


@pytest.mark.parametrize("metric", ["auc", "ber"])
@pytest.mark.parametrize("rule", RULES)
def test_blanks_tie_for_last_rank(rule, metric):
    values = [None, 0.0, None, 1.0]
    scored = [make_entry_with_blanks(n, {"a": v}, metric, entrant=n) for n, v in enumerate(values)]
    ranking = Standings(scored, make_rules(metric, "a", overall=rule)).get_ranking("test")
    first, second = (3, 1) if metric == "auc" else (1, 3)
    for dataset in (None, "a"):
        ranks = [(row.rank, row.entry) for row in ranking.get_table("agnostic", dataset)]
        assert ranks == [(1, first), (2, second), (3, 0), (3, 2)]
    expected = {"relative_rank": 0.75, "mean_rank": 3}.get(rule)
    assert ranking.get_table("agnostic")[-1].score == expected
    assert ranking.get_table("agnostic", "a")[-1].score is None
