import numpy as np
import pytest

from scoring.statistics import pairwise_gaps, rank_intervals
from scoring.statistics.rank_intervals import RankInterval, compute_rank_intervals


def compute_by_brute_force(observed, resampled, owners):
    """Evaluates every pair in every round. Returns the interval of each entry's owner."""
    is_finite, is_blank = np.isfinite(resampled), np.isinf(observed)
    losses = np.where(is_finite, resampled, max(resampled[is_finite], default=0))
    means = losses.mean(axis=1)
    noise = losses - means[:, None]
    gaps = noise - noise[:, None]
    errors = np.sqrt([np.einsum("ij,ij->i", own, own) / own.shape[1] for own in gaps])
    errors += 1e-9 * np.abs(means).max() + 1e-300
    deviations = (np.abs(gaps) / errors[:, :, None]).max(axis=1)
    leads = (means - means[:, None]) / errors
    leads[np.ix_(~is_blank, is_blank)], leads[np.ix_(is_blank, ~is_blank)] = np.inf, -np.inf
    rows = {owner: np.flatnonzero(owners == owner) for owner in owners}
    best = {owner: observed[own].min() for owner, own in rows.items()}
    is_first = {o: resampled[own].min(axis=0) == resampled.min(axis=0) for o, own in rows.items()}
    winners = {owner for owner in rows if best[owner] == observed.min()}

    def is_ahead(first, second, critical):
        if best[first] >= best[second]:
            return False
        return leads[rows[first]][:, rows[second]].min(axis=1).max() > critical

    def compute_interval(owner):
        critical = np.quantile(deviations[rows[owner]].max(axis=0), 0.95)
        better = {other for other in rows if is_ahead(other, owner, critical)}
        return RankInterval(
            best=1 + len(better),
            worst=len(rows) - sum(is_ahead(owner, other, critical) for other in rows),
            first_probability=(is_first[owner] / sum(is_first.values())).mean(),
            close_to_winner=not (owner in winners or winners <= better),
        )

    intervals = {owner: compute_interval(owner) for owner in rows}
    return [intervals[owner] for owner in owners]


def draw_losses(rng, entry_count, round_count):
    """Error counts of variants of a few models: with duplicates, exact ties and blanks."""
    models = rng.random((rng.integers(1, 6), 60)) < rng.uniform(0, 0.5)
    is_flipped = rng.random((entry_count, 60)) < rng.choice([0, 0.02, 0.3], (entry_count, 1))
    errors = models[rng.integers(len(models), size=entry_count)] ^ is_flipped
    scale = rng.choice([1, 1 / 60, -1 / 7, 1e-170, 1e170], p=[0.3, 0.3, 0.3, 0.05, 0.05])
    observed = errors.sum(axis=1) * scale
    resampled = errors @ rng.poisson(1, (60, round_count)) * scale
    is_blank = rng.random(entry_count) < rng.choice([0, 0.2, 1], p=[0.6, 0.35, 0.05])
    observed[is_blank] = resampled[is_blank] = np.inf
    resampled[rng.random(resampled.shape) < rng.choice([0, 0, 0.002])] = np.inf
    return observed, resampled


@pytest.mark.parametrize("seed", range(60))
def test_intervals_equal_brute_force(seed, monkeypatch):
    monkeypatch.setattr(pairwise_gaps, "BLOCK_SIZE", 4)
    monkeypatch.setattr(rank_intervals, "BATCH_OWNERS", 3)
    rng = np.random.default_rng(seed)
    entry_count = rng.integers(1, 30)
    losses = draw_losses(rng, entry_count, rng.choice([1, 101, 200], p=[0.1, 0.45, 0.45]))
    owners = rng.integers(1 + entry_count // 3, size=entry_count)
    among_entries = compute_by_brute_force(*losses, np.arange(entry_count))
    expected = list(zip(among_entries, compute_by_brute_force(*losses, owners), strict=True))
    assert compute_rank_intervals(*losses, owners) == expected


def test_few_pairs_are_evaluated_in_every_round(monkeypatch):
    row_counts, compute = [], pairwise_gaps._compute_mean_squares
    monkeypatch.setattr(
        pairwise_gaps,
        "_compute_mean_squares",
        lambda rows: row_counts.append(len(rows)) or compute(rows),
    )
    resampled = np.random.default_rng(0).normal(size=(400, 100))
    compute_rank_intervals(resampled.mean(axis=1), resampled, range(400))
    assert sum(row_counts) < 400 * 20
