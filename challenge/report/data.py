"""The data that every report section reads."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from itertools import combinations

from challenge.access import Viewer
from challenge.report import charts
from challenge.report.charts import REFERENCE, Json, Point, get_series_style
from challenge.report.elements import Style
from challenge.report.entry_charts import find_guess_metrics
from challenge.report.figures import sample_evenly
from challenge.report.summaries import ScatterPoint, ScatterPoints, TrackHistory
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.leaderboards import get_entrant_names
from challenge.timeline import is_after_validation_release
from scoring.analysis.history import list_entry_results
from scoring.analysis.stability import StabilityAnalysis
from scoring.analysis.track_comparison import get_better_tracks
from scoring.metrics import Metric
from scoring.ranking import Role, get_entry_track
from scoring.split_names import SPLIT_LABELS
from scoring.standings import EntryKind, ScoredEntry, Standings


class ReportData:
    """Summaries of the results on the final split, from one pass over the entrants."""

    def __init__(self, results: VisibleResults) -> None:
        self.results, self.challenge = results, results.challenge
        self.spec, self.rules = self.challenge.spec, self.challenge.scheme
        self.datasets, self.split = list(self.rules.metrics), self.rules.final_split
        self.split_label = SPLIT_LABELS[self.split]
        # A report is meant to be shared, so an organizer's copy uses pseudonyms too.
        self.entrants = get_entrant_names(VisibleResults(Viewer(self.challenge)))
        self.styles = {track: get_series_style(i) for i, track in enumerate(self.spec.tracks)}
        self.has_tracks = len(self.spec.tracks) > 1

        # By group of entries and track, where None stands for all tracks.
        self.entry_counts: Counter[tuple[str, str | None]] = Counter()
        self.entrant_counts: Counter[tuple[str, str | None]] = Counter()
        self.history = {d: {t: TrackHistory() for t in self.spec.tracks} for d in self.datasets}
        self.last_received: datetime | None = None
        # By pair of tracks, dataset and entrant.
        self.better_tracks: dict[tuple[str, str], dict[str, dict[int, str | None]]] = {
            pair: {d: {} for d in self.datasets} for pair in combinations(self.spec.tracks, 2)
        }
        # Of the counted and the reference entries, by dataset.
        self.split_points: dict[str, ScatterPoints] = defaultdict(ScatterPoints)
        self.guess_points: dict[str, ScatterPoints] = defaultdict(ScatterPoints)
        self.has_references = False
        self.stability = StabilityAnalysis(self.rules) if len(self.datasets) > 1 else None
        for standings in results.iter_standings():
            self._add_entrant(standings)

    @property
    def has_development_entries(self) -> bool:
        return bool(self.entry_counts["development", None])

    def get_metric(self, dataset: str, split: str = "") -> Metric:
        return self.rules.metrics[dataset][split or self.split][0]

    def get_metric_label(self, split: str = "") -> str:
        """The ranking metric's name, if the datasets share it."""
        labels = {self.get_metric(dataset, split).label for dataset in self.datasets}
        return labels.pop() if len(labels) == 1 else "result"

    def get_label(self, dataset: str) -> str:
        return self.spec.get_dataset_label(dataset)

    def get_entrant_name(self, entrant: int) -> str:
        return self.entrants.get(entrant, "")

    def load_entry_names(self, entry_ids: Iterable[int]) -> dict[int, str]:
        entries = self.challenge.entries.filter(pk__in=list(entry_ids))
        return defaultdict(str, entries.values_list("pk", "name"))

    def format_track_suffix(self, track: str) -> str:
        return f", {track} track" if self.has_tracks else ""

    def build_track_legend(self, default_label: str = "") -> list[tuple[str, Style]]:
        if self.has_tracks:
            return [(track.capitalize(), style) for track, style in self.styles.items()]
        return [(default_label, get_series_style(0))] if default_label else []

    def build_scatter_legend(self) -> list[tuple[str, Style]]:
        legend = self.build_track_legend("Counted entry")
        return [*legend, ("Reference entry", REFERENCE)] if self.has_references else legend

    def build_traces(
        self, points: ScatterPoints, x_axis: tuple[str, Metric], y_axis: tuple[str, Metric]
    ) -> list[Json]:
        """A trace for each track, and one for the reference entries. An axis is a label and a
        metric. Of many counted entries, a sample is drawn at equal steps of `y`."""
        (x_label, x_metric), (y_label, y_metric) = x_axis, y_axis
        counted = sorted((p for p in points if p.track_index >= 0), key=lambda p: p.y)
        shown = sorted([*sample_evenly(counted), *(p for p in points if p.track_index < 0)])
        names = self.load_entry_names(point.entry for point in shown)
        styles = [*self.styles.values(), REFERENCE]
        groups: list[list[Point]] = [[] for _ in styles]
        for entry, entrant, track_index, x, y in shown:
            text = f"{x_label} {x_metric.format_value(x)}, {y_label} {y_metric.format_value(y)}"
            hover = charts.format_hover(self.get_entrant_name(entrant), names[entry], text)
            groups[track_index].append((x_metric.round_value(x), y_metric.round_value(y), hover))
        return list(map(charts.build_markers, groups, styles, strict=True))

    def describe_sampling(self, points: dict[str, ScatterPoints]) -> str:
        """A sentence to append to a caption, if `build_traces` omits some of `points`."""
        for each in points.values():
            indices = range(sum(point.track_index >= 0 for point in each))
            if (count := len(sample_evenly(indices))) < len(indices):
                return f" A chart shows {count} entries, evenly spaced in rank."
        return ""

    def _add_entrant(self, standings: Standings) -> None:
        candidates = standings.list_candidates(self.split)
        counted = frozenset(each.entry for each in candidates if each.role is Role.COUNTED)
        self._add_counts(standings, counted)
        for dataset in self.datasets:
            results = list_entry_results(standings, dataset, self.split)
            for track, history in self.history[dataset].items():
                history.add_results([r for r in results if r.track == track], counted)
            for pair, by_dataset in self.better_tracks.items():
                by_dataset[dataset] |= get_better_tracks(results, *pair)
            if results:
                self.last_received = max(
                    results[-1].received, self.last_received or results[-1].received
                )
        for entry in standings.entries.values():
            is_reference = entry.complete and entry.kind is EntryKind.REFERENCE
            self.has_references |= is_reference
            if is_reference or entry.id in counted:
                self._add_points(standings, entry, is_reference)
        if self.stability:
            self.stability.add_entrants(standings)

    def _add_counts(self, standings: Standings, counted: frozenset[int]) -> None:
        counts: Counter[tuple[str, str | None]] = Counter()
        for entry in standings.entries.values():
            groups = ["late"] * (entry.kind is EntryKind.POST_CHALLENGE)
            if entry.kind is EntryKind.COMPETING:
                groups += ["competing", "complete" if entry.complete else "development"]
                groups += ["counted"] * (entry.id in counted)
            track = get_entry_track(entry.tracks.values(), self.spec.tracks)
            counts.update((group, each) for group in groups for each in (track, None))
        self.entry_counts.update(counts)
        self.entrant_counts.update(counts.keys())

    def _add_points(self, standings: Standings, entry: ScoredEntry, is_reference: bool) -> None:
        """Validation values are omitted if the Ladder held them, or their labels were public."""
        knew_labels = not is_reference and is_after_validation_release(
            self.challenge, entry.received
        )
        for dataset, splits in standings.results[entry.id].items():
            track_index = -1 if is_reference else self.spec.tracks.index(entry.tracks[dataset])
            valid, final = splits.get("valid", {}), splits.get(self.split, {})
            pairs = []
            is_held = (entry.id, dataset) in standings.ladder_best_entries
            if len(self.rules.splits) > 1 and not (knew_labels or is_held):
                name = self.get_metric(dataset, "valid").name
                pairs.append((self.split_points, valid.get(name), final.get(name)))
            if metrics := find_guess_metrics(self.rules.metrics[dataset][self.split]):
                pairs.append(
                    (self.guess_points, final.get(metrics[0].name), final.get(metrics[1].name))
                )
            for points, x, y in pairs:
                if x is not None and y is not None:
                    points[dataset].add_point(
                        ScatterPoint(entry.id, entry.entrant, track_index, x, y)
                    )
