"""An entry is scored exactly once, despite lost messages and dead workers."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from challenge import tasks
from challenge.celery import app
from challenge.models import Entry, Evaluation, Status
from challenge.queue import leases
from challenge.usecases.entries import evaluations
from challenge.usecases.sweep import run_sweep
from tests.support.challenges import run_queued_tasks


@pytest.fixture
def entry(toy):
    run_queued_tasks()  # the challenge's first rebuild
    return toy.submit_entry(toy.add_participant("ann"), score=False)


@pytest.fixture
def sent_messages(monkeypatch):
    messages = []
    monkeypatch.setattr(app, "send_task", lambda task, args, **_: messages.append((task, *args)))
    return messages


def test_duplicate_message_scores_once(entry):
    tasks.score_entry(entry.pk)
    tasks.score_entry(entry.pk)
    entry.refresh_from_db()
    assert (entry.status, entry.attempts, Evaluation.objects.count()) == (Status.DONE, 1, 1)


def test_sweep_resends_lost_message(entry, sent_messages):
    run_sweep()
    assert sent_messages == []
    with time_machine.travel(timezone.now() + leases.RESEND_DELAY):
        run_sweep()
        run_sweep()
    assert sent_messages == [("score_entry", entry.pk)]


def test_worker_with_expired_lease_writes_nothing(entry, sent_messages, monkeypatch):
    evaluate = evaluations.compute_results

    def expire_lease_and_evaluate(*arguments):
        with time_machine.travel(timezone.now() + leases.LEASE_DURATION + timedelta(seconds=1)):
            run_sweep()
        return evaluate(*arguments)

    monkeypatch.setattr(evaluations, "compute_results", expire_lease_and_evaluate)
    tasks.score_entry(entry.pk)
    assert (Entry.objects.get().status, Evaluation.objects.count()) == (Status.QUEUED, 0)
    assert sent_messages == [("score_entry", entry.pk)]


def test_entry_fails_after_max_attempts_without_leaking_exception(entry, monkeypatch):
    def raise_value_error(*arguments):
        raise ValueError("label 17 is -1")

    monkeypatch.setattr(evaluations, "compute_results", raise_value_error)
    for _ in range(leases.MAX_ATTEMPTS):
        assert Entry.objects.get().status == Status.QUEUED
        tasks.score_entry(entry.pk)
        run_sweep()
    entry.refresh_from_db()
    assert (entry.status, entry.error) == (Status.FAILED, leases.FAILURE_MESSAGE)


def test_queue_is_stalled_only_without_worker_activity(toy, entry):
    now = timezone.now()
    assert not leases.is_queue_stalled(Entry, since=entry.received_at)
    assert leases.is_queue_stalled(Entry, since=now)
    tasks.score_entry(toy.submit_entry(toy.add_participant("bob"), score=False).pk)
    assert not leases.is_queue_stalled(Entry, since=now)


def test_upload_succeeds_while_broker_is_down(toy, monkeypatch, django_capture_on_commit_callbacks):
    def raise_connection_error(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr(app, "send_task", raise_connection_error)
    with django_capture_on_commit_callbacks(execute=True) as sends:
        entry = toy.submit_entry(toy.add_participant("ann"), score=False)
    assert (len(sends), entry.status) == (1, Status.QUEUED)
