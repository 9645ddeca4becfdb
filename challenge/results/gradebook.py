"""A course's results: one row for every student, and for every participant off the roster."""

import math
import operator
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import batched
from typing import NamedTuple

from challenge.errors import RecomputingError
from challenge.files.tabular import CHUNK_ROW_COUNT, Cell
from challenge.models import Challenge, Entrant, Entry, Membership, Student
from challenge.results.hidden_test_results import EntryScore, VisibleResults
from challenge.results.leaderboards import SCORE_HEADINGS, get_columns
from scoring.ranking import RankingRow, filter_best_per_entrant
from scoring.standings import RankingRules

PERSON_COLUMNS = ["name", "email", "student_id", "username", "pseudonym", "team", "status"]
COUNT_COLUMNS = ["entries", "complete_entries", "counted_entries"]
BEST_ENTRY_COLUMNS = ["best_entry", "best_entry_name", "track", "place", "score"]
REFERENCE_COLUMNS = ["references_beaten", "references_beaten_names"]
DEFINITION_COLUMNS = ["score_metric", "score_direction"]


class ScoreDefinition(NamedTuple):
    metric: str
    direction: str


def get_score_definition(rules: RankingRules, split: str) -> ScoreDefinition:
    """With one dataset the score is its ranking metric, and with several the overall score."""
    metrics = [by_split[split][0] for by_split in rules.metrics.values()]
    name, higher_is_better = metrics[0].label, metrics[0].higher_is_better
    if len(metrics) > 1:
        name = SCORE_HEADINGS[rules.overall]
        if rules.overall in ("mean", "sum"):
            name += f" of {', '.join(dict.fromkeys(metric.label for metric in metrics))}"
        else:
            higher_is_better = False
    return ScoreDefinition(name, f"{'higher' if higher_is_better else 'lower'} is better")


def build_gradebook(results: VisibleResults, split: str) -> tuple[list[str], Iterator[list[Cell]]]:
    """The rows are computed in batches, as they are consumed."""
    _require_results(results, split)
    rules = results.challenge.scheme
    values = [f"{c.dataset}_{split}_{c.metric.name}" for c in get_columns(rules, split)]
    headings = [*PERSON_COLUMNS, *COUNT_COLUMNS, *BEST_ENTRY_COLUMNS, *values, *REFERENCE_COLUMNS]
    definition = get_score_definition(rules, split)
    rows = (
        [*row, *[None] * (len(headings) - len(row)), *definition]
        for row in _iter_rows(results, split)
    )
    return [*headings, *DEFINITION_COLUMNS], rows


def list_student_results(
    results: VisibleResults, split: str
) -> list[tuple[Student, list[float | None] | None]]:
    """Each student on the roster, with the ranking metric of each dataset in its best entry.

    The list is None without a counted entry, and a value is None where the metric is blank.
    """
    _require_results(results, split)
    best = _Grades(results, split).best
    metrics = {name: splits[split][0] for name, splits in results.challenge.scheme.metrics.items()}
    students = (person for person in _list_people(results.challenge) if person.student.pk)
    values: list[tuple[Student, list[float | None] | None]] = []
    for people in batched(students, CHUNK_ROW_COUNT, strict=False):
        entrant_ids = {person.entrant.pk for person in people if person.entrant} & best.keys()
        entry_ids = [best[pk][0].entry for pk in entrant_ids]
        scores = results.get_scores(entry_ids, split, with_error_bars=False)
        for student, _, entrant, _ in people:
            row = None
            if entrant and entrant.pk in best:
                by_dataset = scores[best[entrant.pk][0].entry].results
                row = [by_dataset[name][split].get(m.name) for name, m in metrics.items()]
            values.append((student, row))
    return values


def _require_results(results: VisibleResults, split: str) -> None:
    results.require_split(split)
    if results.is_recomputing:
        raise RecomputingError


class _Person(NamedTuple):
    student: Student
    username: str
    entrant: Entrant | None
    status: str


def _iter_rows(results: VisibleResults, split: str) -> Iterator[list[Cell]]:
    grades = _Grades(results, split)
    for people in batched(_list_people(results.challenge), CHUNK_ROW_COUNT, strict=False):
        cells = grades.get_cells({person.entrant.pk for person in people if person.entrant})
        for student, username, entrant, status in people:
            row: list[Cell] = [student.name, student.email, student.number, username]
            if not entrant:
                yield [*row, "", "", status, 0, 0, 0]
                continue
            row += [entrant.pseudonym, entrant.name if entrant.kind == Entrant.Kind.TEAM else ""]
            yield [*row, "disqualified" if entrant.disqualified_for else status, *cells[entrant.pk]]


def _list_people(challenge: Challenge) -> list[_Person]:
    participants = challenge.memberships.filter(role=Membership.Role.PARTICIPANT)
    members = {m.user_id: m for m in participants.select_related("user", "entrant").order_by("pk")}
    # The roster refers to the first phase's rows.
    deleted = challenge.entrants.filter(user=None).select_related("team")
    by_pseudonym = {entrant.pseudonym: entrant for entrant in deleted}
    people, no_student = [], Student()
    for student in challenge.root.students.select_related("membership", "previous_entrant"):
        previous = student.previous_entrant
        if student.membership and (member := members.pop(student.membership.user_id, None)):
            people.append(_Person(student, member.user.username, member.entrant, "joined"))
        elif previous and (person := by_pseudonym.get(previous.pseudonym)):
            people.append(_Person(student, "", person.team or person, "account deleted"))
        else:
            people.append(_Person(student, "", None, "not joined"))
    others = members.values()
    return people + [
        _Person(no_student, m.user.username, m.entrant, "not on the roster") for m in others
    ]


class _Grades:
    def __init__(self, results: VisibleResults, split: str) -> None:
        self.results, self.split = results, split
        challenge, ranking = results.challenge, results.get_ranking(split)
        self.columns = get_columns(challenge.scheme, split)
        references = challenge.entrants.filter(kind=Entrant.Kind.REFERENCE)
        titles = dict(references.values_list("pk", "name"))
        self.best: dict[int, tuple[RankingRow, str]] = {}
        self.references: list[tuple[RankingRow, str]] = []
        self.ranked_counts = Counter(
            row.entrant for table in ranking.overall.values() for row in table if row.rank
        )
        for track, table in ranking.overall.items():
            suffix = f" ({track})" if len(ranking.overall) > 1 else ""
            for row in filter_best_per_entrant(table):
                if row.entrant in titles:
                    self.references.append((row, titles[row.entrant] + suffix))
                elif row.rank and row.key < self.best.setdefault(row.entrant, (row, track))[0].key:
                    self.best[row.entrant] = (row, track)
        self.reference_scores = results.get_scores([r.entry for r, _ in self.references], split)

    def get_cells(self, entrant_ids: Collection[int]) -> dict[int, list[Cell]]:
        """Return each entrant's cells from COUNT_COLUMNS on."""
        counts = {
            each.entrant_id: (each.competing_count, each.complete_count)
            for each in self.results.get_totals(entrant_ids)
        }
        cells: dict[int, list[Cell]] = {
            pk: [*counts.get(pk, (0, 0)), self.ranked_counts[pk]] for pk in entrant_ids
        }
        best = {self.best[pk][0].entry: self.best[pk] for pk in entrant_ids if pk in self.best}
        names = dict(Entry.objects.filter(pk__in=best).values_list("pk", "name"))
        for entry, score in self.results.get_scores(best, self.split).items():
            row, track = best[entry]
            values = [column.get_value(score.results) for column in self.columns]
            is_single = len(self.results.challenge.spec.datasets) == 1
            beaten = [name for other, name in self.references if self._outranks(row, score, other)]
            cells[row.entrant] += [entry, names.get(entry), track, row.rank]
            cells[row.entrant] += [values[0] if is_single else row.score, *values]
            cells[row.entrant] += [len(beaten), "; ".join(beaten)]
        return cells

    def _outranks(self, row: RankingRow, score: EntryScore, reference: RankingRow) -> bool:
        # The last in a pool has the relative rank 1, and so has every reference entry below it.
        losses = map(self._get_losses, (score, self.reference_scores[reference.entry]))
        return row.key < reference.key or all(map(operator.lt, *losses, strict=True))

    def _get_losses(self, score: EntryScore) -> Iterator[float]:
        for dataset, splits in self.results.challenge.scheme.metrics.items():
            metric = splits[self.split][0]
            value = score.results[dataset][self.split].get(metric.name)
            yield math.inf if value is None else metric.to_loss(value)
