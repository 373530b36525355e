"""How long work reports to whoever runs it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Protocol

from postbay.storage import messages
from postbay.storage.store import Store

_LOOK_SECONDS = 0.25


class Progress(Protocol):
    def show(self, step: str, done: int, total: int) -> None: ...

    def problem(self, text: str) -> None:
        """Something is wrong, and the work goes on. The command will end with status 1."""


@asynccontextmanager
async def running_indexer(store: Store) -> AsyncIterator[None]:
    """A server's own is not woken by another process."""
    running = asyncio.create_task(store.indexer.run())
    try:
        yield
    finally:
        running.cancel()
        await asyncio.wait([running])


async def index_everything(store: Store, progress: Progress) -> None:
    start, goal = await store.db.read(store.index.position), await store.db.read(messages.last_seq)
    if start >= goal:
        return
    async with running_indexer(store):  # so that an interruption lets the batch in hand finish
        indexing = asyncio.create_task(store.indexer.catch_up())
        try:
            while not indexing.done():
                await asyncio.wait([indexing], timeout=_LOOK_SECONDS)
                progress.show("Indexing", await store.db.read(store.index.position) - start, goal - start)
            await indexing
        finally:
            indexing.cancel()
