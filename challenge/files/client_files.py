"""The client wheel, which participants install from the site."""

import base64
import hashlib
from functools import cache

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

import client
from client.zips import build_zip

PACKAGE = f"heldout_client-{client.__version__}"
WHEEL_FILENAME = f"{PACKAGE}-py3-none-any.whl"
# Minimum versions are those of hosted notebooks, so that installing the client upgrades nothing.
METADATA = f"""Metadata-Version: 2.4
Name: heldout-client
Version: {client.__version__}
Summary: The participant's client for a heldout site.
License-Expression: MIT
License-File: LICENSE
Requires-Python: >=3.12
Requires-Dist: beautifulsoup4>=4.13
Requires-Dist: httpx>=0.28
Requires-Dist: numpy>=2.1.3
Requires-Dist: pandas>=2.2.3
Requires-Dist: platformdirs>=4
Requires-Dist: polars>=1.35
Requires-Dist: rich>=13.9
Requires-Dist: scikit-learn>=1.6.1
Requires-Dist: scipy>=1.14
"""


def get_site_url(request: HttpRequest) -> str:
    return settings.SITE_URL or request.build_absolute_uri("/").rstrip("/")


def get_wheel_url(request: HttpRequest) -> str:
    return get_site_url(request) + reverse("client_wheel")


@cache
def build_wheel() -> bytes:
    """Package the `heldout` command and `heldout.client`, without the server's dependencies."""
    root, info = settings.ROOT, f"{PACKAGE}.dist-info"
    sources = [root / "manage.py", *sorted((root / "client").rglob("*.py"))]
    files = {f"heldout/{path.relative_to(root).as_posix()}": path.read_bytes() for path in sources}
    files[f"{info}/METADATA"] = METADATA.encode()
    files[f"{info}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files[f"{info}/entry_points.txt"] = b"[console_scripts]\nheldout = heldout.manage:main\n"
    files[f"{info}/licenses/LICENSE"] = (root / "LICENSE").read_bytes()
    # Not `wheel.WheelFile`: it timestamps RECORD, so each process would serve different bytes.
    lines = [f"{name},sha256={_hash_content(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{info}/RECORD"] = "".join([*lines, f"{info}/RECORD,,\n"]).encode()
    return build_zip(files.items())


def _hash_content(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
