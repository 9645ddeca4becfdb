"""Write the challenge directory for a bundle."""

import hashlib
import re
import unicodedata
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from client.errors import CombinedError, FileError, Problem
from datasets.codabench import leaderboards
from datasets.codabench.bundle_files import BundleFiles
from datasets.codabench.competition import (
    Competition,
    Phase,
    Task,
    read_competition,
)
from datasets.codabench.notes import list_competition_notes, list_phase_notes
from datasets.codabench.pages import MAX_SUMMARY_LENGTH, write_logo, write_pages
from datasets.codabench.submissions import find_sample, require_result_submissions
from datasets.directory_reader import DirectoryReader
from datasets.numbered_names import iter_numbered_names
from datasets.public_files import list_files
from datasets.spec import parse_spec, serialize_spec
from datasets.unpacking import CODABENCH_FILE, SPEC_FILE
from scoring.entries.program_entries import find_top_directory
from scoring.programs.environments import read_requirements
from scoring.programs.errors import ProgramError
from scoring.programs.metadata import read_command

UNLIMITED_ENTRIES_PER_DAY = 1000


def convert_bundle(root: Path, target: Path, scratch_directory: Path) -> list[str]:
    """Write a draft challenge to `target`. Return notes on what is not carried over or differs."""
    files, reader = BundleFiles(root, scratch_directory), DirectoryReader(root)
    competition = reader.read_file(files.locate_path(CODABENCH_FILE), read_competition)
    reader.raise_problems()
    assert competition
    require_result_submissions(competition, files)
    target.mkdir()
    notes = list(list_competition_notes(competition))
    leaderboard = competition.leaderboards[0]
    metrics = leaderboards.build_metrics(leaderboard, notes)
    writer = PhaseWriter(competition, files, target, metrics)
    phases = [writer.write_phase(*pair) for pair in _pair_migrations(competition, files, notes)]
    if len(phases) > 1 and all("test" not in each["solution"] for each in writer.datasets.values()):
        notes.append(
            "Every phase shows its scores at once, the last one too, as on Codabench. To hide a "
            "phase's scores until you publish, add hide_scores: true to it in competition.yaml, "
            "delete this draft, and import the bundle again."
        )
    write_pages(competition, files, target, notes)
    reward = _shorten_text(competition.reward, 200)
    settings = {
        "slug": _build_slug(competition.title),
        "title": _shorten_text(competition.title, 200),
        "summary": _shorten_text(competition.description, MAX_SUMMARY_LENGTH),
        "logo": write_logo(competition, files, target, notes),
        "prizes": [{"title": "Reward", "award": reward}] if reward else None,
        "rules": leaderboards.build_counting_rules(leaderboard),
        "access": {
            "draft": True,
            "join": "open" if competition.registration_auto_approve else "approval",
            "forum": competition.forum_enabled,
        },
        "datasets": list(writer.datasets.values()),
        "phases": phases,
    }
    try:
        spec = parse_spec(settings)
    except CombinedError as error:  # each message starts with a key of challenge.toml
        messages = dict.fromkeys(each.message.partition(": ")[2] for each in error.problems)
        raise CombinedError(Problem(message, CODABENCH_FILE) for message in messages) from None
    (target / SPEC_FILE).write_text(serialize_spec(spec), encoding="utf-8")
    return ["Imported from a Codabench bundle.", *notes]


def _pair_migrations(
    competition: Competition, files: BundleFiles, notes: list[str]
) -> list[tuple[Phase, Phase | None]]:
    """Pair each phase with the next, if that only scores the same submissions again.

    Such a phase becomes the test split of the one before. Appends to `notes`.
    """
    pairs: list[tuple[Phase, Phase | None]] = []
    for phase in competition.ordered_phases:
        if phase.auto_migrate_to_this_phase and pairs:
            previous, merged = pairs[-1]
            if not merged and _can_merge(competition, files, previous, phase):
                pairs[-1] = (previous, phase)
                notes.append(
                    f"Submissions migrate to {phase.label}, so it became the test split of "
                    f"{previous.label}: each submission is scored on both, and the test scores "
                    "are shown when you publish. Its own dates and quota are not imported."
                )
                continue
            notes.append(f"Not imported: migration to {phase.label}. Participants submit again.")
        pairs.append((phase, None))
        notes += list_phase_notes(phase)
    return pairs


def _can_merge(competition: Competition, files: BundleFiles, first: Phase, second: Phase) -> bool:
    digest = files.hash_directory
    tasks, later_tasks = competition.get_tasks(first), competition.get_tasks(second)
    downloads = [(first.public_data, second.public_data), (first.starting_kit, second.starting_kit)]
    return (
        len(tasks) == len(later_tasks)
        and all(not later or digest(later) == digest(earlier) for earlier, later in downloads)
        and all(
            digest(task.scoring_program) == digest(later.scoring_program)
            and digest(task.reference_data) != digest(later.reference_data)
            for task, later in zip(tasks, later_tasks, strict=True)
        )
    )


@dataclass
class PhaseWriter:
    """Writes the files of each phase, and collects the settings of their datasets by name."""

    competition: Competition
    files: BundleFiles
    target: Path
    metrics: list[dict[str, Any]]
    datasets: dict[str, dict[str, Any]] = field(default_factory=dict)
    _phase_names: list[str] = field(default_factory=list)
    _shared_datasets: dict[tuple[object, ...], str] = field(default_factory=dict)

    def write_phase(self, phase: Phase, test_phase: Phase | None) -> dict[str, Any]:
        """Return the phase's settings. The tasks of `test_phase` are its test split."""
        title = re.sub(r"(?i)\bphase$", "", phase.name)
        name = _choose_unused_name(_build_name(title, 30) or "phase", self._phase_names)
        self._phase_names.append(name)
        tasks = self.competition.get_tasks(phase)
        test_tasks = self.competition.get_tasks(test_phase) if test_phase else [None] * len(tasks)
        settings = {
            "name": name,
            "title": _shorten_text(phase.name, 100),
            "description": phase.description[:2000],
            "datasets": [
                self._write_dataset(name, phase, task, test_task)
                for task, test_task in zip(tasks, test_tasks, strict=True)
            ],
            "opens": phase.opens,
            "closes": phase.closes,
            "entries_per_day": phase.max_submissions_per_day
            or phase.max_submissions
            or UNLIMITED_ENTRIES_PER_DAY,
            "total_entries": phase.max_submissions or None,
            "overall": "mean" if len(tasks) > 1 else None,
        }
        if phase.hide_scores:
            settings |= leaderboards.build_counting_rules(self.competition.leaderboards[0], phase)
        return {key: value for key, value in settings.items() if value}

    def _write_dataset(
        self, phase_name: str, phase: Phase, task: Task, test_task: Task | None
    ) -> str:
        """Return the dataset's name. Phases that show a task's scores alike share one dataset."""
        leaderboard = self.competition.leaderboards[0]
        is_hidden = leaderboards.hides_scores(leaderboard, phase)
        shows_log = leaderboards.shows_log(leaderboard, phase)
        splits = {"test": test_task or task} if is_hidden else {"valid": task}
        splits |= {"test": test_task} if test_task else {}
        key = (task.index, shows_log, phase.execution_time_limit)
        downloads = (phase.public_data, phase.starting_kit)
        if "test" not in splits and (name := self._shared_datasets.get((*key, *downloads))):
            return name

        base = _build_name(task.name, 30) if len(set(phase.tasks)) > 1 else phase_name
        name = _choose_unused_name(base or "task", self.datasets)
        if "test" not in splits:
            self._shared_datasets[*key, *downloads] = self._shared_datasets[*key, "", ""] = name
        dataset = self.datasets[name] = {
            "name": name,
            "task": "program",
            "metrics": self.metrics,
            "summary": _shorten_text(task.description or task.name, 300),
            "program": self._write_program(task, f"secret/{name}/program"),
            "solution": {
                split: self._write_reference(each, f"secret/{name}/{split}")
                for split, each in splits.items()
            },
            "data_directory": self._write_downloads(phase, f"public/{phase_name}"),
            "time_limit": phase.execution_time_limit or None,
            "show_log": shows_log or None,
        }
        if sample := find_sample(self.competition, phase, task, self.files):
            dataset["sample_entry"] = f"secret/{name}/sample"
            self.files.copy_directory(sample, self.target / f"secret/{name}/sample")
        return name

    def _write_program(self, task: Task, path: str) -> str:
        source = self.files.open_directory(task.scoring_program)
        source /= find_top_directory(list_files(source)) or ""
        try:
            read_command(source)
            read_requirements(source)
        except ProgramError as error:
            raise FileError(task.scoring_program, str(error)) from None
        self.files.copy_directory(source, self.target / path)
        leaderboards.add_computed_columns(self.competition.leaderboards[0], self.target / path)
        return path

    def _write_reference(self, task: Task, path: str) -> str:
        directory = self.target / path
        directory.mkdir(parents=True)
        if task.reference_data:
            self.files.copy_directory(self.files.open_directory(task.reference_data), directory)
        if not list_files(directory):  # the loader rejects an empty reference
            (directory / "README.txt").write_text(f"Task {task.index} has no reference data.\n")
        return path

    def _write_downloads(self, phase: Phase, path: str) -> str:
        if (directory := self.target / path).exists():  # for another task of this phase
            return path
        sources = {"public_data": phase.public_data, "starting_kit": phase.starting_kit}
        tasks = self.competition.get_tasks(phase)
        for task in tasks:
            suffix = f"_{task.index}" if len(tasks) > 1 else ""
            if self.competition.make_input_data_available:
                sources[f"input_data{suffix}"] = task.input_data
            if self.competition.make_programs_available:
                sources[f"scoring_program{suffix}"] = task.scoring_program
        directory.mkdir(parents=True)
        for name, source in sources.items():
            if source:
                self.files.copy_directory(self.files.open_directory(source), directory / name)
        return path


def _build_name(title: str, max_length: int) -> str:
    text = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", text.lower()))[:max_length].rstrip("-")


def _build_slug(title: str) -> str:
    """A digest stands for dropped letters, since a load updates the challenge with its slug."""
    slug, letters = _build_name(title, len(title) * 4), unicodedata.normalize("NFKD", title)
    if 0 < len(slug) <= 50 and all(each.isascii() for each in letters if each.isalnum()):
        return slug
    digest = hashlib.sha256(title.encode()).hexdigest()[:8]
    return f"{_build_name(title, 41) or 'challenge'}-{digest}"


def _choose_unused_name(name: str, used_names: Container[str]) -> str:
    return next(each for each in iter_numbered_names(name) if each not in used_names)


def _shorten_text(text: str, max_length: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"
