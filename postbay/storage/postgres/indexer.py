"""Indexing on several nodes: each hands in the mail that it has parsed already."""

import time

from postbay.storage.database import Database
from postbay.storage.postgres.text_index import PostgresTextIndex
from postbay.storage.reader import Reader
from postbay.storage.search.indexer import BATCH_CHARS, Indexer

_PATIENCE_SECONDS = 10


class SharingIndexer(Indexer):
    """Another node's mail is parsed again only for a search that cannot wait, or if that node has died."""

    def __init__(self, db: Database, index: PostgresTextIndex, reader: Reader) -> None:
        super().__init__(db, index, reader)
        self._shared = index
        self._awaited, self._due_at = 0, 0.0  # how far the index should have come, and by when

    async def _keep_up(self) -> bool:
        while self._offered:
            await self._next_batch(self._hand_in)
            if self._offered_chars < BATCH_CHARS:
                break
        position, goal = await self._db.read(self._progress)
        if position >= self._awaited:
            self._awaited, self._due_at = goal, time.monotonic() + _PATIENCE_SECONDS
        elif time.monotonic() > self._due_at:
            await self.catch_up()
        return position >= goal

    async def _hand_in(self) -> int:
        documents, chars = {}, 0
        for seq, document in self._offered.items():
            documents[seq] = document
            if (chars := chars + document.chars) >= BATCH_CHARS:
                break
        position = await self._shared.hand_in(documents)
        self._forget(documents)
        return position
