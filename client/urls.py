"""Normalize site URLs, and validate the names that are inserted into them."""

import ipaddress
import re
from urllib.parse import urlsplit

from .errors import InputError


def normalize_site_url(url: str) -> str:
    """The canonical scheme, host and port of `url`, which may be that of any page."""
    url = url.strip()
    try:
        parts = urlsplit(url if "://" in url else f"//{url}")
        host, port = parts.hostname or "", parts.port
    except ValueError:
        host = ""
    if not re.fullmatch(r"[\w.:-]+", host) or parts.scheme not in ("", "http", "https"):
        raise InputError(f"{url!r} is not a site's URL. Write it like https://example.org.")
    scheme = parts.scheme or ("http" if _is_loopback(host) else "https")
    port_suffix = "" if port in (None, {"http": 80, "https": 443}[scheme]) else f":{port}"
    return f"{scheme}://{f'[{host}]' if ':' in host else host}{port_suffix}"


def is_unencrypted(site: str) -> bool:
    """Whether a token would cross a network unencrypted."""
    parts = urlsplit(site)
    return parts.scheme == "http" and not _is_loopback(parts.hostname or "")


def validate_slug(name: str, kind: str) -> str:
    """Return `name` in lower case, if it is safe as one segment of a URL or path."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name := name.strip().lower()):
        raise InputError(f"{name!r} is not the short name of a {kind}.")
    return name


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
