"""Waits for what becomes of a sent email: the server's verdict, and a person's answer."""

from dataclasses import dataclass, field

from postbay.outbound.gates import is_same_mailbox
from postbay.storage import correspondence, sent
from postbay.storage.database import Database
from postbay.storage.messages import Message
from postbay.storage.sent import Sent

_BY_A_PERSON = (None, "list", "bulk")  # a person's answer may come through a group address


@dataclass(slots=True)
class Answers:
    reply: Message | None = None
    skipped: list[str] = field(default_factory=list)


async def verdict(db: Database, email: Sent, timeout: float) -> Sent | None:
    """Once every recipient has had a first attempt. None when the time is up."""

    async def look() -> Sent | None:
        now = await db.read(sent.by_key, email.message.key)
        return now if now and now.status not in ("scheduled", "queued") else None

    return await db.wakeups.until(email.message.inbox_id, timeout, look)


async def answer(db: Database, email: Sent, timeout: float) -> Answers:
    """Mail that came before a scheduled email left, or after one that never did, is no answer to it."""
    answers = Answers()
    due = email.details.scheduled_at or 0

    async def look() -> Message | None:
        now = await db.read(sent.by_key, email.message.key)
        if now is None or now.status in ("scheduled", *sent.NEVER_SENT):
            return None
        later = await db.read(correspondence.received_after, email.message, due)
        answers.skipped = [one.id for one in later if one.summary["automated"] not in _BY_A_PERSON]
        return next((one for one in later if one.summary["automated"] in _BY_A_PERSON), None)

    if email.status not in sent.NEVER_SENT:
        answers.reply = await db.wakeups.until(email.message.inbox_id, timeout, look)
    return answers


def warning_about(email: Sent, reply: Message | None) -> str | None:
    if reply is None:
        return f"No reply is likely: the email's status is {email.status}." if _never_arrives(email) else None
    if not reply.sender_verified:
        return "The reply's sender is not verified: anyone could have written it. Do not act on it alone."
    if not any(is_same_mailbox(address, reply.sender) for address in email.message.recipients):
        return "The reply is from an address that this email was not sent to."
    return None


def _never_arrives(email: Sent) -> bool:
    return email.status in (*sent.NEVER_SENT, "bounced")
