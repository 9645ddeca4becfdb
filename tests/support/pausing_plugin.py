"""A plug-in that pauses a rebuild inside its swap, while the file $PAUSE_FILE exists."""

import os
import time
from pathlib import Path

from challenge.models import StoredPage

METRICS = []
PAUSE_FILE = Path(os.environ.get("PAUSE_FILE", ""))


def pause_and_create(rows, create=StoredPage.objects.bulk_create):
    """The old pages are deleted by now, and the new tables are inserted."""
    if PAUSE_FILE.is_file():
        PAUSE_FILE.write_text("paused")
    while PAUSE_FILE.is_file():
        time.sleep(0.05)
    return create(rows)


StoredPage.objects.bulk_create = pause_and_create
