"""Mail jobs against an SMTP server on loopback that defers, rejects and disconnects."""

from collections import defaultdict
from datetime import timedelta

import pytest
import time_machine
from aiosmtpd.controller import Controller
from django.utils import timezone

from challenge import tasks
from challenge.celery import app
from challenge.models import Job, Status
from challenge.queue import leases
from challenge.usecases import mail
from tests.support.challenges import make_client
from tests.support.servers import find_free_port

RECIPIENTS = ["ann@x.org", "bob@x.org", "cyd@x.org"]
DISCONNECT = "disconnect"


class ScriptedServer:
    """`replies[command, address]` lists the replies to give before accepting."""

    def __init__(self):
        self.replies = defaultdict(list)
        self.delivered = []
        self.controller = Controller(
            self, hostname="127.0.0.1", port=find_free_port(), server_hostname="localhost"
        )

    def pop_reply(self, connection, command, address=None):
        reply = (self.replies[command, address] or ["250 OK"]).pop(0)
        if reply == DISCONNECT:
            connection.transport.abort()
        return reply

    async def handle_MAIL(self, connection, session, envelope, address, options):
        envelope.mail_from = address
        return self.pop_reply(connection, "MAIL")

    async def handle_RCPT(self, connection, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return self.pop_reply(connection, "RCPT", address)

    async def handle_DATA(self, connection, session, envelope):
        reply = self.pop_reply(connection, "DATA", *envelope.rcpt_tos)
        if reply in ("250 OK", DISCONNECT):
            self.delivered += envelope.rcpt_tos
        return reply


@pytest.fixture
def stopped_server(settings, monkeypatch):
    server = ScriptedServer()
    settings.SENDS_MAIL = True
    options = {"host": "127.0.0.1", "port": server.controller.port, "timeout": 10}
    settings.MAILERS = {"default": {"BACKEND": "challenge.smtp.EmailBackend", "OPTIONS": options}}
    monkeypatch.setattr(app, "send_task", lambda *args, **options: None)
    yield server
    server.controller.stop(no_assert=True)
    server.controller.loop.close()


@pytest.fixture
def server(stopped_server):
    stopped_server.controller.start()
    return stopped_server


@pytest.fixture
def job(toy, stopped_server):
    mail.enqueue_mail(toy.challenge, "news", [(address, "Hello") for address in RECIPIENTS])
    return Job.objects.get()


def run_attempt(job):
    tasks.run_job(job.pk)
    job.refresh_from_db()


def run_until_finished(job):
    """Run the sweep and a worker whenever the job is due. Returns the delays between attempts."""
    delays, now = [], timezone.now()
    while job.is_unfinished:
        with time_machine.travel(now, tick=False):
            leases.recover_overdue_tasks(Job)
            run_attempt(job)
        if job.is_unfinished:
            delays.append(job.due_at - now)
            now = job.due_at
    return delays


@pytest.mark.parametrize("reply", ["454 Throttled", "421 Closing"])
@pytest.mark.parametrize("command", [("MAIL", None), ("RCPT", "bob@x.org"), ("DATA", "bob@x.org")])
def test_4xx_reply_is_retried_and_each_message_is_delivered_once(server, job, command, reply):
    server.replies[command] = [reply] * 10
    run_until_finished(job)
    assert sorted(server.delivered) == RECIPIENTS
    assert (job.status, job.arguments, job.error) == (Status.DONE, {}, "")


def test_disconnect_before_message_body_is_retried(server, job):
    server.replies["RCPT", "bob@x.org"] = [DISCONNECT] * 4
    run_until_finished(job)
    assert (server.delivered, job.status) == (["ann@x.org", "cyd@x.org", "bob@x.org"], Status.DONE)


def test_disconnect_after_message_body_is_reported_and_not_retried(server, job):
    server.replies["DATA", "bob@x.org"] = [DISCONNECT]
    run_until_finished(job)
    assert server.delivered == RECIPIENTS
    assert "did not confirm 1 of 3" in job.error


def test_worker_killed_after_sending_does_not_send_again(server, job, monkeypatch):
    send = mail.mailers.default.__class__.send_messages

    def send_and_exit(backend, messages):
        send(backend, messages)
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(mail.mailers.default.__class__, "send_messages", send_and_exit)
        with pytest.raises(SystemExit):
            run_attempt(job)
    run_until_finished(job)
    assert server.delivered == RECIPIENTS
    assert "did not confirm 1 of 3" in job.error


def test_5xx_reply_is_not_retried_and_is_reported_after_retries(server, job):
    server.replies["RCPT", "ann@x.org"] = ["550 No such user"]
    server.replies["RCPT", "bob@x.org"] = ["450 Greylisted"]
    run_until_finished(job)
    assert server.delivered == ["cyd@x.org", "bob@x.org"]
    assert (job.status, job.arguments) == (Status.FAILED, {})
    assert "rejected 1 of 3" in job.error


def test_messages_wait_for_server_that_is_down(stopped_server, job, toy):
    run_attempt(job)
    assert "mail server" in make_client(toy.organizer).get(job.get_absolute_url()).text
    stopped_server.controller.start()
    run_attempt(job)  # a duplicate broker message must not shorten the backoff
    assert (job.status, stopped_server.delivered) == (Status.QUEUED, [])
    assert not leases.is_queue_stalled(Job, since=job.due_at - timedelta(seconds=1))
    assert leases.is_queue_stalled(Job, since=job.due_at + timedelta(seconds=1))
    run_until_finished(job)
    assert (job.status, stopped_server.delivered) == (Status.DONE, RECIPIENTS)


def test_backoff_doubles_up_to_hour_and_retries_end_after_four_days(job):
    delays = run_until_finished(job)
    assert [round(delay / timedelta(minutes=1)) for delay in delays[:9]] == [
        *(1, 1, 2, 4, 8, 16, 32, 60, 60)
    ]
    assert sum(delays, timedelta()) // timedelta(hours=1) == 4 * 24
    assert (job.status, job.arguments) == (Status.FAILED, {})
    assert "3 of 3 messages could not be sent in 4 days" in job.error


def test_half_sent_job_of_version_0_1_resumes(server, toy):
    job = Job.objects.create(
        kind="send_mail",
        arguments={"subject": "news", "messages": [[address, "Hello"] for address in RECIPIENTS]},
        challenge=toy.challenge,
        status=Status.RUNNING,
        attempts=1,
        progress=1 / 3,
    )
    server.replies["RCPT", "bob@x.org"] = ["450 Greylisted"]
    run_until_finished(job)
    assert (server.delivered, job.status) == (["cyd@x.org", "bob@x.org"], Status.DONE)
