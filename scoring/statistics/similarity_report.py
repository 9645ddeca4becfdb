"""The evidence of `similarity` from all datasets, gathered by the entrants that it concerns."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scoring.statistics.examples import Examples
from scoring.statistics.similarity import ErrorOverlap, ErrorVector, group_identical, iter_overlaps

MIN_STRENGTH = 0.5
MAX_DIFFERING_SHARE = 0.1  # of the rows: a weak model makes a strong one's errors, and many more
MAX_PAIRS = 50


class SplitErrors(NamedTuple):
    """One split of one dataset, with the entries that cover it."""

    dataset: str
    split: str
    examples: Examples
    vectors: Sequence[ErrorVector]


@dataclass(frozen=True)
class ExactMatch:
    """Entries with the same value on every row."""

    dataset: str
    split: str
    entries: list[int]
    same_scores: bool
    references: list[int]  # the reference entries that have those values too
    is_trivial: bool  # constant, or without an error: reachable without copying

    @property
    def is_explained(self) -> bool:
        return self.is_trivial or bool(self.references)


@dataclass(frozen=True)
class MatchGroup:
    entrants: list[int]
    matches: list[ExactMatch]


@dataclass(frozen=True)
class Evidence:
    dataset: str
    split: str
    overlap: ErrorOverlap


@dataclass(frozen=True)
class SimilarPair:
    entrants: tuple[int, int]
    evidence: list[Evidence]  # the strongest on each dataset, and the strongest of all first


@dataclass(frozen=True)
class SimilarityReport:
    entries: int
    groups: list[MatchGroup]  # the hardest to explain first
    pairs: list[SimilarPair]  # the strongest first


def build_similarity_report(parts: Sequence[SplitErrors]) -> SimilarityReport:
    entries = {v.entry for part in parts for v in part.vectors if not v.is_reference}
    return SimilarityReport(len(entries), _find_groups(parts), _find_pairs(parts))


def _find_groups(parts: Iterable[SplitErrors]) -> list[MatchGroup]:
    matches = defaultdict(list)
    compared: set[tuple[str, int]] = set()
    # Good models can agree on a small split by chance, so an entry is judged on its largest.
    for part in sorted(parts, key=lambda part: -len(part.examples.targets)):
        for group in group_identical(part.vectors):
            own = [v for v in group if not v.is_reference]
            if not compared.issuperset((part.dataset, v.entry) for v in own):
                entrants = tuple(sorted({v.entrant for v in own}))
                matches[entrants].append(_make_match(part, own, group))
        compared |= {(part.dataset, v.entry) for v in part.vectors}
    groups = [MatchGroup(list(entrants), found) for entrants, found in matches.items()]
    return sorted(groups, key=lambda g: (all(m.is_explained for m in g.matches), len(g.entrants)))


def _make_match(part: SplitErrors, own: list[ErrorVector], group: list[ErrorVector]) -> ExactMatch:
    scores = {v.scores_digest for v in own}
    return ExactMatch(
        part.dataset,
        part.split,
        entries=[v.entry for v in own],
        same_scores=len(scores) == 1 and None not in scores,
        references=[v.entry for v in group if v.is_reference],
        is_trivial=own[0].is_constant or not own[0].errors.any(),
    )


def _find_pairs(parts: Iterable[SplitErrors]) -> list[SimilarPair]:
    found = []
    for part in parts:
        entrant = {v.entry: v.entrant for v in part.vectors}
        for overlap in iter_overlaps(part.vectors, part.examples):
            if overlap.strength >= MIN_STRENGTH and overlap.differing <= MAX_DIFFERING_SHARE:
                one, other = sorted([entrant[overlap.entry], entrant[overlap.other]])
                found.append(((one, other), Evidence(part.dataset, part.split, overlap)))
    strongest: dict[tuple[int, int], dict[str, Evidence]] = defaultdict(dict)
    for entrants, evidence in sorted(found, key=lambda each: -each[1].overlap.strength):
        strongest[entrants].setdefault(evidence.dataset, evidence)
    pairs = [SimilarPair(entrants, list(each.values())) for entrants, each in strongest.items()]
    return pairs[:MAX_PAIRS]
