"""Keeps a crowd of waits, all woken by the same mail, from taking the time that receiving it needs."""

import asyncio
import time
from collections.abc import Awaitable, Callable

_QUICK_SECONDS = 0.03
_REST_FACTOR = 4
_LONGEST_REST_SECONDS = 2


def paced[T](look: Callable[[], Awaitable[T]]) -> Callable[[], Awaitable[T]]:
    """A slow look has queued behind others, so the next one holds back. A quick one delays nothing."""
    not_before = 0.0

    async def look_in_turn() -> T:
        nonlocal not_before
        if (rest := not_before - time.monotonic()) > 0:
            await asyncio.sleep(rest)
        started = time.monotonic()
        found = await look()
        ended = time.monotonic()
        not_before = ended + min(_REST_FACTOR * (ended - started - _QUICK_SECONDS), _LONGEST_REST_SECONDS)
        return found

    return look_in_turn
