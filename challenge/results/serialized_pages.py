"""The API's leaderboard responses. The worker stores the most requested rows as JSON."""

from collections.abc import Callable, Iterable
from compression import zstd
from itertools import accumulate, product

import numpy as np
from django.db import connection
from pydantic import TypeAdapter

from challenge.models import StoredPage
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.leaderboards import (
    LeaderboardQuery,
    LeaderboardRow,
    get_leaderboard,
    resolve_query,
)
from challenge.results.stored_results import SerializedPage

STORED_ROW_COUNT = 1000
ROW_ADAPTER = TypeAdapter(LeaderboardRow)


def select_page(
    results: VisibleResults, query: LeaderboardQuery, offset: int, limit: int
) -> tuple[int, Callable[[], bytes]]:
    """Return the revision of the stored rows, and a function that returns the response's JSON."""
    query, stop = resolve_query(results, query), offset + limit
    if not query.dataset and offset < STORED_ROW_COUNT:
        page = results.get_serialized_page(query.split, query.track, query.entries)
        if page and min(stop, page.row_count) <= STORED_ROW_COUNT:
            return page.revision, lambda: _slice_body(page, offset, stop)
    rows = get_leaderboard(results, query).rows
    return results.built_revision, lambda: _build_body(
        len(rows), map(ROW_ADAPTER.dump_json, rows[offset:stop])
    )


def build_stored_pages(public: VisibleResults, entries: str) -> list[StoredPage]:
    challenge, pages = public.challenge, []
    for split, track in product(public.splits, challenge.spec.tracks):
        query = LeaderboardQuery.model_validate(
            {"split": split, "track": track, "entries": entries}
        )
        rows = get_leaderboard(public, query).rows
        items = list(map(ROW_ADAPTER.dump_json, rows[:STORED_ROW_COUNT]))
        body = _build_body(len(rows), items)
        starts = accumulate((len(item) + 1 for item in items), initial=body.index(b"[") + 1)
        pages.append(
            StoredPage(
                challenge=challenge,
                **query.model_dump(exclude={"dataset"}),
                revision=challenge.revision,
                row_count=len(rows),
                offsets=np.fromiter(starts, "<u4").tobytes(),
                body=_compress_body(body),
            )
        )
    return pages


def decompress_body(stored: bytes) -> bytes:
    return stored if stored.startswith(b"{") else zstd.decompress(stored)


def _compress_body(body: bytes) -> bytes:
    """SQLite reads the plain body faster. From a server, the transfer takes most of the time."""
    return body if connection.vendor == "sqlite" else zstd.compress(body, level=1)


def _slice_body(page: SerializedPage, start: int, stop: int) -> bytes:
    body, offsets = decompress_body(page.body), np.frombuffer(page.offsets, "<u4")
    item_count = len(offsets) - 1
    if start == 0 and stop >= item_count:
        return body
    items = body[offsets[min(start, item_count)] : offsets[min(stop, item_count)] - 1]
    return _build_body(page.row_count, [items])


def _build_body(row_count: int, items: Iterable[bytes]) -> bytes:
    """A `LeaderboardResponse`, as JSON."""
    return b'{"count":%d,"items":[%s]}' % (row_count, b",".join(items))
