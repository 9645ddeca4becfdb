"""A parallel map on two threads. NumPy, SciPy and polars release the GIL."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

THREAD_COUNT = 2


def map_in_threads[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Results are in order. `buffersize` bounds the items in flight, and so the memory."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2:  # starting a thread takes as long as reading a small file
        yield from map(function, first)
        return
    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        yield from pool.map(function, chain(first, items), buffersize=THREAD_COUNT)
