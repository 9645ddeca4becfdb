import pkgutil
from importlib import import_module

from challenge import usecases
from challenge.celery import app
from challenge.models import Entry, Job, LeaderboardState, ProgramRun
from challenge.queue import jobs
from challenge.usecases import leaderboards
from challenge.usecases.entries import evaluations
from challenge.usecases.programs import runs

JOB_TIME_LIMIT_SECONDS = 6 * 3600
# They have no job, and import scikit-learn: 1 s and 100 MB at each start of the job worker.
COMMAND_ONLY_MODULES = (".challenges.simulation", ".demo.loans")


@app.task(name=Entry.TASK, time_limit=15 * 60)
def score_entry(entry_id: int) -> None:
    evaluations.score_entry(entry_id)


@app.task(name=Entry.PROGRAM_TASK)  # the sandbox enforces the time limit
def score_program_entry(entry_id: int) -> None:
    evaluations.score_entry(entry_id)


@app.task(name=ProgramRun.TASK)
def run_programs(run_id: int) -> None:
    runs.run_queued_programs(run_id)


@app.task(name=LeaderboardState.TASK, time_limit=30 * 60)
def rebuild_leaderboards(challenge_id: int) -> None:
    leaderboards.rebuild_leaderboards(challenge_id)


@app.task(name=Job.TASK, time_limit=JOB_TIME_LIMIT_SECONDS)
def run_job(job_id: int) -> None:
    # Release 0.1.0 sent training to this queue. The sweep re-sends such a row to its own.
    if not Job.objects.filter(pk=job_id, kind=Job.TRAINING_KIND).exists():
        jobs.run_job(job_id, import_job_modules)


@app.task(name=Job.TRAINING_TASK, time_limit=JOB_TIME_LIMIT_SECONDS)
def run_training_job(job_id: int) -> None:
    jobs.run_job(job_id, import_job_modules)


def import_job_modules() -> None:
    """Importing a use case registers its jobs."""
    for module in pkgutil.walk_packages(usecases.__path__, f"{usecases.__name__}."):
        if not module.name.endswith(COMMAND_ONLY_MODULES):
            import_module(module.name)
