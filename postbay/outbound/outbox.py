"""The one way out: every email is addressed, written, signed, gated and queued here."""

import asyncio
import hashlib
import logging
from collections.abc import Collection
from dataclasses import dataclass

from pydantic_core import to_json

from postbay import clock
from postbay.auth import signing
from postbay.auth.resolver import Resolver
from postbay.config.settings import Settings
from postbay.errors import RequestError, invalid
from postbay.inbound.content import Content
from postbay.inbound.envelope import Refused, Route
from postbay.inbound.intake import Intake
from postbay.outbound import queueing
from postbay.outbound.addressing import Addresser, Addresses, Sender
from postbay.outbound.compose import compose
from postbay.outbound.courier import Courier
from postbay.outbound.drafts import AgentReply, Draft
from postbay.outbound.gates import ANY_RECIPIENT, Gates
from postbay.outbound.letters import letter_for
from postbay.outbound.queueing import Submission
from postbay.storage import correspondence, dkim_keys, events
from postbay.storage.messages import Message, StoredEnvelope
from postbay.storage.reader import off_loop
from postbay.storage.scope import Scope
from postbay.storage.sent import Details, Origin, Sent
from postbay.storage.spool import Spool
from postbay.storage.store import Store
from postbay.storage.transaction import Transaction
from postbay.views.sent import CanSendTo

log = logging.getLogger(__name__)

_LARGE_AT_ONCE = 2
_LARGE_BYTES = 1_000_000


@dataclass(frozen=True, slots=True)
class Request:
    draft: Draft
    scope: Scope
    actor_id: str  # the key's or the agent's
    any_recipient: bool
    parent: Message | None = None
    by_agent: bool = False
    idempotency_key: str | None = None
    if_latest: str | None = None


@dataclass(frozen=True, slots=True)
class Posted:
    sent: Sent
    sender: Sender
    is_replay: bool


class Outbox:
    def __init__(
        self, settings: Settings, store: Store, intake: Intake, resolver: Resolver, *, capture: bool
    ) -> None:
        self.courier = Courier(settings, store, intake, resolver, capture=capture)
        self._store = store
        self._intake = intake
        self._addresser = Addresser(store.db, intake)
        self._gates = Gates(settings.outbound)
        self._max_bytes = settings.smtp.max_message_size
        self._large = asyncio.Semaphore(_LARGE_AT_ONCE)
        self._posting: set[asyncio.Task[Posted]] = set()

    async def run(self) -> None:
        try:
            await self.courier.run()
        finally:
            await asyncio.gather(*self._posting, return_exceptions=True)

    async def post(self, request: Request) -> Posted:
        """On disk when this returns, whether queued or refused by a gate. Outlives its caller."""
        task = asyncio.create_task(self._post(request))
        self._posting.add(task)
        task.add_done_callback(self._posting.discard)
        return await asyncio.shield(task)

    async def reply_as_agent(
        self,
        message: Message,
        reply: AgentReply,
        *,
        agent_id: str,
        permissions: Collection[str] | None,
        job_id: str,
    ) -> None:
        """Answers once for each job. A refusal is recorded, not raised: another run would fare no better."""
        scope = Scope(message.workspace_id, (message.inbox_id,))
        request = Request(
            Draft(reply), scope, agent_id, _writes_to_anyone(permissions), message, True, job_id
        )

        async def record(tx: Transaction, error: RequestError) -> None:
            events.record_for(
                tx, message, "reply.refused", error_code=error.code, error_message=error.message
            )

        try:
            await self.post(request)
        except RequestError as error:
            log.warning("The agent's answer to %s was not sent: %s", message.id, error.code)
            await self._store.db.write(record, error)

    async def can_send_to(self, scope: Scope, permissions: Collection[str] | None) -> CanSendTo:
        """`permissions` None means all of them."""
        domains = await self._store.db.read(correspondence.domain_names, scope.workspace_id)
        return self._gates.describe(
            domains, any_recipient=_writes_to_anyone(permissions), has_route=self.courier.route != "none"
        )

    async def default_sender(self, scope: Scope) -> str | None:
        sender = await self._addresser.default_sender(scope)
        return sender.mailbox.address if sender else None

    async def _post(self, request: Request) -> Posted:
        if request.parent and request.parent.thread_id is None:
            raise invalid(
                "Only approved mail can be answered. Release it with emails_approve.", "not_approved"
            )
        addresses = await self._addresser.address(request.scope, request.draft, request.parent)
        if not request.by_agent:  # mail that was accepted may be answered, and no more is coming in
            await self._check_room(addresses.home)
        token, spool = self._intake.tokens.new(), self._intake.new_spool()
        try:
            fingerprint = await self._write(spool, request, addresses, token)
            content = await self._intake.contents.read(spool)
            submission = await self._submission(
                request, addresses, content, _origin(request, token, fingerprint)
            )
            await self._intake.keep(
                content, spool, lambda: self._store.db.write(queueing.submit, self._gates, submission)
            )
        finally:
            spool.discard()
        if not isinstance(answer := submission.answer, Sent):
            assert answer
            raise answer
        return Posted(answer, addresses.sender, is_replay=answer.message is not submission.message)

    async def _check_room(self, home: Sender) -> None:
        try:
            await self._intake.check_room(Route(home.inbox, None, has_quota=True))
        except Refused as refusal:
            raise invalid(f"Nothing can be sent now: {refusal.detail}.", refusal.reason) from None

    async def _write(self, spool: Spool, request: Request, addresses: Addresses, token: str) -> str:
        """Returns the request's fingerprint."""
        draft, parent, domain = request.draft, request.parent, addresses.sender.domain
        answered = await self._store.reader.parsed(parent) if parent else None
        key = await dkim_keys.key_for(self._store.db, domain)

        def write() -> str:
            raw = compose(letter_for(draft, addresses, answered, token, by_agent=request.by_agent))
            signed = signing.sign(
                raw, domain=domain.name, selector=key.selector, private_key_pem=key.private_key
            )
            if len(signed) > self._max_bytes:
                problem = f"This email is {len(signed)} bytes once encoded, and smtp.max_message_size is"
                raise invalid(f"{problem} {int(self._max_bytes)}.", "too_large")
            spool.write(signed)
            return _fingerprint(request)

        content = draft.content
        texts = [content.body_text, content.body_html, *(one.content_base64 for one in content.attachments)]
        if (size := sum(len(text or "") for text in texts)) < _LARGE_BYTES:
            return await off_loop(size, write)
        async with self._large:
            return await off_loop(size, write)

    async def _submission(
        self, request: Request, addresses: Addresses, content: Content, origin: Origin
    ) -> Submission:
        draft, parent, home = request.draft, request.parent, addresses.home
        envelope = StoredEnvelope(
            mail_from=home.mailbox.address,
            rcpt_to=await self.courier.qualified(addresses.recipients, home.domain.name),
            tag=None,
            client_ip=None,
            helo=None,
            tls=False,
        )
        message = content.message_for(home.inbox, envelope, clock.now())
        message.direction, message.sender_verified = "outbound", True
        message.agent_id = request.actor_id if request.by_agent else (parent or home.inbox).agent_id
        message.unlinked_references = []  # its thread is its parent's, whoever else has used those ids
        bcc, tags = [one.address for one in addresses.bcc], [(tag.name, tag.value) for tag in draft.tags]
        return Submission(
            content.blob,
            message,
            Details(clock.new_id(), {}, bcc, tags, draft.scheduled_at, request.any_recipient),
            origin,
            parent,
            request.if_latest,
            await self.courier.why_unreachable(message.rcpt_to),
        )


def _writes_to_anyone(permissions: Collection[str] | None) -> bool:
    return permissions is None or ANY_RECIPIENT in permissions


def _digest(*values: object) -> str:
    return hashlib.sha256(to_json(values)).hexdigest()


def _fingerprint(request: Request) -> str:
    """Files are hashed as they are: turning them into JSON would hold up every other thread."""
    parent, files = request.parent, request.draft.content.attachments
    without_files = to_json(
        request.draft, exclude={"content": {"attachments": {"__all__": {"content_base64"}}}}
    )
    hashes = [hashlib.sha256(file.content()).hexdigest() for file in files]
    return _digest(request.actor_id, request.scope.workspace_id, parent and parent.id, without_files, hashes)


def _origin(request: Request, token: str, fingerprint: str) -> Origin:
    key, parent = request.idempotency_key, request.parent
    scoped_key = key and _digest(request.actor_id, request.scope.workspace_id, parent is None, key)
    return Origin(token, fingerprint, scoped_key, parent.id if parent else None, request.by_agent)
