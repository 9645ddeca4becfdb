"""The site's settings, with a temporary data directory."""

import os
import tempfile

_data = tempfile.TemporaryDirectory(prefix="heldout-tests-")
os.environ["HELDOUT_DATA"] = _data.name
for _name in ("URL", "STORAGE", "OIDC_URL", "PLUGINS", "SIGNUP"):  # never a real site's
    os.environ.pop(f"HELDOUT_{_name}", None)
for _name in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL"):
    os.environ.pop(_name, None)
if "TEST_DATABASE_URL" in os.environ:
    os.environ["DATABASE_URL"] = os.environ["TEST_DATABASE_URL"]

from challenge.settings import *  # noqa: E402, F403
from challenge.settings import DATA_DIR, database  # noqa: E402

database["TEST"] = {"MIGRATE": False}  # from the models, as on a new site
if "sqlite" in database["ENGINE"]:  # on disk, so that threads contend for locks as in production
    database["TEST"]["NAME"] = DATA_DIR / "test.sqlite3"
WHITENOISE_AUTOREFRESH = True  # or each test client would index the static files anew
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
