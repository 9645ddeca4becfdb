import contextlib
import os
import re
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.live_site import get_valid_ber, load_toy, upload_entry
from tests.support.servers import wait_until


def is_listening(url):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", httpx.URL(url).port)):
        return True
    return False


def test_serve_runs_the_whole_site(site):
    token, archive = load_toy(site)
    with site.serve(), site.open_api(token) as api:
        assert get_valid_ber(api, upload_entry(api, archive)) == 0.1
        page = httpx.get(f"{site.url}/c/toy/ranking/").text
        assert "0.1000" in page
        assets = re.findall(r'"(/static/[^"]+)"', page)
        assert {httpx.get(site.url + asset).status_code for asset in assets} == {200}
        assert httpx.get(site.login_link).status_code == 200

        second_server = site.run("serve", f"--port={httpx.URL(site.url).port}", check=False)
        assert (second_server.returncode, "--port" in second_server.stderr) == (1, True)
    assert (site.process.returncode, is_listening(site.url)) == (0, False)
    assert site.run("shell", "-v0", "-c", "print(Heartbeat.objects.count())").stdout == "0\n"
    assert stat.S_IMODE((site.data / "secret_key").stat().st_mode) == 0o600


@pytest.mark.skipif(sys.platform != "linux", reason="finds child processes in /proc")
@pytest.mark.full_size
def test_killed_children_restart_and_exit_with_the_supervisor(migrated_site):
    site = migrated_site
    token, archive = load_toy(site)
    with site.serve():
        pid = site.process.pid
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            os.killpg(int(child), signal.SIGKILL)
        with site.open_api(token) as api:
            assert get_valid_ber(api, upload_entry(api, archive)) == 0.1
        site.process.kill()
        wait_until(lambda: not is_listening(site.url))


@pytest.mark.full_size
def test_web_processes_and_job_worker_import_no_learning_library(site):
    script = (
        "import sys, django; django.setup(); import challenge.urls, challenge.tasks;"
        "from baselines.registry import LEARNERS; from datasets.recipes import RECIPES;"
        "list(LEARNERS), list(RECIPES); challenge.tasks.import_job_modules();"
        "print(sorted({'sklearn', 'scipy', 'rdkit', 'plotly'} & set(sys.modules)))"
    )
    environment = site.environment | {"DJANGO_SETTINGS_MODULE": "challenge.settings"}
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=root)
    assert output.strip() == b"[]"


@pytest.mark.parametrize(
    ("environment", "hint"),
    [
        ({"HELDOUT_URL": "example.org"}, "https://"),
        ({"HELDOUT_URL": "https://example.org/heldout"}, "no path"),
        ({"DATABASE_URL": "mysql://me:hunter2@127.0.0.1/db"}, "postgres://"),
        ({"REDIS_URL": "redis://127.0.0.1:port"}, "redis://host:6379"),
        ({"EMAIL_URL": "smtp://127.0.0.1"}, "HELDOUT_URL"),
        ({"HELDOUT_SECRET_KEY": "hunter2"}, "50 characters"),
        ({"HELDOUT_PLUGINS": "nowhere.py"}, "not a file"),
    ],
)
@pytest.mark.full_size
def test_invalid_setting_stops_startup_with_a_hint(site, environment, hint):
    site.environment |= environment
    result = site.run("serve", "--port=0", check=False)
    assert (result.returncode, hint in result.stderr) == (1, True)
    assert not re.search("Traceback|hunter2", result.stderr)


def test_deployment_check_passes_behind_https(site):
    site.environment["HELDOUT_URL"] = "https://challenges.example.org"
    assert "no issues" in site.run("check", "--deploy", "--fail-level=WARNING").stdout
