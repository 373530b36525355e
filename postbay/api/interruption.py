"""Ends a wait from outside."""

import asyncio
from collections.abc import Awaitable


async def unless[T](interruption: Awaitable[Exception], work: Awaitable[T]) -> T:
    """The work's result. If the interruption comes first, the work is cancelled and that is raised."""
    working, watching = asyncio.ensure_future(work), asyncio.ensure_future(interruption)
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            return working.result()
        raise watching.result()
    finally:
        working.cancel()
        watching.cancel()
