"""Real processes on loopback: the site and Chromium."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

MANAGE_COMMAND = [sys.executable, str(Path(__file__).resolve().parents[2] / "manage.py")]
if installed := os.environ.get("HELDOUT_COMMAND"):  # to test an installed copy
    MANAGE_COMMAND = [installed]


def require_program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    return path or pytest.skip(f"{names[0]} is not installed")


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, timeout=60, interval=0.02):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"condition still false after {timeout} s"
        time.sleep(interval)
    return value


def wait_in_browser(page, condition):
    """Wait for a condition that a Playwright handler sets. Only its calls dispatch events."""
    return wait_until(lambda: page.evaluate("true") and condition())


def create_database(server):
    import psycopg

    name = f"site_{secrets.token_hex(4)}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server.rpartition('/')[0]}/{name}"


class Site:
    """A data directory, the commands that act on it, and `serve`."""

    def __init__(self, data, command=MANAGE_COMMAND, **environment):
        self.data, self.command = data, command
        self.environment = os.environ | {"HELDOUT_DATA": str(data)}
        if server := self.environment.pop("DATABASE_URL", None):  # the suite is on PostgreSQL
            self.environment["DATABASE_URL"] = create_database(server)
        self.environment |= environment

    def run(self, *arguments, check=True):
        result = subprocess.run(
            [*self.command, *map(str, arguments)],
            env=self.environment,
            cwd=self.data.parent,
            capture_output=True,
            text=True,
        )
        assert not check or result.returncode == 0, result.stderr
        return result

    def create_token(self, name, *options):
        return self.run("add_user", name, *options).stdout.split()[-1]

    def open_api(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=60)

    @contextmanager
    def serve(self, *options):
        """Sets `url`, `login_link` and `process`."""
        self.process = subprocess.Popen(
            [*self.command, "serve", "--port=0", *options],
            env=self.environment,
            cwd=self.data.parent,
            stdout=subprocess.PIPE,
            text=True,
        )
        try:
            links = (line.split()[-1] for line in self.process.stdout if "http" in line)
            self.url, self.login_link = next(links).rstrip("/"), next(links)
            httpx.get(f"{self.url}/healthz", timeout=60).raise_for_status()
            yield self
        finally:
            self.process.terminate()
            self.process.communicate(timeout=30)


def wait_until_scored(api, entry_id, **wait_options):
    def get_finished_entry():
        entry = api.get(f"/entries/{entry_id}").json()
        return entry if entry["status"] in ("scored", "failed") else None

    return wait_until(get_finished_entry, **wait_options)


@contextmanager
def open_browser_page(uses_back_forward_cache=False, **context_options):
    """A Chromium page. A script error, a blocked resource or an external request fails the test."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    path = require_program("chromium", "chromium-browser", "google-chrome")
    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path,
            args=["--disable-gpu"],
            ignore_default_args=["--disable-back-forward-cache"] * uses_back_forward_cache,
        )
        page = browser.new_context(**context_options).new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda m: "Content Security Policy" in m.text and errors.append(m.text))
        local_prefixes = ("http://127.0.0.1:", "data:", "blob:", "file:")
        page.on("request", lambda r: r.url.startswith(local_prefixes) or errors.append(r.url))
        yield page
    assert errors == []
