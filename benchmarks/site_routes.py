"""Time to the first byte of every route in the URL configuration, and of the forms that save."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from statistics import median
from typing import NamedTuple
from urllib.parse import urljoin

import httpx
from bs4 import BeautifulSoup

from benchmarks.harness import run_in_site
from benchmarks.site_fixture import TIMEOUT_SECONDS, SeededSite
from tests.support.servers import wait_until

ROLES = ("organizer", "entrant", "anonymous", "operator", "nonmember")
FALLBACK_ROLES = ROLES[3:]  # used only for the paths that no earlier role may read
MANAGE = "/c/alvspk/manage"
# Role, page, a selector of its form, and the values to change.
SAVES: list[tuple[str, str, str, dict[str, str]]] = [
    (
        "organizer",
        f"{MANAGE}/pages/overview/",
        "#settings",
        {"text": "# Title\n\n" + "Text. " * 999},
    ),
    ("organizer", f"{MANAGE}/settings/", "#settings", {"title": "Another title"}),
    ("organizer", f"{MANAGE}/announcements/", "form:has(textarea)", {"text": "*News*"}),
    ("organizer", f"{MANAGE}/settings/schedule/", "#settings", {"closes": "2099-01-01T00:00"}),
    ("organizer", f"{MANAGE}/settings/rules/", "#settings", {"last_entries": "1"}),
    ("organizer", f"{MANAGE}/settings/metrics/", "#settings", {"ada": "auc"}),
    ("organizer", f"{MANAGE}/settings/access/", "#settings", {"pseudonyms": "on"}),
    ("organizer", f"{MANAGE}/people/9/", "form:has([value=disqualify])", {"reason": "A reason."}),
    ("entrant", "/entries/1/edit/", "main form", {"name": "Another name"}),
    ("entrant", "/c/alvspk/forum/1/", "form[action*=reply]", {"text": "A reply."}),
    ("newcomer", "/c/alvspk/team/", "form:has([name=name])", {"name": "A team"}),
    ("newcomer", "/c/alvspk/team/", "form[action*=leave]", {}),
    ("organizer", f"{MANAGE}/review/", "form[action*=close]", {"confirm": "on"}),
    ("organizer", f"{MANAGE}/review/", "form[action*=publish]", {"confirm": "on"}),
    ("organizer", f"{MANAGE}/review/", "form[action*=release]", {"confirm": "on"}),
]


class Timing(NamedTuple):
    seconds: float
    description: str


def list_paths(site: SeededSite) -> list[str]:
    """`site` must be of this checkout, after `seed_content`."""
    return run_in_site(site, "print_urls()", "site_content")


def time_pages(
    site: SeededSite, paths: list[str], max_seconds: float, is_open: bool = True
) -> Iterator[Timing]:
    """Time each path for each role once, after a new score if `is_open`, and then repeatedly."""
    deadline = time.monotonic() + max_seconds
    with ExitStack() as stack:
        clients = {role: stack.enter_context(site.open_client(role)) for role in ROLES}
        for index, path in enumerate(paths):
            if time.monotonic() > deadline:
                print(f"    Stopped after {max_seconds:.0f} s and {index} of {len(paths)} routes")
                return
            if _time_request(clients["organizer"], "GET", path)[1] == 405:
                continue
            if is_open:
                site.score_entry(entrant_index=index % site.entrant_count)
            statuses: list[int] = []
            for role, client in clients.items():
                if role in FALLBACK_ROLES and min(statuses) < 300:
                    continue
                seconds, status = _time_request(client, "GET", path)
                statuses.append(status)
                if status < 300 or status == 503:  # which a report that is being computed gives
                    yield Timing(seconds, f"GET {path} as {role}, first request")
                    samples = [_time_request(client, "GET", path)[0] for _ in range(3)]
                    yield Timing(median(samples), f"GET {path} as {role}")
            if min(statuses) >= 300 and 503 not in statuses and not site.is_released:
                print(f"    Not timed: GET {path} responded with {statuses}")


def time_report(site: SeededSite, paths: list[str]) -> Iterator[Timing]:
    """Wait for the report job, and time the routes that serve its result."""
    with site.open_client("organizer") as client:
        wait_until(lambda: client.head("/c/alvspk/report.html").is_success, TIMEOUT_SECONDS, 0.5)
        for path in (path for path in paths if "/report" in path):
            yield Timing(_time_request(client, "GET", path)[0], f"GET {path}, once computed")


def time_saves(site: SeededSite, max_seconds: float) -> Iterator[Timing]:
    """Submit each form of SAVES, confirm its warnings, and load the page that it redirects to."""
    deadline = time.monotonic() + max_seconds
    for index, (role, path, selector, changes) in enumerate(SAVES):
        if time.monotonic() > deadline:
            print(f"    Stopped after {max_seconds:.0f} s and {index} of {len(SAVES)} forms")
            return
        with site.open_client(role) as client:
            response = wait_until(partial(_fetch_page_with_form, client, path, selector), 120, 0.5)
            for _ in ("submit", "confirm"):
                action, data = _read_form(response, selector)
                start = time.perf_counter()
                response = client.post(action, data=data | changes)
                yield Timing(time.perf_counter() - start, f"POST {response.url.path}")
                if response.status_code != 200:
                    break
            assert response.status_code == 302, (path, response.text)
            location = urljoin(path, response.headers["Location"])
            yield Timing(_time_request(client, "GET", location)[0], f"GET {location}, after a save")


def _time_request(client: httpx.Client, method: str, path: str) -> tuple[float, int]:
    """Return the seconds until the first byte of the body, and the status."""
    start = time.perf_counter()
    with client.stream(method, path) as response:
        chunks = response.iter_raw()
        next(chunks, b"")
        seconds = time.perf_counter() - start
        if int(response.headers.get("Content-Length", 2**30)) < 2**21:
            list(chunks)  # keeps the connection reusable
    assert response.status_code != 500, (path, response.status_code)
    return seconds, response.status_code


def _fetch_page_with_form(client: httpx.Client, path: str, selector: str) -> httpx.Response | None:
    """The form to publish appears some seconds after the close."""
    response = client.get(path).raise_for_status()
    return response if BeautifulSoup(response.text, "html.parser").select_one(selector) else None


def _read_form(response: httpx.Response, selector: str) -> tuple[str, dict[str, str | list[str]]]:
    """Return the form's URL, and the values that a browser sends with its first named button."""
    form = BeautifulSoup(response.text, "html.parser").select_one(selector)
    assert form, (response.url, selector, response.text)
    data: dict[str, list[str]] = {}
    for control in form.select("input[name], textarea[name], select[name]"):
        if control.get("type") in ("checkbox", "radio") and not control.has_attr("checked"):
            continue
        value = control.get("value", "on" if control.has_attr("checked") else "")
        if control.name == "textarea":
            value = control.text
        elif option := control.select_one("option[selected]") or control.select_one("option"):
            value = option["value"]
        data.setdefault(str(control["name"]), []).append(str(value))
    if button := form.select_one("button[name]:not([name=delete], [name=preview])"):
        data[str(button["name"])] = [str(button.get("value", ""))]
    return urljoin(str(response.url), str(form.get("action", ""))), dict(data)
