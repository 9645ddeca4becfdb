"""A methods section for a paper. It mentions only the options that the challenge used."""

from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from django.template.defaultfilters import pluralize

from challenge.files.dataset_sources import read_signatures
from challenge.report.data import ReportData
from challenge.report.elements import Section, Table
from challenge.rules_text import describe_options, join_words
from scoring.metrics import Metric
from scoring.split_names import SPLIT_LABELS
from scoring.tasks import TASKS

Sizes = dict[str, dict[str, int]]  # row counts by dataset and split
SOURCES = {"private": "", "public": " built from public sources", "synthetic": " of synthetic data"}
SPLIT_ROLES: dict[tuple[str, ...], str] = {
    ("valid", "test"): "Scores on the validation split were shown on a public leaderboard during "
    "the challenge. The final ranking used the test split, whose scores were withheld until the "
    "results were published.",
    ("valid",): "Scores on the validation split were shown on a public leaderboard during the "
    "challenge, and also determined the final ranking.",
    ("test",): "The ranking used the test split, whose scores were withheld until the results "
    "were published.",
}
OVERALL_SCORES = {
    "relative_rank": "the mean of its ranks on the datasets, each divided by the number of ranked "
    "submissions",
    "mean_rank": "the mean of its ranks on the datasets",
    "mean": "the mean of its scores on the datasets",
    "sum": "the sum of its scores on the datasets",
}
POOLS = {"counted": "the eligible submissions", "all": "all submissions received in time"}
MAX_DESCRIBED_DATASETS = 6  # the sizes of more are left to the table


def build_section(data: ReportData) -> Section:
    unknown: Sizes = {d.name: {} for d in data.spec.datasets if d.is_program}
    sizes = data.challenge.rows | unknown
    parts = [
        _describe_data(data, sizes),
        _describe_protocol(data),
        _describe_evaluation(data),
        _describe_participation(data),
    ]
    paragraphs = [text for part in parts if (text := " ".join(part))]
    return Section("Methods", paragraphs, [_build_datasets_table(data, sizes)])


def _describe_data(data: ReportData, sizes: Sizes) -> Iterator[str]:
    spec, count = data.spec, len(data.datasets)
    datasets = f"{count} datasets" if count > 1 else "one dataset"
    names = join_words([dataset.label for dataset in spec.datasets])
    title = data.challenge.full_title
    yield f"The challenge “{title}” used {datasets}{SOURCES[spec.source]}: {names}."
    for dataset in spec.datasets if count <= MAX_DESCRIBED_DATASETS else ():
        rows = sizes[dataset.name]
        splits = [f"{rows[key]:,} {label}" for key, label in SPLIT_LABELS.items() if key in rows]
        task = _lowercase_initial(TASKS[dataset.task].label)
        if splits:
            yield f"The {dataset.label} dataset ({task}) had {join_words(splits)} examples."
    if data.has_tracks:
        yield f"Submissions were ranked separately in the {join_words(spec.tracks)} tracks."


def _describe_protocol(data: ReportData) -> Iterator[str]:
    schedule, rules = data.spec.schedule, data.spec.rules

    def format_date(at: datetime) -> str:
        local = at.astimezone(ZoneInfo(schedule.time_zone or "UTC"))
        return f"{local.day} {local:%B %Y}"

    ends = [("from", schedule.opens), ("until", schedule.closes)]
    if period := [f"{word} {format_date(at)}" for word, at in ends if at]:
        yield f"Submissions were accepted {' '.join(period)}."
    entrants = f"Participants or teams of up to {rules.team_size}"
    total = f" and {rules.total_entries:,} in total" if rules.total_entries else ""
    yield (
        f"{entrants if rules.team_size > 1 else 'Participants'} could make "
        f"{rules.entries_per_day:,} submission{pluralize(rules.entries_per_day)} per day{total}."
    )
    yield SPLIT_ROLES[tuple(data.rules.splits)]
    has_feedback = "valid" in data.rules.splits
    if rules.ladder_step and has_feedback:
        yield (
            "To limit overfitting, validation scores were reported by the Ladder mechanism (Blum "
            f"and Hardt, 2015) with a step of {rules.ladder_step:g}."
        )
    if schedule.validation_labels:
        yield f"The validation labels were released on {format_date(schedule.validation_labels)}."
    size, complete = rules.last_entries, "complete " * data.has_development_entries
    submissions = f"{size} {complete}submissions" if size > 1 else f"{complete}submission"
    eligible = f"{pluralize(size, 'was,were')} eligible for the final ranking"
    if rules.counted == "last":
        yield f"Each entrant's last {submissions} {eligible}."
    else:
        default = "best on the validation split" if has_feedback else "most recent"
        yield f"The {submissions} that each entrant selected, by default its {default}, {eligible}."
    if size > 1:
        yield "An entrant was ranked by the best of these."


def _describe_evaluation(data: ReportData) -> Iterator[str]:
    names_by_metric: dict[Metric, list[str]] = {}
    for name in data.datasets:
        names_by_metric.setdefault(data.get_metric(name), []).append(data.get_label(name))
    for metric, names in names_by_metric.items():
        scope = f" on {join_words(names)}" * (len(names_by_metric) > 1)
        direction = "higher" if metric.higher_is_better else "lower"
        sentence = f"Submissions{scope} were ranked by {metric.label} ({direction} is better)"
        definition = _lowercase_initial(metric.description).removesuffix(".")
        if metric.required_column:  # a declared metric, whose description is no definition
            yield f"{sentence}, as {definition}."
        else:
            yield f"{sentence}, defined as {definition}." if definition else f"{sentence}."
    yield from describe_options(data.spec, read_signatures(data.challenge))
    if len(data.datasets) > 1:
        rules = data.spec.rules
        yield f"A submission's overall score was {OVERALL_SCORES[rules.overall]}."
        if rules.overall.endswith("rank"):
            yield f"These ranks were taken among {POOLS[rules.pool]}."
    yield "Equal scores shared a rank."
    if summary := data.results.get_bootstrap_summary():
        yield (
            f"95% confidence intervals for the ranks were estimated from {summary.rounds:,} "
            f"bootstrap resamples of the {data.split_label} split."
        )


def _describe_participation(data: ReportData) -> Iterator[str]:
    entrant_count, entry_count = (
        counts["competing", None] for counts in (data.entrant_counts, data.entry_counts)
    )
    if entry_count:
        yield (
            f"In total, {entrant_count:,} entrant{pluralize(entrant_count)} made {entry_count:,} "
            f"scored submission{pluralize(entry_count)} in time."
        )
    if count := data.challenge.entrants.exclude(disqualified_for="").count():
        excluded = pluralize(count, "entrant is,entrants are")
        yield f"{count:,} disqualified {excluded} excluded from all counts and results."
    if data.has_references:
        yield "The organizers' reference entries are shown for comparison, and were not ranked."


def _build_datasets_table(data: ReportData, sizes: Sizes) -> Table:
    splits = [split for split in SPLIT_LABELS if any(split in each for each in sizes.values())]
    return Table(
        "datasets",
        "Datasets",
        "The number of examples in each split.",
        ["Dataset", "Task", "Ranked by", *(SPLIT_LABELS[s].capitalize() for s in splits)],
        [
            [d.label, d.task, data.get_metric(d.name).label]
            + [sizes[d.name].get(split) for split in splits]
            for d in data.spec.datasets
        ],
    )


def _lowercase_initial(sentence: str) -> str:
    """An acronym stays as it is."""
    return sentence if sentence[1:2].isupper() else sentence[:1].lower() + sentence[1:]
