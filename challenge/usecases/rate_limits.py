"""Rate limits on requests that use no quota."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.core.cache import BaseCache, cache
from django.core.cache.backends.locmem import LocMemCache
from django.utils import timezone

from challenge.errors import OverLimitError
from challenge.models import User

WINDOW_SECONDS = 600


@dataclass(frozen=True)
class RateLimit:
    """Per user or IP address. It takes no lock, so a burst may be undercounted."""

    label: str
    count: float
    store: BaseCache = field(default_factory=lambda: cache)

    def check_limit(self, subject: User | str) -> None:
        if self.store.get(self._get_cache_key(subject), 0) >= self.count:
            delay = WINDOW_SECONDS - int(timezone.now().timestamp()) % WINDOW_SECONDS
            message = f"That is {self.count} {self.label} in ten minutes. Try again in {delay} s."
            raise OverLimitError(message)

    def record_request(self, subject: User | str, cost: float = 1) -> None:
        key = self._get_cache_key(subject)
        self.store.set(key, self.store.get(key, 0) + cost, WINDOW_SECONDS)

    def _get_cache_key(self, subject: User | str) -> str:
        period = int(timezone.now().timestamp()) // WINDOW_SECONDS
        name = subject.pk if isinstance(subject, User) else subject
        return f"{self.label}:{name}:{period}".replace(" ", "-")


REJECTED_UPLOADS = RateLimit("rejected uploads", 100)
FORMAT_CHECKS = RateLimit("format checks", 200)
ENTRY_EDITS = RateLimit("edits of entries", 200)
INVALID_JOIN_CODES = RateLimit("wrong codes", 10)
# High limits, because a whole class may share one IP address.
SIGNUPS = RateLimit("sign-ups from one address", 600)
LOGINS = RateLimit("log-ins from one address", 3000)
PASSWORD_RESETS = RateLimit("password resets from one address", 600)
# A fifth of a core. Each web process counts its own, so that a read needs no database write.
RANKING_CPU_TIME = RateLimit(
    "seconds of computing leaderboards and exports",
    120,
    LocMemCache("cpu-time", {"OPTIONS": {"MAX_ENTRIES": 10_000}}),
)


@contextmanager
def limit_cpu_time(subject: User | str | None) -> Iterator[None]:
    """Check `RANKING_CPU_TIME`, and charge the block to it. A `subject` of None has no limit."""
    if subject is not None:
        RANKING_CPU_TIME.check_limit(subject)
    with _charge_cpu_time(subject):
        yield


def charge_chunks[T](subject: User | str | None, chunks: Iterable[T]) -> Iterator[T]:
    """Charge the computation of a streamed response. One that has started is never cut off."""
    iterator = iter(chunks)
    while True:
        with _charge_cpu_time(subject):  # for each chunk, since the thread may change
            chunk = next(iterator, None)
        if chunk is None:
            return
        yield chunk


@contextmanager
def _charge_cpu_time(subject: User | str | None) -> Iterator[None]:
    started_at = time.thread_time()
    try:
        yield
    finally:
        if subject is not None:
            RANKING_CPU_TIME.record_request(subject, time.thread_time() - started_at)
