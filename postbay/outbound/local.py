"""Delivers to our own domains, through the same way in as all other mail."""

import asyncio
import math
from collections.abc import Sequence

from postbay.auth.exchange import Answer, Question
from postbay.auth.resolver import Resolver
from postbay.auth.verifier import Verifier
from postbay.inbound.envelope import Envelope, Refused
from postbay.inbound.intake import Intake
from postbay.inbound.judge import Judge
from postbay.mail.domains import domain_of
from postbay.outbound import outcomes
from postbay.outbound.outcomes import Outcomes
from postbay.storage import directory, dkim_keys
from postbay.storage.messages import Message
from postbay.storage.reader import off_loop
from postbay.storage.sent import Outcome
from postbay.storage.store import Store

# As much as a sender over SMTP would be told: the recipient may be another workspace's.
_REFUSALS = {
    "unknown_inbox": (550, "5.1.1 No such recipient"),
    "policy": (550, "5.7.1 Refused by the recipient's policy"),
    "quota_exceeded": (452, "4.2.2 Mailbox full"),
}
_OTHER_REFUSAL = (451, "4.3.0 Local error")


class _WithOwnKey(Resolver):
    """DNS as it will be once this key is published. Only mail that we signed is judged through it."""

    def __init__(self, resolver: Resolver, name: str, record: str) -> None:
        super().__init__([])
        self._resolver = resolver
        self._own = {(name, "TXT"): Answer((record,), False, math.inf)}

    def known(self, question: Question) -> Answer | None:
        return self._own.get(question) or self._resolver.known(question)

    def look_up(self, question: Question) -> asyncio.Task[Answer | None]:
        return self._resolver.look_up(question)


class LocalDelivery:
    def __init__(self, hostname: str, store: Store, intake: Intake, resolver: Resolver) -> None:
        self._hostname = hostname
        self._store = store
        self._intake = intake
        self._resolver = resolver

    async def deliver(self, message: Message, recipients: Sequence[str]) -> Outcomes:
        envelope = Envelope(None, self._hostname, False, message.envelope["mail_from"])
        refused = {}
        for address in recipients:
            try:
                await self._intake.check_recipient(envelope, address)
                envelope.rcpt_to.append(address)
            except Refused as refusal:
                refused[address] = self._outcome(refusal)
        if not envelope.rcpt_to:
            return refused
        try:
            await self._receive(message, envelope)
        except Refused as refusal:
            return refused | dict.fromkeys(envelope.rcpt_to, self._outcome(refusal))
        return refused | dict.fromkeys(
            envelope.rcpt_to, outcomes.of_reply(self._hostname, 250, "2.0.0 Ok: stored")
        )

    async def _receive(self, message: Message, envelope: Envelope) -> None:
        judge, spool = await self._judge(message), self._intake.new_spool()
        try:
            async with self._store.reader.raw(message) as raw:
                await off_loop(message.size_bytes, lambda: spool.write(bytes(raw)))
        except BaseException:
            spool.discard()
            raise
        await self._intake.receive(envelope, spool, judge)

    async def _judge(self, message: Message) -> Judge | None:
        domain = await self._store.db.read(directory.proven_domain, domain_of(message.sender or ""))
        if domain is None or domain.workspace_id != message.workspace_id:  # it has changed hands since
            return None
        name, record = await dkim_keys.published_record(self._store.db, domain)
        return Judge(Verifier(_WithOwnKey(self._resolver, name, record)), [])

    def _outcome(self, refusal: Refused) -> Outcome:
        return outcomes.of_reply(self._hostname, *_REFUSALS.get(refusal.reason, _OTHER_REFUSAL))
