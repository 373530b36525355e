"""The rows of received and sent mail."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, Literal, TypedDict

from pydantic_core import from_json, to_json

from postbay import clock
from postbay.mail.domains import address_key
from postbay.storage.blobs import compress, decompress
from postbay.storage.scope import Scope
from postbay.storage.transaction import Row, Transaction, marks

ANY_MAIL = "mail"
IMPORTED = "imported"  # the status_reason of mail that was read from a file

Direction = Literal["inbound", "outbound"]


class Person(TypedDict):
    address: str
    name: str | None


class Summary(TypedDict):
    """What a list shows. It can be derived again from the bytes."""

    author: Person | None
    to: list[Person]
    cc: list[Person]
    reply_to: list[Person]
    subject: str | None
    snippet: str
    automated: str | None
    sent_at: int | None


class StoredEnvelope(TypedDict):
    mail_from: str
    rcpt_to: list[str]  # this inbox's recipients only
    tag: str | None
    client_ip: str | None
    helo: str | None
    tls: bool


@dataclass(slots=True, kw_only=True)
class Message:
    key: int  # the time of receipt, unique in the store
    id: str
    seq: int = 0
    direction: Direction = "inbound"
    workspace_id: str
    inbox_id: str
    agent_id: str | None = None
    thread_id: str | None = None  # set on approval
    parent_id: str | None = None
    parent_reference: str | None  # the Message-ID that this answers
    status: str = "received"
    status_reason: str | None = None
    message_id: str | None
    sender: str | None
    sender_verified: bool = False
    new_participant: bool = False
    attachment_count: int
    sha256: str
    size_bytes: int
    created_at: int
    approved_at: int | None = None
    processed_at: int = 0
    deleted_at: int | None = None
    # These share the `details` column.
    summary: Summary
    envelope: StoredEnvelope
    auth: dict[str, Any] | None = None
    unlinked_references: list[str]  # emptied once the message is in a thread

    @property
    def rcpt_to(self) -> list[str]:
        return self.envelope["rcpt_to"]

    @property
    def addressees(self) -> list[str]:
        """Those in To and Cc, in the form in which addresses are compared."""
        return [address_key(person["address"]) for person in self.summary["to"] + self.summary["cc"]]

    @property
    def recipients(self) -> set[str]:
        return {*self.addressees, *map(address_key, self.rcpt_to)}


_DETAILS = ("summary", "envelope", "auth", "unlinked_references")
_COLUMNS = tuple(field.name for field in fields(Message) if field.name not in _DETAILS)
_SELECT = f"SELECT {', '.join(_COLUMNS)}, details FROM messages"
_columns_of, _details_of = attrgetter(*_COLUMNS), attrgetter(*_DETAILS)


def _from_row(row: Row) -> Message:
    *columns, details = row
    values = columns + from_json(decompress(details))
    return Message(**dict(zip(_COLUMNS + _DETAILS, values, strict=True)))


def _to_row(message: Message) -> dict[str, object]:
    row = dict(zip(_COLUMNS, _columns_of(message), strict=True))
    row["details"] = compress(to_json(_details_of(message)))
    return row


async def select(tx: Transaction, condition: str, *parameters: object) -> list[Message]:
    return [_from_row(row) for row in await tx.rows(f"{_SELECT} WHERE {condition}", *parameters)]


async def by_key(tx: Transaction, key: int) -> Message | None:
    """None once it is deleted."""
    return next(iter(await select(tx, "key = ? AND deleted_at IS NULL", key)), None)


async def by_keys(tx: Transaction, keys: Sequence[int]) -> list[Message]:
    """In the order of the keys, without those that are deleted."""
    found = await select(tx, f"key IN ({marks(keys)}) AND deleted_at IS NULL", *keys)
    places = {key: place for place, key in enumerate(keys)}
    return sorted(found, key=lambda message: places[message.key])


async def by_id(tx: Transaction, scope: Scope, email_id: str) -> Message | None:
    """None once it is deleted, and when it lies outside the scope."""
    message = await in_any_scope(tx, email_id)
    return message if message and scope.sees(message.workspace_id, message.inbox_id) else None


async def in_any_scope(tx: Transaction, email_id: str) -> Message | None:
    return next(iter(await select(tx, "id = ? AND deleted_at IS NULL", email_id)), None)


async def received_with_bytes(tx: Transaction, hashes: Collection[str]) -> list[Message]:
    condition = f"sha256 IN ({marks(hashes)}) AND direction = 'inbound' AND deleted_at IS NULL"
    return await select(tx, condition, *hashes) if hashes else []


async def replies_to(tx: Transaction, message: Message) -> list[Message]:
    condition = (
        "thread_id = ? AND parent_id = ? AND direction = 'outbound' AND deleted_at IS NULL ORDER BY key"
    )
    return await select(tx, condition, message.thread_id, message.id)


async def last_seq(tx: Transaction) -> int:
    return await tx.value("SELECT max(seq) FROM messages") or 0


async def keys_after(tx: Transaction, seq: int, limit: int) -> list[tuple[int, int]]:
    rows = await tx.rows("SELECT seq, key FROM messages WHERE seq > ? ORDER BY seq LIMIT ?", seq, limit)
    return [(row[0], row[1]) for row in rows]


async def make_keys_unique(tx: Transaction, batch: Sequence[Message]) -> None:
    """Where a time is taken, as imported dates often are, move it on by microseconds."""
    wanted = [message.key for message in batch]
    taken = {
        row[0] for row in await tx.rows(f"SELECT key FROM messages WHERE key IN ({marks(wanted)})", *wanted)
    }
    for message in batch:
        while message.key in taken:
            sql = "SELECT max(key) FROM messages WHERE key BETWEEN ? AND ?"
            last = await tx.value(sql, message.key, message.key + clock.SECOND) or message.key
            while last + 1 in taken:
                last += 1
            message.key = last + 1
            if await tx.value("SELECT 1 FROM messages WHERE key = ?", message.key):
                taken.add(message.key)
        taken.add(message.key)


def add(tx: Transaction, message: Message) -> None:
    """The caller adds its recipients."""
    message.seq = tx.next_number()
    message.created_at = max(message.created_at, message.key)
    tx.insert("messages", **_to_row(message))
    _announce(tx, message)


async def update(tx: Transaction, message: Message, *names: str) -> None:
    """Write these fields of the message."""
    row = _to_row(message)
    columns = sorted({"details" if name in _DETAILS else name for name in names})
    assignments = ", ".join(f"{column} = ?" for column in columns)
    values = [row[column] for column in columns]
    await tx.execute(f"UPDATE messages SET {assignments} WHERE key = ?", *values, message.key)
    _announce(tx, message)


def _announce(tx: Transaction, message: Message) -> None:
    tx.notify(ANY_MAIL, message.workspace_id, message.inbox_id)
