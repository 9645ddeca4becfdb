"""What an organizer must know about the settings that do not carry over as they are."""

from collections.abc import Iterator

from client.formats.text import quote_text
from datasets.codabench.competition import Competition, Phase
from datasets.codabench.dates import get_codabench_time, is_ambiguous_date, parse_date
from datasets.codabench.leaderboards import hides_scores, shows_log
from datasets.time_zones import format_zoned_time


def list_competition_notes(competition: Competition) -> Iterator[str]:
    yield (
        f"Not imported: the Docker image {quote_text(competition.docker_image)}. The scoring "
        "program gets this site's Python with NumPy, SciPy, pandas, scikit-learn, PyYAML and "
        "psutil. List other packages in a requirements.txt beside it."
    )
    if any(task.ingestion_program for task in competition.tasks):
        yield (
            "Not imported: the ingestion program. Participants submit predictions, and their "
            "code is never run. Check that the pages say so."
        )
    public = {phase.public_data.strip("/") for phase in competition.phases}
    inputs = {task.input_data.strip("/") for task in competition.tasks if task.input_data}
    if inputs - public and not competition.make_input_data_available:
        yield (
            "Not imported: input_data, which only code submissions read. Participants need the "
            "examples to predict in a phase's public_data."
        )
    features = {
        "detailed results": competition.enable_detailed_results,
        "the fact sheet": competition.fact_sheet,
        "the queue": competition.queue,
        "the tags": competition.tags,
        "auto_run_submissions: false": not competition.auto_run_submissions,
        "leaderboards after the first, which Codabench does not use": competition.leaderboards[1:],
    }
    yield from (f"Not imported: {name}." for name, is_used in features.items() if is_used)
    if hides_scores(competition.leaderboards[0]):
        yield (
            "The leaderboard or its primary column is hidden, so participants see no score or "
            "log until you publish the results."
        )
    elif any(shows_log(competition.leaderboards[0], phase) for phase in competition.phases):
        yield (
            "Participants see the scoring program's log, as on Codabench, in each phase that hides "
            "no output or score. Check that it prints no ground truth."
        )
    if any(phase.max_submissions_scope == "organization" for phase in competition.phases):
        yield "Not imported: organizations. Set a team size in the rules: a team shares its quota."


def list_phase_notes(phase: Phase) -> Iterator[str]:
    for key, value in (("start", phase.start), ("end", phase.end)):
        written, stored = parse_date(value), get_codabench_time(value)
        if written and stored and written != stored:
            yield (
                f"The {key} of {phase.label} is {format_zoned_time(written, None)}, as written. "
                f"Codabench reads it as {format_zoned_time(stored, None)}."
            )
        if written and is_ambiguous_date(value):
            yield (
                f"The {key} of {phase.label}, {quote_text(value)}, is read month first, as on "
                f"Codabench: {written.day} {written:%B %Y}."
            )
    if not phase.max_submissions_per_day:
        yield (
            f"A daily quota of 0 means no daily limit on Codabench, so {phase.label} accepts "
            "submissions up to its total quota, or 1,000 a day if it has none."
        )
    if len(set(phase.tasks)) > 1:
        yield (
            f"Each task of {phase.label} is a dataset, whose program must write every column. "
            "The overall score is the mean of the primary column."
        )
