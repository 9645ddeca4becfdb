import fcntl
import gc
import os
import sys
from functools import partial
from pathlib import Path

import pytest
from hypothesis import settings

from challenge.management.schema import record_all_migrations
from datasets.recipes import build_recipe

REAL_SEED = 918_273_645_546
EXTERNAL_DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared"

# Tests start the command many times, and each start would compile every module.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
gc.set_threshold(50_000)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    """The schema comes from the models, as on a new site, so no command needs to migrate it."""
    with django_db_blocker.unblock():
        record_all_migrations()


@pytest.fixture(scope="session")
def shared():
    """External data: the public sources and the 2006 organizers' files."""
    if not EXTERNAL_DATA_DIRECTORY.is_dir():
        pytest.skip("the outside test data is not beside the repository")
    return EXTERNAL_DATA_DIRECTORY


@pytest.fixture(scope="session")
def build_once(tmp_path_factory, worker_id):
    """Return a function that calls `build(directory)` in only one of the xdist workers."""
    base = tmp_path_factory.getbasetemp()

    def get_directory(name, build):
        directory = (base if worker_id == "master" else base.parent) / name
        with directory.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not directory.exists():
                build(directory)
        return directory

    return get_directory


@pytest.fixture(scope="session")
def alvspk_directory(shared, build_once):
    """The alvspk challenge from its real sources. Do not modify it."""
    build = partial(build_recipe, "alvspk", sources=shared / "sources", seed=REAL_SEED)
    return build_once("alvspk", build)


def pytest_collection_finish():
    """Keep the garbage collector from traversing every imported module again and again."""
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything, so a skip there would hide a test."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty working directory, for a participant who has not logged in anywhere."""
    for name in ("HELDOUT_URL", "HELDOUT_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HELDOUT_CONFIG", str(tmp_path / "config"))
    (tmp_path / "home").mkdir()
    monkeypatch.chdir(tmp_path / "home")
    return tmp_path / "home"
