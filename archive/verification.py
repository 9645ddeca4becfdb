"""Recompute an archive from its labels, rules and entry files, and report every mismatch."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

from archive import format as layout
from archive.format import MANIFEST_FILE, RESULTS_FILE, ArchivedRanking, Receipt
from archive.program_checks import list_scored_splits, select_splits
from archive.rescoring import EntryScorer, find_differences, is_close
from client.errors import FileError, InputError
from client.progress import Progress, ignore_progress
from datasets.fingerprint import compute_fingerprint, hash_label_files, serialize_rules
from datasets.loader import ChallengeDirectory, open_directory
from datasets.rules import build_ranking_rules, get_entry_kind, list_missing_predictions
from datasets.time_zones import format_zoned_time
from datasets.unpacking import extract_zip
from scoring.metrics.base import UNLIMITED_RANGE, round_significant_digits
from scoring.programs.sandbox import Sandbox
from scoring.results_table.reader import read_results
from scoring.standings import EntryKind, RankingRules, Results, ScoredEntry, Standings

ZIP_LIMITS = (500_000, 100 << 30)  # files and bytes
SECRET_PATHS = (f"{layout.CHALLENGE_DIRECTORY}/secret/", f"{layout.EARLIER_LABELS_DIRECTORY}/")
CAUSES = ["file", "labels", "rules", "entry", "prediction", "score", "rank"]
"""The categories of findings. Each can cause findings in the later ones."""


@dataclass
class VerificationReport:
    metadata: layout.ArchiveMetadata
    findings: dict[str, list[str]] = field(default_factory=lambda: {c: [] for c in CAUSES})
    fingerprints: dict[str, str] = field(default_factory=dict)  # as recomputed
    unchecked: list[str] = field(default_factory=list)  # what could not be recomputed, and why
    notes: list[str] = field(default_factory=list)
    entry_count: int = 0
    rank_count: int = 0

    @property
    def is_valid(self) -> bool:
        return not any(self.findings.values())


def verify_archive(
    path: Path, progress: Progress = ignore_progress, sandbox: Sandbox | None = None
) -> VerificationReport:
    """`path` is the zip, or the directory that it was unpacked to."""
    if not path.exists():
        raise FileError(str(path), "This file is missing. Give the path of an exported archive.")
    with TemporaryDirectory(prefix="heldout-") as directory:
        root = path
        if not path.is_dir():
            progress("Unpacking", 0)
            extract_zip(path, root := Path(directory), ZIP_LIMITS)
        manifests = [*root.glob(MANIFEST_FILE)] or [*root.glob(f"*/{MANIFEST_FILE}")]
        if len(manifests) != 1:
            message = f"Found no {MANIFEST_FILE}. Give an archive that export_challenge wrote."
            raise FileError(str(path), message)
        return _Verifier(manifests[0].parent, progress, sandbox or Sandbox()).run_checks()


class _Verifier:
    def __init__(self, root: Path, progress: Progress, sandbox: Sandbox) -> None:
        self.root, self.progress, self.sandbox = root, progress, sandbox
        self.metadata = layout.read_metadata(root)
        self.manifest, self.hashes = self.metadata.manifest, layout.hash_files(root)
        self.report = VerificationReport(self.metadata)
        self.results: dict[int, dict[int, Results]] = defaultdict(dict)  # by entry and version

    def add_finding(self, cause: str, text: str) -> None:
        self.report.findings[cause].append(text)

    def run_checks(self) -> VerificationReport:
        self.check_files()
        try:
            with open_directory(self.root / layout.CHALLENGE_DIRECTORY) as directory:
                self.check_challenge(directory)
        except InputError as error:
            self.add_finding("file", f"Nothing more could be checked. {error}")
        return self.report

    def check_files(self) -> None:
        listed = self.manifest.files
        uploads = {entry.path for entry in self.metadata.entries}
        for name in sorted((listed.keys() | self.hashes.keys()) - uploads):
            if listed.get(name) != self.hashes.get(name):
                change = "added" if name not in listed else "changed"
                is_label_file = name.endswith((".labels", ".order")) or name.startswith(
                    SECRET_PATHS
                )
                cause = "labels" if is_label_file else "file"
                self.add_finding(
                    cause, f"{name} was {change if name in self.hashes else 'removed'}."
                )

    def check_challenge(self, directory: ChallengeDirectory) -> None:
        spec = directory.spec
        scorer = EntryScorer(self.root, directory, self.manifest.label_version, self.sandbox)
        self.check_fingerprints(scorer)
        receipts = list(self.check_entries(scorer))
        self.report.unchecked += scorer.programs.describe_unchecked()
        self.report.notes += scorer.programs.compare_packages(self.manifest.packages)
        self.report.fingerprints["entries"] = layout.compute_entries_fingerprint(receipts)
        standings = Standings([receipt.record for receipt in receipts], build_ranking_rules(spec))
        for split in standings.rules.splits:
            self.check_ranks(self.metadata.rankings, standings, [split], "now")
        self.check_results_file(standings)
        rules = serialize_rules(spec, {})
        for snapshot in self.metadata.snapshots:
            self.check_snapshot(snapshot, standings)
            if snapshot.is_final and serialize_rules(snapshot.settings, {}) != rules:
                self.add_finding("rules", "The final ranking was frozen under other rules.")
        if sum(s.is_final for s in self.metadata.snapshots) != bool(self.manifest.published_at):
            self.add_finding("rank", "The final ranking does not match the publication time.")

    def check_fingerprints(self, scorer: EntryScorer) -> None:
        salt, recorded = self.manifest.salt, self.metadata.fingerprints
        directory, files = scorer.directory, scorer.label_versions
        labels = {v: compute_fingerprint(salt, hash_label_files(files[v])) for v in files}
        self.report.fingerprints = {
            "labels": labels.pop(self.manifest.label_version),
            "rules": compute_fingerprint(salt, serialize_rules(directory.spec, directory.pages)),
        }
        for cause, value in self.report.fingerprints.items():
            if not recorded or value != getattr(recorded[-1], cause):
                self.add_finding(cause, f"The {cause} are not those of the latest fingerprint.")
        for version, value in labels.items():
            if value not in {each.labels for each in recorded}:
                self.add_finding("labels", f"The labels of version {version} match no fingerprint.")

    def check_entries(self, scorer: EntryScorer) -> Iterator[Receipt]:
        spec, entries = scorer.directory.spec, self.metadata.entries
        entrants = {entrant.id: entrant for entrant in self.metadata.entrants}
        digests = dict(self.manifest.seals)
        for index, entry in enumerate(entries):
            self.progress("Scoring every entry", index / len(entries))
            name = f"Entry {entry.id}"
            if entry.path not in self.hashes:
                self.add_finding("prediction", f"{name}'s file, {entry.path}, is missing.")
            elif self.hashes[entry.path] != entry.sha256:
                self.add_finding("prediction", f"{name}'s file is not the one on its receipt.")
            if not entry.scored_at:
                continue
            if entry.entrant not in entrants:
                self.add_finding("entry", f"{name}'s entrant was removed.")
                continue
            results, splits = self.check_results(entry, scorer)
            record = ScoredEntry(
                id=entry.id,
                entrant=entry.entrant,
                kind=get_entry_kind(spec, entrants[entry.entrant], entry.received_at),
                received=entry.received_at,
                scored=entry.scored_at,
                complete=not list_missing_predictions(spec, splits),
                picked=entry.picked,
                tracks=entry.tracks,
                results=results,
                moved=entry.moved_at,
                earlier_moves=entry.earlier_moves,
                lacks_fields=any(
                    field.name not in entry.fields or entry.fields[field.name].type != field.type
                    for field in spec.required_fields
                ),
            )
            self.check_digest(Receipt(record, entry.sha256), digests.pop(entry.id, None))
            if results:
                yield Receipt(record, entry.sha256)
        for entry_id in digests:
            self.add_finding("entry", f"Entry {entry_id} was removed.")

    def check_digest(self, receipt: Receipt, digest: str | None) -> None:
        name = f"Entry {receipt.record.id}"
        if digest is None:
            self.add_finding("entry", f"{name} was added.")
        elif not digest.endswith(receipt.file_digest):
            self.add_finding("prediction", f"{name}'s file and its hash were replaced.")
        elif digest != receipt.digest:
            self.add_finding(
                "entry", f"{name}'s entrant, kind, times, tracks, pick or required fields changed."
            )

    def check_results(
        self, entry: layout.ArchivedEntry, scorer: EntryScorer
    ) -> tuple[Results, dict[str, list[str]]]:
        """Return the results on the current labels and the covered splits, or else nothing."""
        current = self.manifest.label_version
        if entry.path not in self.hashes:
            return {}, {}
        try:
            scored = scorer.score_entry(entry, sorted({current, *entry.results}))
        except InputError as error:
            problem = error.problems[0]
            self.add_finding("prediction", f"Entry {entry.id} cannot be scored. {problem}")
            return {}, {}
        self.report.entry_count += 1
        for finding in scored.findings:
            self.add_finding("score", f"Entry {entry.id}: {finding}")
        for label_version, results in scored.results.items():
            stated = entry.results.get(label_version, {})
            if first := next(find_differences(stated, results), None):
                self.add_finding("score", f"Entry {entry.id}: {first}.")
            # Within the tolerance, keep the stated values, so that ties match the site's.
            self.results[entry.id][label_version] = results if first else stated
        return self.results[entry.id][current], scored.splits

    def check_snapshot(self, snapshot: layout.ArchivedSnapshot, current: Standings) -> None:
        when = (
            "at publication" if snapshot.is_final else f"at {format_zoned_time(snapshot.at, 'UTC')}"
        )
        verified = []
        for record in snapshot.records:
            name, exists = f"Entry {record.id}", record.id in current.entries
            # A new run of a learner replaces its reference entry.
            if not exists and record.kind is not EntryKind.REFERENCE:
                self.add_finding("entry", f"{name} existed {when}, and is missing now.")
            elif exists and record.results not in self.list_past_results(record, snapshot):
                self.add_finding("score", f"{name}'s results {when} do not match its file.")
            else:
                verified.append(record)
        try:
            frozen = Standings(verified, build_ranking_rules(snapshot.settings))
            self.check_ranks(snapshot.rankings, frozen, [frozen.rules.final_split], when)
        except LookupError, ValueError:  # a track, dataset or metric that one of them lacks
            self.add_finding("rules", f"The rules {when} do not fit the entries of that time.")
        if snapshot.is_final:
            frozen_entries = _get_competing_entries(snapshot.records)
            current_entries = _get_competing_entries(current.entries.values())
            retained_ids = frozen_entries.keys() & current.entries.keys()
            for entry_id in sorted(current_entries.keys() | retained_ids):
                if frozen_entries.get(entry_id) != current_entries.get(entry_id):
                    self.add_finding("entry", f"Entry {entry_id} differs from its state {when}.")

    def list_past_results(
        self, record: ScoredEntry, snapshot: layout.ArchivedSnapshot
    ) -> list[Results]:
        """At a milestone, a program may not yet have scored a split."""
        candidates = list(self.results[record.id].values())
        if snapshot.is_final or not snapshot.settings.runs_programs:
            return candidates
        return [select_splits(each, list_scored_splits(record.results)) for each in candidates]

    def check_ranks(
        self, stated: list[ArchivedRanking], standings: Standings, splits: list[str], when: str
    ) -> None:
        tables = list(layout.build_rankings(standings, splits))
        self.report.rank_count += sum(len(table.rows) for table in tables)
        if mismatches := list(_find_rank_mismatches(stated, tables, when)):
            tables_of_0_1_0 = layout.build_rankings(_convert_to_0_1_0(standings), splits)
            if any(_find_rank_mismatches(stated, tables_of_0_1_0, when)):
                self.report.findings["rank"] += mismatches

    def check_results_file(self, standings: Standings) -> None:
        competing = _get_competing_entries(standings.entries.values())
        split = standings.rules.final_split
        candidates = standings.list_candidates(split)
        candidates = [c for c in candidates if c.entry in competing and c.values]
        if not candidates or RESULTS_FILE not in self.hashes:
            return
        ranking = [metrics[split][0] for metrics in standings.rules.metrics.values()]
        table = read_results(
            (self.root / RESULTS_FILE).read_bytes(),
            RESULTS_FILE,
            {metric.name: metric.higher_is_better for metric in ranking},
        )
        given = {e.id: (e.entrant_id, e.values, e.tracks, e.counted) for e in table.entries}
        computed = {
            str(c.entry): (str(c.entrant), c.values, c.tracks, standings.is_counted(c.entry, split))
            for c in candidates
        }
        for entry_id in computed | given:
            if given.get(entry_id) != computed.get(entry_id):
                self.add_finding("score", f"{RESULTS_FILE} is wrong about entry {entry_id}.")


def _find_rank_mismatches(
    stated: list[ArchivedRanking], computed: Iterable[ArchivedRanking], when: str
) -> Iterator[str]:
    """Describe the first row that differs in each table of `computed`."""
    stated_rows = {(table.split, table.track, table.dataset): table.rows for table in stated}
    for table in computed:
        given_rows = stated_rows.get((table.split, table.track, table.dataset), [])
        for given, row in zip_longest(given_rows, table.rows):
            is_equal = given and row and (given.place, given.entry) == (row.place, row.entry)
            if not (is_equal and given and row and is_close(given.score, row.score)):
                name = f"{table.dataset or 'overall'} {table.split} ranking of {table.track}"
                text = f"The {name} {when} has {given or 'no row'}"
                yield f"{text}, where the entries give {row or 'none'}."
                break


def _convert_to_0_1_0(standings: Standings) -> Standings:
    """0.1.0 rounded each value before summing, and did not clip Ladder values to their range."""
    entries = map(_round_results, standings.entries.values())
    return Standings(entries, _remove_ranges(standings.rules))


def _round_results(entry: ScoredEntry) -> ScoredEntry:
    results = {
        dataset: {
            split: {name: round_significant_digits(value) for name, value in values.items()}
            for split, values in splits.items()
        }
        for dataset, splits in entry.results.items()
    }
    return replace(entry, results=results)


def _remove_ranges(rules: RankingRules) -> RankingRules:
    metrics = {
        dataset: {
            split: [replace(metric, value_range=UNLIMITED_RANGE) for metric in split_metrics]
            for split, split_metrics in splits.items()
        }
        for dataset, splits in rules.metrics.items()
    }
    return replace(rules, metrics=metrics)


def _get_competing_entries(records: Iterable[ScoredEntry]) -> dict[int, ScoredEntry]:
    """Return them by id, without their results, which are compared separately."""
    return {r.id: replace(r, results={}) for r in records if r.kind is EntryKind.COMPETING}
