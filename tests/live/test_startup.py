"""Start-up on a damaged data directory."""

import pytest

from tests.support.live_site import get_startup_error


@pytest.fixture
def sqlite_site(site):
    site.environment.pop("DATABASE_URL", None)
    site.data.mkdir()
    return site


@pytest.mark.parametrize("content", [b"", bytes(68), b"\xff\xfe"])
def test_damaged_key_file_stops_startup_with_the_fix(sqlite_site, content):
    (sqlite_site.data / "secret_key").write_bytes(content)
    error = get_startup_error(sqlite_site)
    assert str(sqlite_site.data / "secret_key") in error
    assert "Delete it" in error


def test_damaged_database_stops_startup_with_the_fix(sqlite_site):
    path = sqlite_site.data / "heldout.sqlite3"
    path.write_bytes(b"text" * 1000)
    error = get_startup_error(sqlite_site)
    assert (str(path) in error, "heldout restore" in error) == (True, True)
