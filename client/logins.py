"""API tokens, stored by site URL."""

import getpass
import json
import os
import re
import tempfile
from pathlib import Path

from .api import ApiClient
from .errors import FileError, InputError
from .urls import normalize_site_url


def login(site: str, token: str | None = None) -> dict[str, str]:
    """Check a token and store it. With none given, take HELDOUT_TOKEN or ask for one."""
    site = normalize_site_url(site)
    token = token or _get_environment_token(site, allow_unbound=True) or _prompt_for_token(site)
    token = _validate_token(token)
    username = ApiClient(site, token).get("/me")["username"]
    others = {url: each for url, each in _load_tokens().items() if url != site}
    _save_tokens(others | {site: token})
    return {"site": site, "username": username, "stored_in": str(_get_tokens_path())}


def create_api_client(site: str | None = None) -> ApiClient:
    """For `site`, or else HELDOUT_URL, or else the site of the last login."""
    tokens = _load_tokens()
    if not (site := site or os.environ.get("HELDOUT_URL") or next(reversed(tokens), None)):
        raise InputError("You are not logged in to any site. Run: heldout login URL")
    site = normalize_site_url(site)
    token = _get_environment_token(site) or tokens.get(site)
    return ApiClient(site, _validate_token(token) if token else None)


def _get_environment_token(site: str, allow_unbound: bool = False) -> str | None:
    """HELDOUT_TOKEN is bound to HELDOUT_URL, so that no heldout.json can redirect it."""
    token_site = os.environ.get("HELDOUT_URL")
    is_for_site = normalize_site_url(token_site) == site if token_site else allow_unbound
    return os.environ.get("HELDOUT_TOKEN") if is_for_site else None


def _prompt_for_token(site: str) -> str:
    try:
        return getpass.getpass(f"Paste a token from {site}/account/ (it will not be shown): ")
    except EOFError:
        raise InputError("No token was entered. Give --token, or set HELDOUT_TOKEN.") from None


def _validate_token(token: str) -> str:
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        raise InputError("That is not a token. Copy it again from your account page.")
    return token


def _get_tokens_path() -> Path:
    from platformdirs import user_config_dir

    return Path(os.environ.get("HELDOUT_CONFIG") or user_config_dir("heldout"), "logins.json")


def _load_tokens() -> dict[str, str]:
    path = _get_tokens_path()
    return read_json_strings(path, "Delete it and log in again.") if path.exists() else {}


def _save_tokens(tokens: dict[str, str]) -> None:
    path = _get_tokens_path()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:  # mode 0600
        json.dump(tokens, file, indent=2)
    Path(file.name).replace(path)


def read_json_strings(path: Path, advice: str) -> dict[str, str]:
    """Read a JSON object of strings. `advice` ends the error message for an invalid file."""
    try:
        data = json.loads(path.read_bytes())
    except ValueError:
        data = None
    if not (isinstance(data, dict) and all(isinstance(value, str) for value in data.values())):
        raise FileError(str(path), f"This file is damaged. {advice}")
    return data
