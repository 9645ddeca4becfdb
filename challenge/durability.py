"""Flushing files to stable storage, so that they survive a power failure."""

import errno
import fcntl
import os
from pathlib import Path


def sync_paths(*paths: Path) -> None:
    """Flush each file or directory. A new file is durable only once its directory is flushed."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _sync_descriptor(descriptor)
        finally:
            os.close(descriptor)


def _sync_descriptor(descriptor: int) -> None:
    if hasattr(fcntl, "F_FULLFSYNC"):  # macOS, whose fsync leaves data in the drive's cache
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:  # network file systems do not implement it
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                raise
    os.fsync(descriptor)
