"""The ranking rules by brute force, in exact fractions, sharing no code with the product."""

from dataclasses import dataclass
from fractions import Fraction


@dataclass
class OracleEntry:
    id: int
    entrant: str
    values: dict  # by dataset; Fractions, lower is better
    tracks: dict
    complete: bool = True
    guest: bool = False


def compute_oracle_tables(
    entries, datasets, tracks, *, last=5, pool="counted", overall="relative_rank"
):
    """{(dataset or None, track): [(rank, id, score)]} from entries in order of receipt."""
    competing = [e for e in entries if not e.guest]
    counted = [
        e
        for i, e in enumerate(competing)
        if e.complete and sum(x.complete and x.entrant == e.entrant for x in competing[i:]) <= last
    ]
    shown = [e for e in entries if e in counted or (e.guest and e.complete)]
    pooled = competing if pool == "all" else counted

    def compute_score(entry, dataset):
        if dataset:
            return entry.values[dataset]
        terms = []
        for name in datasets:
            others = [e.values[name] for e in pooled if name in e.values]
            rank = 1 + sum(value < entry.values[name] for value in others)
            relative = Fraction(rank, len(others) + entry.guest)
            terms.append({"relative_rank": relative, "mean_rank": rank}.get(overall))
        if overall in ("mean", "sum"):
            terms = [entry.values[name] for name in datasets]
        return Fraction(sum(terms), 1 if overall == "sum" else len(terms))

    def get_track(entry, dataset):
        used = [entry.tracks[dataset]] if dataset else entry.tracks.values()
        return [track for track in tracks if track in used][-1]

    def build_table(dataset, track):
        rows = [(e, compute_score(e, dataset)) for e in shown if get_track(e, dataset) == track]
        rows.sort(key=lambda r: (r[1], r[0].guest, r[0].guest * sum(r[0].values.values())))
        return [
            (None if e.guest else 1 + sum(s < own and not x.guest for x, s in rows), e.id, own)
            for e, own in rows
        ]

    return {(d, track): build_table(d, track) for d in [None, *datasets] for track in tracks}


def filter_best_per_entrant(table, entries):
    entrant = {e.id: (e.entrant, e.guest) for e in entries}
    rows = [
        row
        for i, row in enumerate(table)
        if all(entrant[earlier[1]] != entrant[row[1]] for earlier in table[:i])
    ]
    return [
        (rank and 1 + sum(bool(p) and s < score for p, _, s in rows), entry, score)
        for rank, entry, score in rows
    ]
