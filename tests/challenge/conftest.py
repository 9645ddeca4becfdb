import os
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp

import pytest

from tests.support.challenges import ChallengeFixture, load_template, run_queued_tasks
from tests.support.database_snapshots import build_or_restore
from tests.support.toy_challenge import write_toy_directory


class TemplateFixture(ChallengeFixture):
    @cached_property
    def directory(self):
        """A private copy, made on first use: few tests read or edit it."""
        source = self.source_directory
        return source.copy(Path(mkdtemp(dir=source.parent)) / source.name)


@pytest.fixture(scope="session")
def get_toy_template(tmp_path_factory):
    """Writing and validating a directory costs more than most tests, so equal ones are shared."""
    templates = {}

    def get_template(settings):
        key = repr(settings), os.environ.get("HELDOUT_PLUGINS")
        if key not in templates:
            directory = write_toy_directory(tmp_path_factory.mktemp("template") / "toy", **settings)
            templates[key] = load_template(directory)
        return templates[key]

    return get_template


@pytest.fixture
def make_challenge(db, get_toy_template, monkeypatch):
    """Return a factory that takes the settings of challenge.toml to override."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # it takes milliseconds per file

    def make_toy(**settings):
        opened, _ = template = get_toy_template(settings)
        return TemplateFixture(opened.root, template)

    return make_toy


@pytest.fixture
def toy(make_challenge):
    return build_or_restore("toy", lambda: make_challenge(rules={"entries_per_day": 50}))


@pytest.fixture(autouse=True)
def run_awaited_jobs(monkeypatch):
    """No worker runs here, so a request that waits for a job runs the queue itself."""

    def run_and_reload(job, timeout_seconds):
        if timeout_seconds:
            run_queued_tasks()
        job.refresh_from_db()

    monkeypatch.setattr("challenge.queue.jobs.wait_for_job", run_and_reload)
