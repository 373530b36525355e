"""Takes a message from its envelope and bytes to the commit."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence

from postbay import clock
from postbay.inbound.commit import Arrival, Copy, Receipt, commit_arrivals
from postbay.inbound.content import Content, ContentReader
from postbay.inbound.envelope import Envelope, Refused, Route
from postbay.inbound.judge import Judge, record_verdict
from postbay.inbound.policy import Case, decide, stored_policy
from postbay.inbound.refusals import RefusalLog
from postbay.inbound.reply_tokens import ReplyTokens
from postbay.inbound.routing import Router
from postbay.mail.domains import address_key
from postbay.metrics import Metrics
from postbay.stages import next_stage
from postbay.storage import directory, threads
from postbay.storage.messages import StoredEnvelope
from postbay.storage.spool import Spool
from postbay.storage.store import Store

log = logging.getLogger(__name__)


class Intake:
    def __init__(self, store: Store, router: Router, judge: Judge, metrics: Metrics) -> None:
        self.contents = ContentReader()
        self.router = router
        self.tokens = ReplyTokens(store.db, router, store.secret)
        self._store = store
        self._judge = judge
        self._metrics = metrics
        self._refusals = RefusalLog(store.db, router, metrics)
        self._in_flight: set[asyncio.Task[list[str]]] = set()
        self.note_refusal = self._refusals.note

    async def check_recipient(self, envelope: Envelope, address: str) -> None:
        """Raises Refused. What is accepted here stays accepted, even if its inbox expires during DATA."""
        route = await self.tokens.route(address)
        await self.check_room(route)
        envelope.routes[address] = route

    async def check_room(self, route: Route) -> None:
        self._store.files.require_up()
        if self._store.is_low_on_space():
            raise Refused("disk_full", "free disk space is below storage.min_free_space")
        if route.has_quota:
            workspace = await self._store.db.read(directory.workspace, route.inbox.workspace_id)
            if (
                workspace
                and workspace.quota_bytes is not None
                and workspace.used_bytes >= workspace.quota_bytes
            ):
                raise Refused("quota_exceeded", f"workspace {workspace.name} has used its storage quota")

    def new_spool(self) -> Spool:
        return Spool(self._store.spool_dir)

    async def receive(self, envelope: Envelope, spool: Spool, judge: Judge | None = None) -> list[str]:
        """Returns the emails' ids once they are on disk. Takes over the spool, and outlives its caller."""
        task = asyncio.create_task(self._receive(envelope, spool, judge or self._judge))
        self._in_flight.add(task)
        task.add_done_callback(self._in_flight.discard)
        return await asyncio.shield(task)

    async def commit(self, arrival: Arrival, spool: Spool) -> Receipt:
        """The last step of every way in."""
        return await self.keep(
            arrival.content, spool, lambda: self._store.db.write_batched(commit_arrivals, arrival)
        )

    async def keep(self, content: Content, spool: Spool, write: Callable[[], Awaitable[Receipt]]) -> Receipt:
        """Places a large message's file before `write` stores its rows, and indexes it afterwards."""
        store = self._store
        await store.indexer.keep_pace()
        if content.blob.location:
            await store.files.put(spool, content.blob.location)
        receipt = await write()
        for message in receipt.new:
            document = content.document.in_inbox(message.workspace_id, message.inbox_id, message.rcpt_to)
            store.indexer.offer(message.seq, document)
        if content.blob.location and receipt.blob_was_known:
            await store.files.remove(content.blob.location)
        return receipt

    async def close(self) -> None:
        await asyncio.gather(*self._in_flight, return_exceptions=True)
        await self._refusals.drain()
        self.contents.close()

    async def _receive(self, envelope: Envelope, spool: Spool, judge: Judge) -> list[str]:
        try:
            received_at = clock.now()
            content = await self.contents.read(spool, null_sender=not envelope.mail_from, to_judge=True)
            assert content.evidence
            await next_stage()
            case = await judge.case(content.evidence, content.authors, envelope)
            await next_stage()
            receipt = await self.commit(
                Arrival(content, _copies(envelope, content, case, received_at)), spool
            )
        finally:
            spool.discard()
        _log_receipt(envelope, case, receipt)
        statuses, seconds = (
            [message.status for message in receipt.new],
            (clock.now() - received_at) / clock.SECOND,
        )
        self._metrics.message_received(case.verdict, statuses, spool.size, seconds)
        return [message.id for message in receipt.messages]


def _by_inbox(envelope: Envelope) -> list[tuple[Route, list[str]]]:
    inboxes: dict[str, tuple[Route, dict[str, str]]] = {}
    for address in envelope.rcpt_to:
        route = envelope.routes[address]
        first, addresses = inboxes.setdefault(route.inbox.id, (route, {}))
        addresses.setdefault(address_key(address), address)
        if route.answers and not first.answers:
            inboxes[route.inbox.id] = route, addresses
    return [(route, list(addresses.values())) for route, addresses in inboxes.values()]


def _copies(envelope: Envelope, content: Content, case: Case, received_at: int) -> list[Copy]:
    copies: list[Copy] = []
    refusals = []
    for route, addresses in _by_inbox(envelope):
        policy = stored_policy(route.inbox.policy)
        decision = decide(policy, case)
        if policy.refuse_at_smtp and decision.status == "rejected":
            refusals.append(f"{addresses[0]} refuses it by rule {decision.reason}")
        message = content.message_for(
            route.inbox, _stored(envelope, addresses, route.tag), received_at + len(copies)
        )
        record_verdict(message, case.verdict)
        threads.suggest_parent(message, route.answers)
        tags = {address: envelope.routes[address].tag for address in addresses}
        copies.append(Copy(message, decision, route.inbox.agent_id, tags))
    if len(refusals) == len(copies):
        raise Refused("policy", "; ".join(refusals))
    return copies


def _stored(envelope: Envelope, rcpt_to: Sequence[str], tag: str | None) -> StoredEnvelope:
    return {
        "mail_from": envelope.mail_from,
        "rcpt_to": list(rcpt_to),
        "tag": tag,
        "client_ip": envelope.client_ip,
        "helo": envelope.helo,
        "tls": envelope.tls,
    }


def _log_receipt(envelope: Envelope, case: Case, receipt: Receipt) -> None:
    verdict = case.verdict
    log.info(
        "%s %s from=<%s> to=<%s> client=%s size=%d spf=%s dkim=%s dmarc=%s",
        "stored" if receipt.new else "repeated",
        ",".join([f"{message.id}:{message.status}:{message.status_reason}" for message in receipt.messages]),
        envelope.mail_from,
        ">,<".join(envelope.rcpt_to),
        envelope.client_ip or "local",
        receipt.messages[0].size_bytes,
        verdict.spf.result,
        ",".join([signature.result for signature in verdict.dkim]) or "none",
        verdict.dmarc.result,
    )
