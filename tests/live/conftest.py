"""Tests against `serve` as users run it: uvicorn, Celery workers and the sweep."""

import sqlite3
from contextlib import closing

import pytest
from django.conf import settings

from tests.support.servers import Site, open_browser_page


@pytest.fixture
def site(tmp_path):
    """A site with no data directory yet."""
    return Site(tmp_path / "data")


@pytest.fixture(scope="session")
def make_migrated_site(django_db_setup):
    """Return a factory of sites that start from a copy of pytest's empty SQLite database.

    Where there is no such database, the site's first command creates the schema as usual.
    """
    template = settings.DATABASES["default"]["NAME"]

    def make_site(data):
        site = Site(data)
        if template == settings.DATABASES["default"].get("TEST", {}).get("NAME"):
            data.mkdir(mode=0o700)
            with closing(sqlite3.connect(template)) as database:
                database.execute("VACUUM INTO ?", [str(data / "heldout.sqlite3")])
            with closing(sqlite3.connect(data / "heldout.sqlite3")) as database, database:
                # Ids start at 1, as on a new site, whichever tests ran before.
                database.execute("DELETE FROM sqlite_sequence")
        return site

    return make_site


@pytest.fixture
def migrated_site(make_migrated_site, tmp_path):
    return make_migrated_site(tmp_path / "data")


@pytest.fixture
def page():
    with open_browser_page() as page:
        yield page
