"""Ties a bounce to the sent email that it is about, and marks the recipients that it names."""

import re
from dataclasses import dataclass

from postbay.inbound.policy import AWAITS_DNS, Decision
from postbay.inbound.reply_tokens import TOKEN_PATTERN
from postbay.mail.domains import address_key
from postbay.mail.limits import MAX_REPORT_BYTES
from postbay.mail.model import BouncedRecipient, ParsedMail, Raw
from postbay.storage import events, sent, threads
from postbay.storage.messages import Message
from postbay.storage.sent import Outcome, Sent
from postbay.storage.transaction import Transaction

_RETURNED_TOKEN = re.compile(rf"^reply-to:[^@]{{0,500}}?({TOKEN_PATTERN})@".encode(), re.I | re.M)
_REPLY_CODE = re.compile(r"[45]\d\d(?=[ -])")
_DISBELIEVED = ("block_list", "dmarc_reject", "dmarc_quarantine", AWAITS_DNS.reason, "dns_temperror")


@dataclass(frozen=True, slots=True)
class Return:
    failures: list[BouncedRecipient]
    message_id: str | None
    token: str | None  # in the returned copy, for when a relay changed the Message-ID


def read_return(raw: Raw, parsed: ParsedMail) -> Return:
    token = _RETURNED_TOKEN.search(raw[:MAX_REPORT_BYTES])
    return Return(parsed.bounce, parsed.bounced_message_id, token[1].decode().lower() if token else None)


async def apply(tx: Transaction, bounce: Message, returned: Return, decision: Decision) -> None:
    """An allow list keeps a mail server's notice from the agent, but does not make it untrue."""
    original = await _original(tx, returned)
    if not original or original.message.inbox_id != bounce.inbox_id or decision.reason in _DISBELIEVED:
        return
    # No server has taken a deferred copy. A queued one may bounce before its delivery is recorded.
    tried = {address_key(one): one for one in original.recipients_in("queued", "delivered")}
    outcomes = {}
    for failure in returned.failures:
        if not (address := tried.get(address_key(failure.recipient))):
            continue
        threads.suggest_parent(bounce, original.message.message_id)
        if failure.is_final:
            outcomes[address] = _outcome(address, failure)
        else:
            events.record_for(tx, original.message, "sent.delayed", recipient=address, report_id=bounce.id)
    if outcomes:
        await sent.record(tx, original, outcomes)


async def _original(tx: Transaction, returned: Return) -> Sent | None:
    found = await sent.by_message_id(tx, returned.message_id) if returned.message_id else None
    return found or (await sent.by_token(tx, returned.token) if returned.token else None)


def _outcome(address: str, failure: BouncedRecipient) -> Outcome:
    code = _REPLY_CODE.match(failure.diagnostic or "")
    return Outcome(
        "bounced",
        int(code[0]) if code else None,
        failure.diagnostic,
        "hard_bounce" if failure.hard else "soft_bounce",
        f"The mail to {address} came back: {failure.diagnostic or failure.status}",
    )
