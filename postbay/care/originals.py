"""Reads many messages' bytes, each checked against its hash."""

import hashlib
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from postbay.care.progress import Progress
from postbay.mail.model import Raw
from postbay.storage import blobs, messages
from postbay.storage.blobs import Blob, BlobFiles
from postbay.storage.messages import Message
from postbay.storage.spool import mapped
from postbay.storage.store import Store


def unpacked(packed: bytes | None) -> bytes | None:
    try:
        return blobs.decompress(packed or b"")
    except ValueError:
        return None


@asynccontextmanager
async def checked(files: BlobFiles, blob: Blob | None) -> AsyncIterator[Raw | None]:
    """None when the bytes are missing or damaged."""
    async with AsyncExitStack() as stack:
        raw: Raw | None = None
        if blob and blob.location:
            with suppress(OSError, ValueError):  # an empty file cannot be mapped
                raw = stack.enter_context(
                    mapped(await stack.enter_async_context(files.local_copy(blob.location)))
                )
        elif blob:
            raw = unpacked(blob.data)
        yield raw if blob and raw is not None and hashlib.sha256(raw).hexdigest() == blob.sha256 else None


async def intact_bytes(
    store: Store, page: Sequence[Message], progress: Progress
) -> AsyncIterator[tuple[Message, Raw]]:
    """Damaged messages are reported and left out."""
    found = await store.db.read(blobs.fetch, {message.sha256 for message in page})
    for message in page:
        async with checked(store.files, found.get(message.sha256)) as raw:
            if raw is not None:
                yield message, raw
            elif await store.db.read(messages.by_key, message.key):  # not just purged meanwhile
                progress.problem(f"email {message.id} is damaged and was left out; run `postbay verify`")
