"""The systemd unit and the Compose file against the paths that their programs write to."""

import re
from pathlib import Path

import pooch

DEPLOY_DIRECTORY = Path(__file__).parents[1] / "deploy"


def test_download_cache_is_writable_under_the_systemd_unit(monkeypatch):
    unit = (DEPLOY_DIRECTORY / "heldout.service").read_text()
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    for name, value in re.findall(r"^Environment=(\w+)=(.*)$", unit, re.MULTILINE):
        monkeypatch.setenv(name, value)
    cache_directories = re.findall(r"^CacheDirectory=(.*)$", unit, re.MULTILINE)
    assert [Path("/var/cache", name) for name in cache_directories] == [pooch.os_cache("heldout")]


def test_postgresql_volume_contains_the_images_data_directory():
    """From version 18, the image's PGDATA is /var/lib/postgresql/MAJOR/docker."""
    compose = (DEPLOY_DIRECTORY / "compose.yaml").read_text()
    [major_version] = re.findall(r"image: postgres:(\d+)$", compose, re.MULTILINE)
    assert int(major_version) >= 18
    # The same volume name as in 0.1.0: the image then detects version 17's data and exits.
    assert re.findall(r"- database:(\S+)", compose) == ["/var/lib/postgresql"]
