"""The organizer's interface to a challenge, for the command line and scripts."""

import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .api import ApiClient, NotFoundError, parse_problems, sanitize_text
from .chunked_uploads import upload_directory, upload_file
from .errors import CombinedError, InputError
from .logins import create_api_client
from .progress import show_progress_bar
from .urls import validate_slug

Response = dict[str, Any]
StrPath = str | Path


@dataclass(frozen=True)
class Organizer:
    """Methods wait for their jobs, and return the API's JSON objects or the path of a download.

    They raise InputError if a request is rejected, as it is where an effect needs `confirm`.
    """

    api: ApiClient
    slug: str
    phase: str | None = None

    def reload(
        self, path: StrPath, *, accept_leaks: bool = False, confirm: bool = False
    ) -> Response:
        """Apply what changed in the challenge directory, or its zip, since its last load."""
        self.get_settings()  # a wrong slug or token fails before the upload
        upload = upload_directory(self.api, Path(path))
        job = self._post(
            "/reload", upload=upload, accept_leaks=accept_leaks, confirm=confirm, wait=0
        )
        return wait_for_job(self.api, job)["result"]

    def clone(self, new_slug: str, *, title: str = "", shift_days: int | None = None) -> Response:
        """Without `shift_days`, the clone's dates are cleared."""
        job = self._post("/clone", new_slug=new_slug, title=title, shift_days=shift_days, wait=0)
        return wait_for_job(self.api, job)["result"]

    def launch(self, *, accept_leaks: bool = False) -> Response:
        return self._post("/launch", accept_leaks=accept_leaks)

    def get_settings(self) -> Response:
        return self._get("/settings")

    def change_settings(self, changes: Mapping[str, Any], *, confirm: bool = False) -> Response:
        """`changes` is as in `{"rules": {"entries_per_day": 10}}`. A time may be a datetime."""
        params = self._build_query(confirm=confirm)
        body = _format_times(changes)
        return self.api.send_once("PATCH", f"{self._path}/settings", params=params, json=body)

    def list_pages(self) -> list[Response]:
        return self._list("/pages")

    def get_page(self, name: str) -> Response:
        return self._get(f"/pages/{_quote_segment(name)}")

    def save_page(self, name: str, text: str) -> Response:
        return self._post("/pages", name=name, text=text)

    def delete_page(self, name: str) -> Response:
        return self._delete(f"/pages/{_quote_segment(name)}")

    def announce(self, text: str) -> Response:
        return self._post("/announcements", text=text)

    def list_members(self, role: str | None = None) -> list[Response]:
        return self._list("/members", role=role)

    def admit(self, username: str) -> Response:
        return self._post(f"/members/{_quote_segment(username)}/admit")

    def decline(self, username: str) -> Response:
        return self._post(f"/members/{_quote_segment(username)}/decline")

    def extend(self, username: str, until: datetime | str | None) -> Response:
        """An `until` of None removes the extension."""
        path = f"/members/{_quote_segment(username)}/extend"
        return self._delete(path) if until is None else self._post(path, until=_format_times(until))

    def disqualify(self, username: str, reason: str) -> Response:
        return self._post(f"/members/{_quote_segment(username)}/disqualify", reason=reason)

    def reinstate(self, username: str, reason: str) -> Response:
        return self._post(f"/members/{_quote_segment(username)}/reinstate", reason=reason)

    def import_roster(
        self, path: StrPath, *, preview: bool = False, confirm: bool = False
    ) -> Response:
        files = {"file": (Path(path).name, Path(path).read_bytes())}
        return self._post("/roster", files, preview=preview, confirm=confirm)

    def list_students(self) -> list[Response]:
        return self._list("/roster")

    def download_gradebook(
        self,
        to: StrPath | None = None,
        *,
        format: str = "csv",  # noqa: A002
        **options: Any,
    ) -> Path:
        """`options`: `split`, `assignment`, `points`, `min_percent`, `zero_score`, `full_score`."""
        name = "gradebook.csv" if format == "csv" else f"{validate_slug(format, 'format')}.csv"
        return self._download("/gradebook", to, name, format=format, **options)

    def download_entries(self, to: StrPath | None = None) -> Path:
        return self._download("/entries.zip", to, "entries.zip")

    def upload_correction(
        self, paths: StrPath | Sequence[StrPath] = (), *, rows: str = "", dataset: str = ""
    ) -> Response:
        """Send label files or a challenge directory, or else `rows`. Return the preview."""
        self.get_settings()
        files = [Path(each) for each in ([paths] if isinstance(paths, str | Path) else paths)]
        uploads = [(upload_directory if f.is_dir() else upload_file)(self.api, f) for f in files]
        job = self._post("/correction", upload=uploads, rows=rows, dataset=dataset, wait=0)
        wait_for_job(self.api, job)
        try:
            return self.preview_correction()
        except NotFoundError:  # no entry needed a review
            return {"status": "applied"}

    def preview_correction(self, *, limit: int = 100, offset: int = 0) -> Response:
        while "progress" in (
            response := self._get("/correction", limit=limit, offset=offset, wait=0)
        ):
            wait_for_job(self.api, response)
        return response

    def apply_correction(self, correction_id: int | None = None) -> Response:
        """With the preview's `correction_id`, any other correction is an error."""
        return self._post("/correction/apply", id=correction_id)

    def discard_correction(self, correction_id: int | None = None) -> Response:
        if "progress" in (response := self._post("/correction/discard", id=correction_id, wait=0)):
            wait_for_job(self.api, response)
            return {"status": "discarded"}
        return response

    def list_failed_runs(self) -> list[Response]:
        """The scoring program's failures that block publication, unless `is_excluded`."""
        return self._list("/failed-runs")

    def rescore_runs(self, run_ids: Sequence[int] = ()) -> Response:
        """By default, all that are not excluded. This does not wait for the new runs."""
        return self._post("/failed-runs/rescore", run=list(run_ids))

    def exclude_runs(self, run_ids: Sequence[int]) -> Response:
        return self._post("/failed-runs/exclude", run=list(run_ids))

    def rescore_failed_entries(self) -> Response:
        return self._post("/failed-entries/rescore")

    def close(self, *, confirm: bool = False) -> Response:
        return self._post("/close", confirm=confirm)

    def publish(self, *, confirm: bool = False) -> Response:
        return self._post("/publish", confirm=confirm)

    def release_labels(self, *, confirm: bool = False) -> Response:
        return self._post("/release-labels", confirm=confirm)

    def export(self, to: StrPath | None = None) -> Path:
        """Write the archive that `heldout verify` checks, and download it."""
        wait_for_job(self.api, self._post("/export", wait=0))
        return self._download("/export", to, "archive.zip", outdated=True)

    @property
    def _path(self) -> str:
        return f"/challenges/{self.slug}"

    def _build_query(self, **query: Any) -> dict[str, Any]:
        return _omit_none({"phase": self.phase} | query)

    def _get(self, path: str, **query: Any) -> Response:
        return self.api.get(self._path + path, **self._build_query(**query))

    def _list(self, path: str, **query: Any) -> list[Response]:
        return self.api.list_items(self._path + path, **self._build_query(**query))

    def _post(self, path: str, files: Any = None, /, **fields: Any) -> Response:
        request = {"params": self._build_query(), "data": _omit_none(fields), "files": files}
        return self.api.send_once("POST", self._path + path, **request)

    def _delete(self, path: str) -> Response:
        return self.api.send_once("DELETE", self._path + path, params=self._build_query())

    def _download(self, path: str, to: StrPath | None, name: str, **query: Any) -> Path:
        """A failed download leaves an earlier file at the target as it was."""
        name = "-".join(filter(None, [self.slug, self.phase, name]))
        target = Path(to or name).expanduser()
        target = target / name if target.is_dir() else target
        with tempfile.TemporaryDirectory(prefix=".heldout-", dir=target.parent) as directory:
            partial = Path(directory, name)
            self.api.download_file(self._path + path, partial, **self._build_query(**query))
            return partial.replace(target)


def organize(slug: str, *, phase: str | None = None, site: str | None = None) -> Organizer:
    """Needs a token with the scope `organize`. By default, `phase` is the current one."""
    phase = phase and validate_slug(phase, "phase")
    return Organizer(create_api_client(site), validate_slug(slug, "challenge"), phase)


def create_challenge(
    path: StrPath, *, accept_leaks: bool = False, site: str | None = None
) -> Response:
    """From a challenge directory or its zip. It stays a draft if the response has `blockers`."""
    api = create_api_client(site)
    fields = {"upload": upload_directory(api, Path(path)), "accept_leaks": accept_leaks, "wait": 0}
    return wait_for_job(api, api.send_once("POST", "/challenges", data=fields))["result"]


def get_job(job_id: int, *, site: str | None = None) -> Response:
    return create_api_client(site).get(f"/jobs/{int(job_id)}")


def wait_for_job(api: ApiClient, job: Response) -> Response:
    """Poll until the job is done, and return it. Raise its problems if it fails."""
    started_at, job_id = time.monotonic(), int(job["id"])
    with show_progress_bar() as progress:
        while job["status"] in ("queued", "running"):
            progress(sanitize_text(job["step"] or f"Job {job_id} is queued"), job["progress"])
            time.sleep(min(0.05 + (time.monotonic() - started_at) / 10, 3))
            try:
                job = api.get(f"/jobs/{job_id}")
            except InputError as error:
                advice = f"The job goes on. For its status, run: heldout organize job {job_id}"
                raise InputError(f"{error} {advice}") from None
    if job["status"] == "failed":
        raise CombinedError(parse_problems(job["problems"]))
    return job


def _omit_none(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _quote_segment(text: str) -> str:
    return quote(text, safe="", errors="replace").replace(".", "%2E")  # httpx resolves ".."


def _format_times(value: Any) -> Any:
    """`value` with each date or datetime in it as ISO 8601 text."""
    if isinstance(value, Mapping):
        return {key: _format_times(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_format_times, value))
    return value.isoformat() if hasattr(value, "isoformat") else value
