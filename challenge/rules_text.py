"""The text of the rules, generated from a challenge's settings."""

from collections.abc import Iterator, Mapping

from challenge.models.entries import FREE_FAILURES_PER_DAY
from datasets.rules import build_ranking_rules, get_required_splits
from datasets.spec import ChallengeSpec
from scoring.metrics import Metric
from scoring.split_names import SPLIT_LABELS
from scoring.tasks import TASKS

OVERALL_DESCRIPTIONS = {
    "relative_rank": "the mean of its relative ranks (rank divided by the size of the pool), "
    "and lower is better",
    "mean_rank": "the mean of its ranks, and lower is better",
    "mean": "the mean of its values on the datasets",
    "sum": "the sum of its values on the datasets",
}


def describe_rules(
    spec: ChallengeSpec, signatures: Mapping[str, str] | None = None
) -> dict[str, list[str]]:
    """Sentences by section heading. `signatures` say how each dataset's values are computed."""
    sections = {
        "Entries": _describe_entries(spec),
        "Which entries count": _describe_counted_entries(spec),
        "Ranking": _describe_ranking(spec, signatures or {}),
        "What is shown": _describe_visibility(spec),
    }
    return {heading: [line for line in lines if line] for heading, lines in sections.items()}


def list_used_metrics(spec: ChallengeSpec) -> list[Metric]:
    """Those that `spec` names, without their companion metrics."""
    return list(dict.fromkeys(d.get_metrics()[name] for d in spec.datasets for name in d.metrics))


def allows_development_entries(spec: ChallengeSpec) -> bool:
    """Whether a valid entry can be incomplete."""
    if spec.has_only_programs:  # each gets the whole upload
        return False
    has_one_file = len(get_required_splits(spec)) == 1 or spec.datasets[0].split_column
    return len(spec.datasets) > 1 or not has_one_file


def join_words(words: list[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]


def _has_only_tables(spec: ChallengeSpec) -> bool:
    return all(dataset.solution for dataset in spec.datasets)


def _describe_entries(spec: ChallengeSpec) -> list[str]:
    rules, tracks = spec.rules, spec.tracks
    tries = "tries" if rules.entries_per_day > 1 else "try"
    total = f", and {rules.total_entries} in all" if rules.total_entries else ""
    return [
        f"Only the top {top_count} entrants on the previous phase's final leaderboard may enter, "
        "once it is published. All who tie at that rank qualify, and each track has its own."
        if (top_count := spec.phase.top_entrants)
        else "",
        *_describe_completeness(spec),
        f"The tracks are {join_words(tracks)}, and their rows are in different orders. "
        "Declare a track for each entry, or for each dataset in it. An entry that mixes tracks "
        "is in the last-listed one that it uses. An entry that is found to follow another "
        "track's row order does not count, and uses a try."
        if len(tracks) > 1 and not _has_only_tables(spec)
        else "",
        f"The tracks are {join_words(tracks)}. Declare the one whose data an entry uses."
        if len(tracks) > 1 and _has_only_tables(spec)
        else "",
        f"Each entrant has {rules.entries_per_day} {tries}"
        f" a day (UTC){total}. An upload that is rejected, or that fails with an internal "
        "error, costs none.",
        f"An entry that the organizers' scoring program cannot score fails. The first "
        f"{FREE_FAILURES_PER_DAY} such failures of a day cost nothing, and later ones use a try."
        if spec.runs_programs and "valid" in get_required_splits(spec)
        else "",
        f"A team has up to {rules.team_size} members, who share one quota and one set of counted "
        "entries. Nobody leaves a team that has entries."
        if rules.team_size > 1
        else "Each person enters alone, from one account.",
        "The data comes from public sources. Looking up validation or test examples there, "
        "or training on those sources, is forbidden."
        if spec.source == "public"
        else "",
    ]


def _describe_completeness(spec: ChallengeSpec) -> Iterator[str]:
    required, has_many = get_required_splits(spec), len(spec.datasets) > 1
    splits = join_words([SPLIT_LABELS[split] for split in required])
    yield f"A complete entry has {splits} predictions{' for every dataset' * has_many}."
    if any(dataset.split_column for dataset in spec.datasets):
        yield "One file covers both splits, and it is secret which rows belong to which."
    if allows_development_entries(spec):
        needed = "validation predictions" if "valid" in required else "predictions"
        yield (
            f"A development entry needs only {needed}{' for one dataset' * has_many}, "
            "and is scored but not ranked."
        )


def _describe_counted_entries(spec: ChallengeSpec) -> list[str]:
    size = spec.rules.last_entries
    fill = "best entries on validation" if "valid" in get_required_splits(spec) else "last entries"
    entries = f"{size} complete entries" if size > 1 else "complete entry"
    required = [f"“{field.label}”" for field in spec.required_fields]
    scope = ", across all tracks" * (len(spec.tracks) > 1)
    return [
        f"An entrant's last {entries} before the close count{'s' * (size == 1)}{scope}."
        if spec.rules.counted == "last"
        else f"An entrant picks {'its ' * (size == 1)}{entries} to count{scope}, until the close. "
        f"Unused picks go to its {fill}.",
        f"A counted entry gets a final rank only with {join_words(required)}, which its entrant "
        "can add until the results are published. No other entry replaces one that is left out."
        if required
        else "",
        "An entry's time is the moment when the whole upload has arrived. "
        "An entry cannot be withdrawn.",
        "If an entrant's last account is deleted before the results are published, its entries "
        "stop counting. Joining again does not reset a quota or lift a disqualification.",
        "Reference entries and post-challenge entries are shown where they would fall, "
        "and are not ranked. Organizers' own entries never count.",
    ]


def _describe_ranking(spec: ChallengeSpec, signatures: Mapping[str, str]) -> list[str]:
    by_metric: dict[Metric, list[str]] = {}
    rules = build_ranking_rules(spec)
    for name, splits in rules.metrics.items():
        by_metric.setdefault(splits[rules.final_split][0], []).append(spec.get_dataset_label(name))
    has_many = len(spec.datasets) > 1
    pool = (
        "every participant's result received in time, counted or not"
        if spec.rules.pool == "all"
        else "the results of all counted entries"
    )
    return [
        *(
            f"{join_words(names)} {'are' if len(names) > 1 else 'is'} ranked by {metric.label}, "
            f"where {'higher' if metric.higher_is_better else 'lower'} is better."
            for metric, names in by_metric.items()
        ),
        *describe_options(spec, signatures),
        f"On each dataset, the pool is {pool}{', whatever the track' * (len(spec.tracks) > 1)}. "
        "A result's rank is 1 plus the number of strictly better results in the pool."
        if has_many and spec.rules.overall.endswith("rank")
        else "",
        f"An entry's overall score is {OVERALL_DESCRIPTIONS[spec.rules.overall]}."
        if has_many
        else "",
        "Equal scores share a rank, and the earlier entry is listed first.",
    ]


def describe_options(spec: ChallengeSpec, signatures: Mapping[str, str]) -> Iterator[str]:
    """Datasets with equal options share a sentence."""
    names_by_text: dict[str, list[str]] = {}
    for dataset in (each for each in spec.datasets if each.is_table):
        task = TASKS[dataset.task]
        options = task.describe_options(task.Options.model_validate(dataset.options or {}))
        if text := f"{options} {signatures.get(dataset.name, '')}".strip():
            names_by_text.setdefault(text.replace("`", ""), []).append(dataset.label)
    for text, names in names_by_text.items():
        yield f"Scoring of {join_words(names)}. {text}" if len(spec.datasets) > 1 else text


def _describe_visibility(spec: ChallengeSpec) -> list[str]:
    step, splits = spec.rules.ladder_step, get_required_splits(spec)
    return [
        "The live ranking (the public leaderboard) uses the validation split, and ranks the "
        "rounded values that it shows."
        if "valid" in splits
        else "There is no live ranking: an entry gets a format check, and no score, until the "
        "results are published.",
        f"Validation feedback follows the Ladder: your values on a dataset change only when an "
        f"entry improves on them by more than {step:g}, and are rounded to multiples of that."
        if step and "valid" in splits
        else "",
        "The final ranking (the private leaderboard) uses the test split. Only the organizers see "
        "test results until they publish them, after the close. From then on, new entries get "
        "test results at once."
        if "test" in splits
        else "There is no hidden test split: the live ranking at the close is the final one.",
        "An entry's name, method and results can be seen by all who can see the challenge"
        f"{', under a pseudonym' * spec.access.pseudonyms}. "
        "Its files can be downloaded only by its entrant and the organizers.",
        "The leaderboard lists the usernames of each team's members."
        if spec.rules.team_size > 1 and not spec.access.pseudonyms
        else "",
    ]
