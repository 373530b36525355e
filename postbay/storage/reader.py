"""Stored messages as bytes, or parsed. Bodies are not stored a second time: they are read from the bytes."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from pydantic import TypeAdapter

from postbay.mail.model import ParsedMail, Raw
from postbay.mail.parse import parse
from postbay.storage import blobs, walk
from postbay.storage.blobs import Blob, BlobFiles, MissingBlob
from postbay.storage.database import Database
from postbay.storage.messages import Message
from postbay.storage.spool import mapped
from postbay.storage.transaction import Transaction

_QUICK_BYTES = 128 * 1024
_READING = TypeAdapter(ParsedMail)


async def off_loop[T](size_bytes: int, work: Callable[[], T]) -> T:
    """Work on a large message goes to a thread. For a small one, the trip would cost more than the work."""
    return work() if size_bytes <= _QUICK_BYTES else await asyncio.to_thread(work)


def pack_reading(parsed: ParsedMail) -> bytes:
    return blobs.compress(_READING.dump_json(parsed))


def _unpack(blob: Blob, packed: bytes | None) -> bytes:
    try:
        return blobs.decompress(packed or b"")
    except ValueError:
        raise MissingBlob(blob.sha256) from None


def _parse(blob: Blob) -> ParsedMail:
    if blob.location:
        return _READING.validate_json(_unpack(blob, blob.reading))
    return open_small(blob)[1]


def open_small(blob: Blob) -> tuple[bytes, ParsedMail]:
    """A blob that is held in the database, as bytes and parsed."""
    raw = _unpack(blob, blob.data)
    return raw, parse(raw)


async def quick_blobs(tx: Transaction, messages: Sequence[Message]) -> dict[str, Blob]:
    """Those that are small enough to be opened on the event loop."""
    found = await blobs.fetch(tx, {one.sha256 for one in messages if one.size_bytes <= _QUICK_BYTES})
    return {sha256: blob for sha256, blob in found.items() if not blob.location}


class Reader:
    def __init__(self, db: Database, files: BlobFiles) -> None:
        self._db = db
        self._files = files

    async def parsed(self, message: Message) -> ParsedMail:
        return (await self.each([message], lambda parsed: parsed))[0]

    async def each[T](self, messages: Sequence[Message], derive: Callable[[ParsedMail], T]) -> list[T]:
        """What `derive` makes of each message. Only one is held in parsed form at a time."""
        derived: list[T] = []
        while page := walk.first_page(messages[len(derived) :]):
            derived += await self._each_at_once(page, derive)
        return derived

    async def _each_at_once[T](
        self, messages: Sequence[Message], derive: Callable[[ParsedMail], T]
    ) -> list[T]:
        found = await self._fetch(messages)
        size_bytes = sum(message.size_bytes for message in messages)
        return await off_loop(size_bytes, lambda: [derive(_parse(blob)) for blob in found])

    @asynccontextmanager
    async def raw(self, message: Message) -> AsyncIterator[Raw]:
        (blob,) = await self._fetch([message])
        if blob.location is None:
            yield _unpack(blob, blob.data)
            return
        async with AsyncExitStack() as stack:
            try:
                path = await stack.enter_async_context(self._files.local_copy(blob.location))
                raw = stack.enter_context(mapped(path))
            except FileNotFoundError:
                raise MissingBlob(blob.sha256) from None
            yield raw

    async def _fetch(self, messages: Sequence[Message]) -> list[Blob]:
        found = await self._db.read(blobs.fetch, {message.sha256 for message in messages}) if messages else {}
        try:
            return [found[message.sha256] for message in messages]
        except KeyError as error:
            raise MissingBlob(error.args[0]) from None
