"""Brings saved mail into an inbox. It is approved and threaded, but not verified, and wakes no agent."""

import asyncio
import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass

from postbay import clock
from postbay.auth.resolver import Resolver
from postbay.auth.verifier import Verifier
from postbay.care.progress import Progress, index_everything, running_indexer
from postbay.care.sources import Found
from postbay.errors import StartupError
from postbay.inbound.commit import Arrival, Copy
from postbay.inbound.envelope import Refused
from postbay.inbound.intake import Intake
from postbay.inbound.judge import Judge
from postbay.inbound.policy import Decision
from postbay.inbound.routing import Router
from postbay.mail.addresses import parse_addresses
from postbay.mail.dates import parse_date
from postbay.mail.headers import (
    Fields,
    field_finder,
    first_text,
    ignore_warning,
    message_start,
    read_header,
    with_readable_lines,
)
from postbay.metrics import Metrics
from postbay.storage import walk
from postbay.storage.directory import Inbox
from postbay.storage.messages import IMPORTED, StoredEnvelope
from postbay.storage.spool import Spool
from postbay.storage.store import Store

_BATCH_MESSAGES = 200
_BATCH_BYTES = 8_000_000
_TRACE_FIELDS = field_finder("received", "return-path")
_NULL_PATH = re.compile(r"<\s*>")


@dataclass(slots=True)
class Imported:
    added: int = 0
    known: int = 0


async def inbox_for(store: Store, address: str) -> Inbox:
    """The inbox that mail to this address would reach."""
    if "@" not in address:
        raise StartupError(f"--inbox takes an address, such as {address}@example.com.")
    try:
        return (await Router(store.db, any_domain=False).route(address)).inbox
    except Refused as refusal:
        raise StartupError(f"No inbox takes mail for {address}: {refusal.detail}.") from None


async def import_mail(
    store: Store, mail: Iterable[Found], inbox: Inbox, address: str, progress: Progress
) -> Imported:
    async with AsyncExitStack() as stack:
        no_dns = Resolver([])
        stack.push_async_callback(no_dns.close)
        intake = Intake(store, Router(store.db, any_domain=False), Judge(Verifier(no_dns), []), Metrics())
        stack.push_async_callback(intake.close)
        importer = _Importer(store, intake, inbox, [] if address.startswith("*@") else [address])
        async with running_indexer(store):
            for batch in _batches(mail):
                if store.is_low_on_space():
                    raise StartupError(
                        "Free disk space is below storage.min_free_space. Make room, then run this again."
                    )
                await importer.add(batch)
    await index_everything(store, progress)
    return importer.result


def _batches(mail: Iterable[Found]) -> Iterator[list[Found]]:
    batch, size_bytes = [], 0
    for found in mail:
        batch.append(found)
        size_bytes += len(found.raw)
        if len(batch) >= _BATCH_MESSAGES or size_bytes >= _BATCH_BYTES:
            yield batch
            batch, size_bytes = [], 0
    if batch:
        yield batch


class _Importer:
    def __init__(self, store: Store, intake: Intake, inbox: Inbox, rcpt_to: list[str]) -> None:
        self.result = Imported()
        self._store = store
        self._intake = intake
        self._inbox = inbox
        self._rcpt_to = rcpt_to

    async def add(self, batch: list[Found]) -> None:
        """In one transaction. Bytes that the inbox already holds are left out, Message-ID or not."""
        by_hash = {hashlib.sha256(found.raw).hexdigest(): found for found in batch}
        known = await self._store.db.read(walk.hashes_in, self._inbox.id, list(by_hash))
        new = [(found, self._intake.new_spool()) for sha256, found in by_hash.items() if sha256 not in known]
        try:
            arrivals = [(await self._arrival(found, spool), spool) for found, spool in new]
            receipts = await asyncio.gather(*[self._intake.commit(*arrival) for arrival in arrivals])
        finally:
            for _, spool in new:
                spool.discard()
        added = sum(len(receipt.new) for receipt in receipts)
        self.result.added += added
        self.result.known += len(batch) - added

    async def _arrival(self, found: Found, spool: Spool) -> Arrival:
        spool.write(found.raw)
        lines = with_readable_lines(found.raw)
        trace = read_header(lines, message_start(lines), ignore_warning).fields(_TRACE_FIELDS)
        return_path = first_text(trace, b"return-path")
        null_sender = bool(_NULL_PATH.search(return_path))
        content = await self._intake.contents.read(spool, null_sender=null_sender)
        senders = [mailbox.address for mailbox in parse_addresses(return_path)] + content.authors
        envelope: StoredEnvelope = {
            "mail_from": "" if null_sender else next(filter(None, senders), ""),
            "rcpt_to": self._rcpt_to,
            "tag": None,
            "client_ip": None,
            "helo": None,
            "tls": False,
        }
        message = content.message_for(self._inbox, envelope, _date(found, trace, content.summary["sent_at"]))
        return Arrival(content, [Copy(message, Decision("approved", IMPORTED), None)])


def _date(found: Found, trace: Fields, sent_at: int | None) -> int:
    """The last server's clock, then the sender's. Mailboxes and files often bear the time of copying."""
    stamp = parse_date(first_text(trace, b"received").rpartition(";")[2].strip())
    moments = [clock.from_datetime(stamp) if stamp else None, sent_at, found.filed_at]
    if found.exported:
        moments.insert(0, found.filed_at)
    now = clock.now()
    return next((moment for moment in moments if moment and 0 < moment <= now), now)
