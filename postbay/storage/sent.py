"""What a sent email has beyond its message: each recipient's outcome, tags, gates and where it came from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pydantic import TypeAdapter

from postbay.storage import events, messages
from postbay.storage.messages import Message
from postbay.storage.search.index import Sql
from postbay.storage.transaction import Transaction, marks

SentStatus = Literal["scheduled", "queued", "deferred", "delivered", "bounced", "canceled", "gate_denied"]
UNDER_WAY = ("scheduled", "queued", "deferred")
NEVER_SENT = ("canceled", "gate_denied")


@dataclass(frozen=True, slots=True)
class Outcome:
    status: SentStatus
    smtp_response_code: int | None = None
    smtp_response_text: str | None = None
    error_code: str | None = None
    error_message: str | None = None


@dataclass(frozen=True, slots=True)
class Gate:
    """A rule that refused a send."""

    name: str
    reason: str
    message: str


@dataclass(slots=True)
class Details:
    request_id: str
    outcomes: dict[str, Outcome]  # by recipient
    bcc: list[str]
    tags: list[tuple[str, str]]
    scheduled_at: int | None
    any_recipient: bool = False  # whoever sent it could have written to anyone
    canceled_at: int | None = None
    gates: list[Gate] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Origin:
    """What replies, repeated requests and the caps find a sent email by."""

    token: str
    fingerprint: str  # of the sender and all that it asked for
    idempotency_key: str | None
    answers_id: str | None
    by_agent: bool


@dataclass(slots=True)
class Sent:
    message: Message
    details: Details

    def recipients_in(self, *statuses: str) -> list[str]:
        return [address for address, outcome in self.details.outcomes.items() if outcome.status in statuses]

    @property
    def status(self) -> SentStatus:
        """`bounced` only when nobody got it, nor still may."""
        found = {outcome.status for outcome in self.details.outcomes.values()}
        order: Sequence[SentStatus] = ("queued", "deferred", "delivered", "bounced")
        return next((status for status in order if status in found), None) or found.pop()

    @property
    def telling_outcome(self) -> Outcome:
        """The first with an error, else the first."""
        return min(self.details.outcomes.values(), key=lambda outcome: outcome.error_code is None)


_DETAILS = TypeAdapter(Details)


def add(tx: Transaction, sent: Sent, origin: Origin, stranger_count: int) -> None:
    message, denied = sent.message, bool(sent.details.gates)
    tx.insert(
        "sent",
        message_key=message.key,
        workspace_id=message.workspace_id,
        created_at=message.created_at,
        token=origin.token,
        fingerprint=origin.fingerprint,
        idempotency_key=origin.idempotency_key,
        answers_id=origin.answers_id,
        by_agent=int(origin.by_agent),
        recipient_count=0 if denied else len(sent.details.outcomes),
        stranger_count=0 if denied else stranger_count,
        details=_DETAILS.dump_json(sent.details).decode(),
    )
    for name, value in set(sent.details.tags):
        tx.insert("sent_tags", message_key=message.key, name=name, value=value)


async def record(tx: Transaction, sent: Sent, outcomes: dict[str, Outcome]) -> None:
    """Store these recipients' outcomes, and the status that follows from them."""
    sent.details.outcomes |= outcomes
    message = sent.message
    message.status, message.status_reason = sent.status, sent.telling_outcome.error_message
    await messages.update(tx, message, "status", "status_reason")
    details = _DETAILS.dump_json(sent.details).decode()
    await tx.execute("UPDATE sent SET details = ? WHERE message_key = ?", details, message.key)
    for address, outcome in outcomes.items():
        events.record_for(
            tx,
            message,
            f"sent.{outcome.status}",
            recipient=address,
            smtp_response_code=outcome.smtp_response_code,
            smtp_response_text=outcome.smtp_response_text,
            error_code=outcome.error_code,
        )


async def release_caps(tx: Transaction, message_key: int) -> None:
    sql = "UPDATE sent SET recipient_count = 0, stranger_count = 0 WHERE message_key = ?"
    await tx.execute(sql, message_key)


async def of_messages(tx: Transaction, found: Sequence[Message]) -> list[Sent]:
    keys = [message.key for message in found]
    rows = await tx.rows(f"SELECT message_key, details FROM sent WHERE message_key IN ({marks(keys)})", *keys)
    details = {row[0]: _DETAILS.validate_json(row[1]) for row in rows}
    return [Sent(message, details[message.key]) for message in found if message.key in details]


async def by_key(tx: Transaction, key: int | None) -> Sent | None:
    message = await messages.by_key(tx, key) if key else None
    return next(iter(await of_messages(tx, [message])), None) if message else None


async def by_token(tx: Transaction, token: str) -> Sent | None:
    return await by_key(tx, await tx.value("SELECT message_key FROM sent WHERE token = ?", token))


async def by_message_id(tx: Transaction, message_id: str) -> Sent | None:
    sql = "SELECT key FROM messages WHERE message_id = ? AND direction = 'outbound' AND deleted_at IS NULL"
    return await by_key(tx, await tx.value(sql, message_id))


def was_delivered_here(message: Message) -> bool:
    """A received email that is a copy of a sent one. Imported mail has no greeting either."""
    return message.envelope["client_ip"] is None and message.envelope["helo"] is not None


async def by_idempotency_key(tx: Transaction, key: str) -> tuple[Sent | None, str] | None:
    """The sent email, unless it was deleted since, and its fingerprint."""
    row = await tx.row("SELECT message_key, fingerprint FROM sent WHERE idempotency_key = ?", key)
    return (await by_key(tx, row[0]), row[1]) if row else None


async def latest_alike(tx: Transaction, fingerprint: str, since: int) -> Sent | None:
    sql = "SELECT max(message_key) FROM sent WHERE fingerprint = ? AND created_at >= ?"
    return await by_key(tx, await tx.value(sql, fingerprint, since))


def tagged(name: str, value: str | None = None) -> Sql:
    """A condition on the message `m`."""
    sql = "EXISTS (SELECT 1 FROM sent_tags WHERE message_key = m.key AND name = ?"
    return Sql(f"{sql})", [name]) if value is None else Sql(f"{sql} AND value = ?)", [name, value])


async def purge(tx: Transaction, keys: Collection[int]) -> None:
    for table in "sent", "sent_tags":
        await tx.execute(f"DELETE FROM {table} WHERE message_key IN ({marks(keys)})", *keys)
