"""Splits the stored bootstrap by entry, so that a page reads only its own rows."""

from dataclasses import asdict
from itertools import batched

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from challenge.access import build_operator_viewer
from challenge.models import Analysis, EntryUncertainty, LeaderboardState
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.stored_results import BootstrapSummary, RebuiltResults, StoredResults
from challenge.usecases.changes import lock_challenge
from scoring.statistics.bootstrap import BootstrapResult

BATCH_SIZE = 1000


def materialize_bootstrap(stored: StoredResults) -> None:
    """Store the rows of a new bootstrap, and set `stored.state.bootstrap`."""
    challenge, state = stored.challenge, stored.state
    analyses = challenge.analyses.filter(kind=Analysis.Kind.BOOTSTRAP).exclude(input_hash="")
    if state.bootstrap:
        analyses = analyses.filter(is_materialized=False)
    if not (analysis := analyses.first()):
        return
    digest = stored.compute_pool_digest()
    is_current = _describes_ranking(analysis, stored, digest)
    if digest != RebuiltResults(state).compute_pool_digest():
        return  # the ranking changed during the check, and so another rebuild follows
    result = TypeAdapter(BootstrapResult).validate_python(analysis.content)
    rows = _build_rows(stored, result) if is_current else []
    summary = BootstrapSummary(
        rounds=result.rounds,
        seed=result.seed,
        has_error_bars=bool(result.error_bars),
        input_hash=analysis.input_hash,
        pool_digest=digest,
        revision=challenge.revision,
    )
    with lock_challenge(challenge.pk) as current:
        if current.generation != challenge.generation:
            return  # `analysis`, an entry or the rules may have been replaced
        # Without its hash, a stale bootstrap is not checked again, and no job reuses it.
        analysis.input_hash, analysis.is_materialized = analysis.input_hash * is_current, True
        analysis.save(update_fields=["input_hash", "is_materialized"])
        EntryUncertainty.objects.filter(challenge=challenge).delete()
        EntryUncertainty.objects.bulk_create(rows)
        state.bootstrap = asdict(summary) if is_current else None
        LeaderboardState.objects.filter(pk=state.pk).update(bootstrap=state.bootstrap)


def _describes_ranking(analysis: Analysis, stored: StoredResults, pool_digest: str) -> bool:
    previous = stored.state.bootstrap or {}
    if (analysis.input_hash, pool_digest) == (
        previous.get("input_hash"),
        previous.get("pool_digest"),
    ):
        return True
    results = VisibleResults(build_operator_viewer(stored.challenge))
    return analysis.input_hash == results.compute_test_input_hash()


def _build_rows(stored: StoredResults, result: BootstrapResult) -> list[EntryUncertainty]:
    challenge, rows = stored.challenge, []
    split = challenge.scheme.final_split
    for entry_ids in batched(
        sorted({*result.entries, *result.error_bars}), BATCH_SIZE, strict=False
    ):
        for score in stored.get_score_rows(entry_ids):
            results = from_json(score.content)["results"]
            values = {name: {split: each[split]} for name, each in results.items() if split in each}
            bars = stored.error_bars.compute_bars(values, result.error_bars.get(score.entry_id))
            content = to_json({"ranks": result.entries.get(score.entry_id, {}), "error_bars": bars})
            rows.append(
                EntryUncertainty(pk=score.entry_id, challenge=challenge, content=content.decode())
            )
    return rows
