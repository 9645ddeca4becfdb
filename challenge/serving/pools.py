"""Bounded thread pools that the event loop feeds."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


class ThreadPool:
    """Threads whose calls queue in the event loop.

    A thread gets its next call only after a turn of the loop, so busy threads cannot keep the loop
    from reading sockets. A call starts once the previous one has ended or has run for
    `stagger_seconds`: short calls are fastest in series, where they do not contend for the GIL.
    """

    def __init__(self, name: str, thread_count: int, stagger_seconds: float = 0) -> None:
        self.executor = ThreadPoolExecutor(thread_count, name)
        self.semaphore = asyncio.Semaphore(thread_count)
        self.stagger_seconds, self.stagger_lock = stagger_seconds, asyncio.Lock()

    async def run[*A, R](
        self,
        function: Callable[[*A], R],
        *arguments: *A,
        on_start: Callable[[], object] = lambda: None,
    ) -> R:
        """`on_start` runs in the event loop, just before the call leaves the queue."""
        async with self.semaphore:
            async with self.stagger_lock:
                on_start()
                context, bound = contextvars.copy_context(), lambda: function(*arguments)
                call = asyncio.wrap_future(self.executor.submit(context.run, bound))
                if self.stagger_seconds:
                    await asyncio.wait([call], timeout=self.stagger_seconds)
            return await call
