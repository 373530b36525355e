"""Everything that is taken from a message's bytes before it is stored."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from postbay import clock
from postbay.auth.evidence import Evidence, gather_evidence
from postbay.inbound.returns import Return, read_return
from postbay.mail.domains import address_key
from postbay.mail.model import Mailbox, ParsedMail
from postbay.mail.parse import parse
from postbay.mail.reading.quotes import without_history
from postbay.stages import next_stage, run_through
from postbay.storage import blobs
from postbay.storage.blobs import Blob
from postbay.storage.directory import Inbox
from postbay.storage.messages import Message, Person, StoredEnvelope, Summary
from postbay.storage.reader import pack_reading
from postbay.storage.search.index import Document, body_of
from postbay.storage.search.snippets import opening
from postbay.storage.spool import Spool

_LINKED_REFERENCES = 100
_LARGE_AT_ONCE = 2
_HUGE_BYTES = 4_000_000
_SNIPPET_SOURCE_CHARS = 1500


@dataclass(slots=True)
class Content:
    blob: Blob
    size_bytes: int
    parsed: ParsedMail  # without its bodies, which could be large
    summary: Summary
    document: Document
    evidence: Evidence | None  # only for mail that will be judged
    returned: Return | None = None  # set for a bounce

    @property
    def authors(self) -> list[str]:
        return [author.address for author in self.parsed.authors]

    def message_for(self, inbox: Inbox, envelope: StoredEnvelope, received_at: int) -> Message:
        parsed = self.parsed
        references = references_of(parsed)
        return Message(
            key=received_at,
            id=clock.new_id(),
            workspace_id=inbox.workspace_id,
            inbox_id=inbox.id,
            parent_reference=references[-1] if references else None,
            message_id=parsed.message_id,
            sender=address_key(parsed.authors[0].address) if parsed.authors else None,
            attachment_count=len(parsed.attachments),
            sha256=self.blob.sha256,
            size_bytes=self.size_bytes,
            created_at=clock.now(),
            summary=self.summary,
            envelope=envelope,
            unlinked_references=references,
        )


def references_of(parsed: ParsedMail) -> list[str]:
    """The root and the nearest ancestors, ending with the parent."""
    named = parsed.references + parsed.in_reply_to[::-1]
    others = [reference for reference in named if reference != parsed.message_id]
    return others if len(others) <= _LINKED_REFERENCES else [others[0], *others[1 - _LINKED_REFERENCES :]]


def _people(mailboxes: Sequence[Mailbox]) -> list[Person]:
    return [{"address": mailbox.address, "name": mailbox.name} for mailbox in mailboxes]


def _snippet(parsed: ParsedMail, body: str) -> str:
    is_reply = parsed.in_reply_to or parsed.references
    return opening(without_history(body[:_SNIPPET_SOURCE_CHARS], parsed.subject) if is_reply else body)


def summarise(parsed: ParsedMail, body: str, *, null_sender: bool) -> Summary:
    return {
        "author": next(iter(_people(parsed.authors[:1])), None),
        "to": _people(parsed.to),
        "cc": _people(parsed.cc),
        "reply_to": _people(parsed.reply_to),
        "subject": parsed.subject,
        "snippet": _snippet(parsed, body),
        # Only machines use the null sender, and it must never be answered (RFC 3834 §2).
        "automated": parsed.automated or ("bounce" if null_sender else None),
        "sent_at": clock.from_datetime(parsed.sent_at) if parsed.sent_at else None,
    }


async def _read(spool: Spool, null_sender: bool, to_judge: bool) -> Content:
    with spool.open() as raw:
        parsed = parse(raw, with_spare_html=spool.path is not None)
        await next_stage()
        evidence = gather_evidence(raw, [author.address for author in parsed.authors]) if to_judge else None
        returned = read_return(raw, parsed) if parsed.bounce else None
        await next_stage()
        if isinstance(raw, bytes):
            blob = Blob(spool.sha256, data=blobs.compress(raw))
        else:
            blob = Blob(spool.sha256, location=blobs.new_location(spool.sha256), reading=pack_reading(parsed))
    await next_stage()
    body = body_of(parsed)
    parsed.body_text = parsed.body_html = None
    summary = summarise(parsed, body, null_sender=null_sender)
    return Content(blob, spool.size, parsed, summary, Document.of(parsed, body), evidence, returned)


class ContentReader:
    """Large messages take turns in a few threads, so memory does not grow with the number of senders."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_LARGE_AT_ONCE, "postbay-large")
        # Reading a long text takes several times its size. Other mail does not queue behind these.
        self._thread_for_huge = ThreadPoolExecutor(1, "postbay-huge")

    async def read(self, spool: Spool, *, null_sender: bool = False, to_judge: bool = False) -> Content:
        if spool.path is None:
            return await _read(spool, null_sender, to_judge)
        threads = self._thread_for_huge if spool.size > _HUGE_BYTES else self._threads
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(threads, lambda: run_through(_read(spool, null_sender, to_judge)))

    def close(self) -> None:
        self._threads.shutdown()
        self._thread_for_huge.shutdown()
