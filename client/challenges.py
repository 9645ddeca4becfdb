"""The participant's interface to a challenge, for the command line and notebooks."""

import io
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from .api import ApiClient, NotFoundError, UnreachableError, sanitize_text
from .entry import Prediction, write_entry
from .errors import FileError, InputError
from .fields import Attachments, FieldValues, build_field_form, set_fields
from .frames import is_frame, serialize_frame, serialize_values
from .logins import create_api_client
from .origin import Origin, find_download_directory, read_origin
from .uploads import Upload, pack_program_entry, pack_uploads
from .urls import normalize_site_url, validate_slug

if TYPE_CHECKING:
    from .data import Dataset

SCORING_TIMEOUT = 900  # seconds
Paths = str | Path | Sequence[str | Path]
Entry = Paths | Mapping[str | tuple[str, str], Any] | Any
"""Paths; a data frame; or, by dataset or (dataset, split), frames, arrays or `Prediction`s."""


@dataclass(frozen=True)
class Challenge:
    """Methods return the API's JSON objects, and raise InputError if a request is rejected."""

    api: ApiClient
    slug: str
    track: str = ""
    directory: Path | None = None  # where this track was downloaded
    phase: str = ""  # empty for whichever is current

    def details(self) -> dict[str, Any]:
        """The tracks, datasets, schedule, rules and remaining quota."""
        try:
            return self.api.get(self.path)
        except NotFoundError:
            raise _make_slug_error(self.api, f"There is no challenge {self.slug!r}.") from None

    def pin_phase(self) -> tuple["Challenge", dict[str, Any]]:
        """This challenge in its present phase, and `details`. Retries then stay in that phase."""
        details = self.details()
        name = details.get("phase_name")
        return replace(self, phase=validate_slug(name, "phase") if name else ""), details

    def dataset(self, name: str) -> "Dataset":
        from .data import load_dataset

        if self.directory is None:
            raise InputError("Open the directory of one downloaded track: CHALLENGE/TRACK.")
        return load_dataset(self.directory / name.upper())

    def check_entry(
        self,
        entry: Entry,
        *,
        guesses: Mapping[str, float] | None = None,
        dataset_tracks: Mapping[str, str] | None = None,
    ) -> dict[str, Any]:
        """Validate the format, without using the quota."""
        pinned, details = self.pin_phase()
        form = self._build_form(details, entry, guesses, dataset_tracks)
        return self.api.request("POST", f"{pinned.path}/check", **form)

    def submit(
        self,
        entry: Entry,
        *,
        name: str = "",
        method: str = "",
        guesses: Mapping[str, float] | None = None,
        dataset_tracks: Mapping[str, str] | None = None,
        fields: FieldValues | None = None,
        attachments: Attachments | None = None,
        wait: bool = True,
    ) -> dict[str, Any]:
        """Create an entry, and wait until its `status` is "scored" or "failed"."""
        pinned, details = self.pin_phase()
        form = self._build_form(details, entry, guesses, dataset_tracks, name=name, method=method)
        field_form = build_field_form(fields, attachments)
        form["data"] |= field_form["data"]
        form["files"] += field_form["files"]
        headers = {"Idempotency-Key": secrets.token_hex(16)}
        try:
            created = self.api.request("POST", f"{pinned.path}/entries", headers=headers, **form)
        except UnreachableError as error:
            page = f"{self.api.site}/c/{pinned.url_slug}/my-entries/"
            message = f"{error} The entry may have arrived: see {page} before you send it again."
            raise UnreachableError(message) from None
        created["url"] = f"{self.api.site}/entries/{int(created['id'])}/"
        return pinned._wait_until_scored(created) if wait else created

    def set_fields(
        self,
        entry_id: int,
        *,
        fields: FieldValues | None = None,
        attachments: Attachments | None = None,
        fill_counted: bool = False,
    ) -> dict[str, Any]:
        """With `fill_counted`, your other counted entries get the values that they lack."""
        return set_fields(self.api, entry_id, fields, attachments, fill_counted)

    def leaderboard(
        self,
        *,
        dataset: str | None = None,
        split: str | None = None,
        entries: str = "best",
        limit: int = 100,
        offset: int = 0,
    ) -> dict[str, Any]:
        """This track's ranking, or the first track's if none was chosen, as `track` reports."""
        pinned, details = self.pin_phase()
        track = self.track or details["tracks"][0]
        split = split or ("valid" if "valid" in details["required_splits"] else "test")
        query = {"track": track, "dataset": dataset and dataset.lower(), "split": split}
        page = self.api.get(
            f"{pinned.path}/leaderboard", **query, entries=entries, limit=limit, offset=offset
        )
        metrics = {each["name"]: each["metrics"] for each in details["datasets"]}
        phase = {"phase": pinned.phase} if pinned.phase else {}
        return {"challenge": self.slug, **phase, "metrics": metrics} | query | page

    @property
    def path(self) -> str:
        return f"/challenges/{self.url_slug}"

    @property
    def url_slug(self) -> str:
        return f"{self.slug}_{self.phase}" if self.phase else self.slug

    def _build_form(
        self,
        details: dict[str, Any],
        entry: Entry,
        guesses: Mapping[str, float] | None,
        dataset_tracks: Mapping[str, str] | None,
        **fields: str,
    ) -> dict[str, Any]:
        if not self.track and len(details["tracks"]) > 1:
            choices = sanitize_text(" or ".join(details["tracks"]))
            message = f"Say which track's data you used, as their rows differ: --track {choices}."
            raise InputError(message)
        datasets = {dataset["name"]: dataset for dataset in details["datasets"]}
        if isinstance(entry, Mapping):
            uploads = _pack_predictions(entry, datasets, guesses or {})
        elif is_frame(entry) or hasattr(entry, "iloc"):
            if len(datasets) > 1:
                example = sanitize_text(f"{{{next(iter(datasets))!r}: frame}}")
                raise InputError(f"This challenge has several datasets. Name each: {example}.")
            uploads = _pack_predictions(dict.fromkeys(datasets, entry), datasets, guesses or {})
        elif guesses:
            raise InputError("Beside files, a guess is a file too: NAME.guess.")
        else:
            has_tables = any(dataset.get("layout") == "table" for dataset in datasets.values())
            paths, max_bytes = _check_paths(entry), details["max_upload_bytes"]
            if any(dataset.get("task") == "program" for dataset in datasets.values()):
                uploads = pack_program_entry(paths, datasets, max_bytes)
            else:
                uploads = pack_uploads(paths, datasets, max_bytes, has_tables)
        fields |= {f"track.{name}": track for name, track in (dataset_tracks or {}).items()}
        fields["track"] = self.track
        data = {key: text.encode(errors="replace") for key, text in fields.items()}
        return {"data": data, "files": [("file", upload) for upload in uploads]}

    def _wait_until_scored(self, entry: dict[str, Any]) -> dict[str, Any]:
        start = time.monotonic()
        advice = f"The entry was made, so do not send it again. Its page is {entry['url']}"
        while entry["status"] in ("queued", "scoring"):
            if (elapsed := time.monotonic() - start) > SCORING_TIMEOUT:
                raise InputError(f"Scoring is taking very long. {advice}")
            time.sleep(min(0.05 + elapsed / 5, 3))
            try:
                entry |= self.api.get(f"/entries/{int(entry['id'])}")
            except InputError as error:
                raise InputError(f"{error} {advice}") from None
        if entry["status"] == "failed":
            entry["tries"] = self.details()["tries"]  # an internal error refunds the quota
            entry["runs"] = self.api.get(f"/entries/{int(entry['id'])}/runs")["runs"]
        return entry


def open_challenge(
    at: Paths = ".",
    *,
    slug: str | None = None,
    track: str | None = None,
    site: str | None = None,
    phase: str | None = None,
) -> Challenge:
    """Open the download that contains `at`, or else the working directory. Keywords override it."""
    directories = {find_download_directory(path) for path in _check_paths(at)} - {None}
    if len(directories) > 1 and not track:
        listed = " and ".join(sorted(map(str, directories)))
        raise InputError(f"These files come from {listed}. Choose with --track.")
    directory = min(filter(None, directories), default=None) or find_download_directory(Path())
    origin = (directory and read_origin(directory)) or Origin()
    if slug:  # as in a URL, it may end with the name of a phase
        slug, _, suffix = validate_slug(slug, "challenge").partition("_")
        phase = phase or suffix
    site = site and normalize_site_url(site)
    if slug not in (None, origin.challenge) or site not in (None, origin.site):
        origin = Origin()  # the directory belongs to another challenge
    api = create_api_client(site or origin.site)
    track = validate_slug(track, "track") if track else origin.track
    slug = validate_slug(slug or origin.challenge or _get_only_slug(api), "challenge")
    phase = validate_slug(phase, "phase") if phase else origin.phase
    has_its_data = track and track == origin.track and origin.phase in (phase, "")
    return Challenge(api, slug, track, directory if has_its_data else None, phase)


def join(
    slug: str, *, accept_rules: bool = False, code: str = "", site: str | None = None
) -> dict[str, Any]:
    """Become a participant. `joined` is false while an organizer's approval is pending."""
    challenge = open_challenge(slug=slug, site=site)
    if not accept_rules:
        query = f"?code={quote(code)}" if code else ""
        url = f"{challenge.api.site}/c/{challenge.slug}/join/{query}"
        advice = "then add --accept-rules, or accept_rules=True in Python"
        raise InputError(f"Joining accepts the rules. Read them at {url} and {advice}.")
    form = {"accept_rules": True, "code": code}
    return challenge.api.request("POST", f"{challenge.path}/join", data=form)


def _get_only_slug(api: ApiClient) -> str:
    page = api.get("/challenges", limit=1)
    if page["count"] != 1:
        raise _make_slug_error(api, "Say which challenge you mean.")
    return page["items"][0]["slug"]


def _make_slug_error(api: ApiClient, reason: str) -> InputError:
    slugs = sanitize_text(", ".join(item["slug"] for item in api.list_items("/challenges")))
    return InputError(f"{reason} {api.site} has: {slugs or 'none that you can see'}.")


def _check_paths(value: Paths) -> list[Path]:
    if not isinstance(value, str | Path) and not all(isinstance(p, str | Path) for p in value):
        raise InputError("Give paths, a data frame, or predictions by (dataset, split).")
    paths = [Path(p).expanduser() for p in ([value] if isinstance(value, str | Path) else value)]
    if missing := next((path for path in paths if not path.exists()), None):
        raise FileError(str(missing), "There is no such file or directory.")
    return paths


def _pack_predictions(
    entry: Mapping[Any, Any], datasets: Mapping[str, Any], guesses: Mapping[str, float]
) -> list[Upload]:
    uploads, arrays = [], {}
    for key, value in entry.items():
        name, *split = parts = key if isinstance(key, tuple) else (key,)
        dataset = datasets.get(str(name).lower(), {})
        is_table = dataset.get("layout") == "table"
        if len(split) > 1 or not (split or is_table):
            example = "DATASET or (DATASET, SPLIT)" if is_table else "(dataset, split)"
            raise InputError(f"Found the key {key!r}. Write each as {example}.")
        stem, id_column = "_".join(map(str, parts)), dataset.get("id_column") if is_table else "id"
        if is_frame(value) or (is_table and hasattr(value, "iloc")):
            uploads.append(serialize_frame(value, stem, id_column))
        elif id_column is None and not isinstance(value, Prediction | str | Path | Mapping):
            uploads.append(serialize_values(value, stem))
        elif split:
            arrays[key] = value if isinstance(value, Prediction) else Prediction(value)
        else:
            raise InputError(f"Give {key!r} a data frame, with the sample submission's columns.")
    if arrays or guesses:
        write_entry(content := io.BytesIO(), arrays, guesses)
        uploads.append(("entry.zip", content.getvalue()))
    return uploads
