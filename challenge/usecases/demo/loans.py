"""The demo's Kaggle-style challenge: open, with simulated entrants, entries and posts."""

import io
import tempfile
from datetime import timedelta
from pathlib import Path

import numpy as np
from django.utils import timezone
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from baselines.simulation import loan_table
from challenge.access import build_viewer
from challenge.models import Challenge, Membership, User
from challenge.usecases.challenges.announcements import create_announcement
from challenge.usecases.challenges.editing import create_challenge
from challenge.usecases.demo.loan_directory import OVERVIEW, build_loan_spec, write_loan_images
from challenge.usecases.entries.evaluations import score_entry
from challenge.usecases.entries.reference_entries import submit_baseline
from challenge.usecases.entries.submission import Upload, submit_entry
from challenge.usecases.forum import moderation, posts
from challenge.usecases.leaderboards import update_leaderboards
from challenge.usecases.people import members
from datasets.loader import open_directory
from datasets.writer import create_directory

ENTRANT_COUNT, MAX_ENTRY_COUNT = 24, 5
ELAPSED, REMAINING = timedelta(days=21), timedelta(days=14)
THREADS = {
    "Simulated question: probabilities or classes?": (
        "May `defaulted` be 0 or 1, or must it be a probability?",
        "Send probabilities. AUC depends on their order, which 0 and 1 would mostly lose.",
    ),
    "Simulated question: why the ± on the leaderboard?": (
        "My AUC is 0.003 below the next one. Is that a real difference?",
        "Probably not. The ± is half of a 95% interval, and it shrinks as $1/\\sqrt{n}$.",
    ),
}


def create_loan_demo() -> None:
    rng, now = np.random.default_rng(), timezone.now().replace(minute=0, second=0, microsecond=0)
    spec = build_loan_spec(now - ELAPSED, now + REMAINING)
    with tempfile.TemporaryDirectory() as parent:
        with create_directory(target := Path(parent) / "demo", spec) as writer:
            writer.add_page("overview", OVERVIEW)
            write_loan_images(writer.root, rng)
            tables = loan_table.write_loan_tables(writer.root, rng)
        with open_directory(target) as directory:
            challenge = create_challenge(directory)
    users = [_create_user(f"simulated-{number + 1:02}") for number in range(ENTRANT_COUNT)]
    participants = [members.add_participant(challenge, user, None) for user in users]
    with threadpool_limits(1):  # on small matrices, thread overhead exceeds the gain
        _submit_history(challenge, participants, tables, rng)
    _write_posts(challenge, users)
    update_leaderboards(challenge)


def _create_user(name: str) -> User:
    """It has no password, and is never an existing account."""
    while User.objects.filter(username__iexact=name).exists():
        name += "_"
    return User.objects.create_user(name)


def _submit_history(
    challenge: Challenge,
    participants: list[Membership],
    tables: loan_table.PublicTables,
    rng: Generator,
) -> None:
    """Later entries train on more rows, with stronger models."""
    opens, models = challenge.spec.schedule.opens, list(loan_table.MODELS)
    assert opens

    def build_upload(model: str, row_count: int) -> Upload:
        file = io.BytesIO(loan_table.predict_loans(tables, model, row_count, rng))
        method = f"Simulated. Trained on {row_count:,} rows."
        return Upload([("submission.csv", file)], name=model, method=method)

    upload = build_upload("Logistic regression", loan_table.TRAIN_ROW_COUNT)
    score_entry(submit_baseline(challenge, "logistic", upload).pk)
    steps = sorted(
        (progress, index)
        for index in range(len(participants))
        for progress in rng.random(rng.integers(1, MAX_ENTRY_COUNT + 1)).tolist()
    )
    for index, first_progress in {index: progress for progress, index in reversed(steps)}.items():
        joined_at = opens + ELAPSED * first_progress * rng.uniform(0.5, 1)
        Membership.objects.filter(pk=participants[index].pk).update(joined_at=joined_at)
    for progress, index in steps:
        strength, member = progress * rng.uniform(0.5, 1), participants[index]
        row_count = 100 + int(strength**2 * (loan_table.TRAIN_ROW_COUNT - 100))
        upload = build_upload(models[int(strength**0.5 * len(models))], row_count)
        received_at = opens + ELAPSED * progress
        score_entry(submit_entry(challenge, member.entrant, member.user, upload, received_at).pk)


def _write_posts(challenge: Challenge, users: list[User]) -> None:
    host = _create_user("simulated-host")
    members.add_organizer(challenge, host, None)
    create_announcement(challenge, host, "A simulated announcement: teams may have three members.")
    for user, (title, (question, answer)) in zip(users, THREADS.items(), strict=False):
        thread = posts.create_thread(build_viewer(challenge, user), title, question).thread
        posts.create_reply(build_viewer(challenge, host), thread, answer)
    moderation.set_pinned(thread, True, host)
