"""Verifies mail again when a failed look-up kept its inbox from deciding."""

import logging

from postbay import clock
from postbay.auth.evidence import gather_evidence
from postbay.inbound import decisions, returns
from postbay.inbound.commit import same_delivery
from postbay.inbound.envelope import Envelope
from postbay.inbound.judge import Judge, record_verdict
from postbay.inbound.policy import AWAITS_DNS, Case, Decision, decide, stored_policy
from postbay.inbound.returns import Return, read_return
from postbay.storage import directory, jobs, messages
from postbay.storage.jobs import Job
from postbay.storage.messages import Message
from postbay.storage.reader import off_loop
from postbay.storage.store import Store
from postbay.storage.transaction import Transaction
from postbay.worker import Worker

log = logging.getLogger(__name__)

GIVE_UP_SECONDS = 3600
_LONGEST_PAUSE_SECONDS = 300
_DNS_SECONDS = 20  # RFC 7208 §4.6.4


def recheck_worker(store: Store, judge: Judge) -> Worker:
    async def recheck(job: Job) -> None:
        message = await store.db.read(messages.by_key, job.message_key)
        if message is None:
            await store.db.write(jobs.finish, job)
        elif decision := await store.db.write(_settle, job, *await _read_again(store, judge, message)):
            log.info("rechecked %s:%s:%s", message.id, *decision)

    return Worker(store.db, decisions.RECHECK_QUEUE, recheck, concurrency=100, lease_seconds=2 * _DNS_SECONDS)


async def _read_again(store: Store, judge: Judge, message: Message) -> tuple[Case, Return | None]:
    parsed = await store.reader.parsed(message)
    authors = [author.address for author in parsed.authors]
    async with store.reader.raw(message) as raw:
        returned = read_return(raw, parsed) if parsed.bounce else None
        evidence = await off_loop(
            message.size_bytes, lambda: gather_evidence(raw, authors, received_at=message.key / clock.SECOND)
        )
    stored = message.envelope
    envelope = Envelope(stored["client_ip"], stored["helo"], stored["tls"], stored["mail_from"])
    return await judge.case(evidence, authors, envelope, _DNS_SECONDS), returned


async def _settle(tx: Transaction, job: Job, case: Case, returned: Return | None) -> Decision | None:
    message = await messages.by_key(tx, job.message_key)
    inbox = await directory.inbox(tx, message.inbox_id) if message else None
    if message is None or inbox is None:
        await jobs.finish(tx, job)
        return None
    decision = decide(stored_policy(inbox.policy), case)
    if decision == AWAITS_DNS:
        if clock.now() < job.created_at + GIVE_UP_SECONDS * clock.SECOND:
            pause = decisions.FIRST_RECHECK_SECONDS * 2 ** min(job.attempts, 10)
            await jobs.retry(tx, job, min(pause, _LONGEST_PAUSE_SECONDS))
            return None
        decision = Decision("rejected", "dns_temperror")
    elif decision.status == "approved" and await _was_approved_meanwhile(tx, message):
        decision = Decision("rejected", "duplicate")
    if not await jobs.finish(tx, job):  # a person decided first
        return None
    record_verdict(message, case.verdict)
    if returned:
        await returns.apply(tx, message, returned, decision)
    await decisions.apply_later(tx, message, decision)
    return decision


async def _was_approved_meanwhile(tx: Transaction, message: Message) -> bool:
    """A sender that gave up on the slow 250 may have sent it again, with better luck."""
    twins = same_delivery(message, await messages.received_with_bytes(tx, [message.sha256]))
    return any(twin.approved_at and twin.rcpt_to == message.rcpt_to for twin in twins)
