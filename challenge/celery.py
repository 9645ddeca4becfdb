"""The Celery app. The sweep re-sends lost messages, so the broker need not be durable."""

import ssl

from celery import Celery
from celery.signals import task_prerun
from django.conf import settings
from django.db import close_old_connections

QUEUES = {
    "score_entry": "scoring",
    "rebuild_leaderboards": "leaderboards",
    "run_job": "jobs",
    "run_training_job": "training",
    "score_program_entry": "programs",
    "run_programs": "hidden-programs",
}
BROKER_DIRECTORY = settings.DATA_DIR / "broker"

app = Celery("heldout", include=["challenge.tasks"])
app.conf.update(
    task_routes={task: {"queue": queue} for task, queue in QUEUES.items()},
    task_ignore_result=True,
    task_publish_retry=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    worker_proc_alive_timeout=300,  # by default, a pool process is killed if it starts in over 4 s
    broker_connection_max_retries=None,
    CELERY_DB_REUSE_MAX=1000,  # otherwise each task opens a new database connection
)


@task_prerun.connect
def _drop_broken_connection(**_: object) -> None:
    close_old_connections()


if settings.REDIS_URL:
    app.conf.update(
        broker_url=settings.REDIS_URL,
        # By default, kombu does not verify the certificate.
        broker_use_ssl=settings.REDIS_URL.startswith("rediss:")
        and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
        worker_prefetch_multiplier=1,
        # Acknowledged on receipt, since leases do what late acks would. With late acks, a worker
        # that was busy when Redis disconnected reconnects and consumes no more messages.
        worker_enable_prefetch_count_reduction=False,
        worker_cancel_long_running_tasks_on_connection_loss=True,  # those with late acks: none
        # Without these timeouts, an unresponsive Redis blocks an upload for 30 seconds.
        broker_transport_options={
            "socket_timeout": 0.5,
            "socket_connect_timeout": 0.5,
            "max_retries": 0,
        },
    )
else:
    BROKER_DIRECTORY.mkdir(exist_ok=True)
    app.conf.update(
        broker_url="filesystem://localhost",
        broker_transport="challenge.serving.broker:Transport",
        # Celery's loop for polled brokers acknowledges only every two seconds, so any prefetch
        # limit stalls the queue. With a single worker, unlimited prefetch starves no other.
        worker_prefetch_multiplier=0,
        broker_transport_options={
            "data_folder_in": BROKER_DIRECTORY,
            "data_folder_out": BROKER_DIRECTORY,
            "polling_interval": 0.02,
        },
    )
