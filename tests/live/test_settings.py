"""TLS settings, and plug-ins that are missing or broken."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.toy_challenge import write_toy_directory

PLUGIN = """
from scoring.metrics import Metric
METRICS = [Metric("own", lambda truth, predicted: 0.5, task="binary", label="Own",
                  description="A constant.", higher_is_better=False)]
"""


def test_tls_schemes_enable_certificate_checks_and_secure_cookies(site):
    script = (
        "from challenge.celery import app, settings\n"
        "print(app.connection_for_write().ssl['ssl_cert_reqs'].name, settings.CSRF_COOKIE_SECURE)"
    )
    environment = site.environment | {
        "DJANGO_SETTINGS_MODULE": "challenge.settings",
        "REDIS_URL": "rediss://127.0.0.1:6379/0",  # nothing connects to it
        "HELDOUT_URL": "HTTPS://challenges.example.org",
    }
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=root)
    assert output.split() == [b"CERT_REQUIRED", b"True"]


@pytest.mark.full_size
def test_command_names_a_missing_or_broken_plugin(migrated_site, tmp_path):
    site = migrated_site
    directory, plugin = write_toy_directory(tmp_path / "toy"), tmp_path / "plugin.py"
    spec = directory / "challenge.toml"
    spec.write_text(spec.read_text().replace('"ber"', '"ber", "own"'))
    plugin.write_text(PLUGIN)
    site.environment["HELDOUT_PLUGINS"] = str(plugin)
    site.run("load_challenge", directory)
    plugin.write_text("import nothing_of_the_kind")
    for plugins, hint in [(str(plugin), "could not be loaded"), ("", "no metric own")]:
        site.environment["HELDOUT_PLUGINS"] = plugins
        result = site.run("report", "toy", "report.html", check=False)
        assert (result.returncode, hint in result.stderr) == (1, True)
        assert "Traceback" not in result.stderr
