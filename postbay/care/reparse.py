"""Derives everything again from the stored bytes, so that a better parser mends old mail."""

from dataclasses import dataclass

from postbay.care.originals import intact_bytes
from postbay.care.progress import Progress, index_everything
from postbay.inbound.content import references_of, summarise
from postbay.mail.domains import address_key
from postbay.mail.model import ParsedMail
from postbay.mail.parse import parse
from postbay.storage import blobs, renewal, walk
from postbay.storage.messages import Message
from postbay.storage.reader import pack_reading
from postbay.storage.renewal import Reading
from postbay.storage.search.index import body_of
from postbay.storage.store import Store


@dataclass(slots=True)
class Reparsed:
    read: int = 0
    changed: int = 0


async def reparse_store(store: Store, progress: Progress) -> Reparsed:
    total, result = await store.db.read(walk.count, walk.live()), Reparsed()
    async for page in walk.pages(store.db, walk.live()):
        readings = {}
        async for message, raw in intact_bytes(store, page, progress):
            parsed = parse(raw)
            readings[message.key] = _reading(message, parsed)
            if not isinstance(raw, bytes):
                await store.db.write(blobs.replace_reading, message.sha256, pack_reading(parsed))
        result.changed += await store.db.write(renewal.renew, readings)
        result.read += len(readings)
        progress.show("Reading", result.read, total)
    await store.index.clear()
    await index_everything(store, progress)
    return result


def _reading(message: Message, parsed: ParsedMail) -> Reading:
    # Imported mail can lack a sender without having come from the null sender.
    null_sender = not message.envelope["mail_from"] and message.summary["automated"] is not None
    return Reading(
        summary=summarise(parsed, body_of(parsed), null_sender=null_sender),
        sender=address_key(parsed.authors[0].address) if parsed.authors else None,
        has_sole_author=len(parsed.authors) == 1,
        message_id=parsed.message_id,
        references=references_of(parsed),
        attachment_count=len(parsed.attachments),
    )
