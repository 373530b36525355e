"""Keeps the index close behind the commits. Large batches cost far less for each message."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable

from postbay.errors import StorageUnavailable
from postbay.storage import messages, walk
from postbay.storage.database import Database
from postbay.storage.messages import Message
from postbay.storage.reader import Reader
from postbay.storage.search.index import Document, TextIndex, body_of
from postbay.storage.transaction import Transaction, last_number
from postbay.storage.wakeups import wait_for_event

log = logging.getLogger(__name__)

_DELAY_SECONDS = 1
_BATCH_MESSAGES = 2000
_FETCHED_AT_ONCE = 200
BATCH_CHARS = 6_000_000
_BACKLOG_CHARS = 3 * BATCH_CHARS


class Indexer:
    def __init__(self, db: Database, index: TextIndex, reader: Reader) -> None:
        self._db = db
        self._index = index
        self._reader = reader
        # By seq. After a restart, or past the limit, a document is made again from the stored bytes.
        self._offered: dict[int, Document] = {}
        self._offered_chars = 0
        self._batch: asyncio.Task[int] | None = None
        self._batch_is_full = asyncio.Event()

    def offer(self, seq: int, document: Document) -> None:
        if self._offered_chars < 2 * _BACKLOG_CHARS:
            self._offered[seq] = document
            self._offered_chars += document.chars
        if self._offered_chars >= BATCH_CHARS:
            self._batch_is_full.set()

    async def keep_pace(self) -> None:
        """Slows whoever adds mail while the backlog is over its limit."""
        if self._offered_chars > _BACKLOG_CHARS and self._batch:
            await asyncio.wait([self._batch])

    async def catch_up(self) -> None:
        """Afterwards, everything that was committed before the call can be found."""
        position, goal = await self._db.read(self._progress)
        while position < goal:
            position = await self._next_batch(self._index_batch)

    async def run(self) -> None:
        with self._db.wakeups.watch(messages.ANY_MAIL) as arrived:
            try:
                while True:
                    try:
                        if await self._keep_up():
                            await wait_for_event(arrived, None)
                    except (StorageUnavailable, OSError) as error:
                        log.error("The search index is behind and will be tried again: %s", error)
                    await wait_for_event(self._batch_is_full, _DELAY_SECONDS)
            finally:
                if self._batch:
                    await asyncio.wait([self._batch])

    async def document(self, message: Message) -> Document:
        return (await self._documents([message]))[message.key]

    async def _documents(self, page: list[Message]) -> dict[int, Document]:
        made = await self._reader.each(page, lambda parsed: Document.of(parsed, body_of(parsed)))
        return {
            message.key: document.in_inbox(message.workspace_id, message.inbox_id, message.rcpt_to)
            for message, document in zip(page, made, strict=True)
        }

    async def _keep_up(self) -> bool:
        """True when nothing is left to do until more mail arrives."""
        await self.catch_up()
        return True

    async def _next_batch(self, work: Callable[[], Awaitable[int]]) -> int:
        """One batch runs at a time, for all who wait. Returns the index's position."""

        async def run() -> int:
            try:
                return await work()
            finally:
                self._batch = None

        self._batch = self._batch or asyncio.create_task(run())
        return await asyncio.shield(self._batch)

    def _forget(self, seqs: Iterable[int]) -> None:
        for seq in seqs:
            self._offered_chars -= self._offered.pop(seq).chars

    async def _progress(self, tx: Transaction) -> tuple[int, int]:
        return await self._index.position(tx), await messages.last_seq(tx)

    async def _next_messages(self, tx: Transaction) -> tuple[int, list[tuple[int, int]], int]:
        start = await self._index.position(tx)
        return start, await messages.keys_after(tx, start, _BATCH_MESSAGES), await last_number(tx)

    async def _index_batch(self) -> int:
        start, waiting, end = await self._db.read(self._next_messages)
        documents: dict[int, Document] = {}
        chars = 0
        stored: dict[int, Document | None] = {}
        for place, (seq, key) in enumerate(waiting):
            if seq not in self._offered and key not in stored:
                ahead = waiting[place : place + _FETCHED_AT_ONCE]
                stored = await self._stored_documents([key for seq, key in ahead if seq not in self._offered])
            if document := self._offered.get(seq) or stored[key]:
                documents[key] = document
                chars += document.chars
            end = seq
            if chars >= BATCH_CHARS:
                break
        await self._index.add(documents, start, end)
        position = await self._db.read(self._index.position)
        self._forget([seq for seq in self._offered if seq <= position])
        return position

    async def _stored_documents(self, keys: list[int]) -> dict[int, Document | None]:
        """Of the first few keys. None for a message that is deleted or damaged."""
        found = await self._db.read(messages.by_keys, keys)
        documents: dict[int, Document | None] = dict.fromkeys({*keys} - {message.key for message in found})
        page = walk.first_page(found)
        try:
            return documents | await self._documents(page)
        except LookupError:  # one damaged message must not stop all searching
            return documents | {message.key: await self._unless_damaged(message) for message in page}

    async def _unless_damaged(self, message: Message) -> Document | None:
        try:
            return await self.document(message)
        except LookupError as damage:
            log.error("Not indexed: %s", damage)
            return None
