"""Who has written to whom, and how much: what sending is allowed by, and what it waits for."""

from typing import NamedTuple

from postbay import clock
from postbay.storage import directory, messages
from postbay.storage.directory import Inbox
from postbay.storage.messages import Message
from postbay.storage.scope import Scope
from postbay.storage.transaction import Transaction, marks

_ANSWERS = "FROM messages m, sent s WHERE s.message_key = m.key AND s.recipient_count > 0 AND m.key >= ?"
_AGENT_ANSWERS = f"{_ANSWERS} AND s.by_agent = 1"


class Use(NamedTuple):
    recipients: int
    strangers: int


async def use_within(tx: Transaction, workspace_id: str, period: int) -> Use:
    sql = """SELECT sum(recipient_count), sum(stranger_count) FROM sent
        WHERE workspace_id = ? AND created_at >= ?"""
    (row,) = await tx.rows(sql, workspace_id, clock.now() - period)
    return Use(int(row[0] or 0), int(row[1] or 0))


async def wrote_verified(tx: Transaction, inbox_id: str, address: str) -> bool:
    sql = f"""SELECT 1 FROM messages WHERE sender = ? AND {tx.unindexed("inbox_id")} = ?
        AND sender_verified = 1 AND direction = 'inbound' AND approved_at IS NOT NULL AND deleted_at IS NULL
        LIMIT 1"""
    return bool(await tx.value(sql, address, inbox_id))


async def stranger_was_answered(tx: Transaction, email_id: str) -> bool:
    return bool(await tx.value("SELECT 1 FROM sent WHERE answers_id = ? AND stranger_count > 0", email_id))


async def answers_in(tx: Transaction, thread_id: str | None, period: int, *, agents_only: bool) -> int:
    sql = f"SELECT count(*) {_AGENT_ANSWERS if agents_only else _ANSWERS} AND m.thread_id = ?"
    return int(await tx.value(sql, clock.now() - period, thread_id))


async def agent_answers_to(tx: Transaction, inbox_id: str, address: str, period: int) -> int:
    since = clock.now() - period
    theirs = "SELECT message_key FROM recipients WHERE address = ? AND message_key >= ?"
    sql = f"SELECT count(*) {_AGENT_ANSWERS} AND {tx.unindexed('m.inbox_id')} = ? AND m.key IN ({theirs})"
    return int(await tx.value(sql, since, inbox_id, address, since))


async def agent_answers_to_sender_of(tx: Transaction, email: Message, period: int) -> int:
    theirs = f"SELECT id FROM messages WHERE sender = ? AND key >= ? AND {tx.unindexed('inbox_id')} = ?"
    sql = f"SELECT count(*) FROM sent WHERE by_agent = 1 AND recipient_count > 0 AND answers_id IN ({theirs})"
    return int(await tx.value(sql, email.sender, clock.now() - period, email.inbox_id))


async def latest_in_thread(tx: Transaction, thread_id: str | None) -> list[Message]:
    """The last in time and the last to join, which differ after a late approval. Unsent mail is no part."""
    condition = "thread_id = ? AND deleted_at IS NULL AND status NOT IN ('canceled', 'gate_denied') ORDER BY"
    return [
        message
        for column in ("key", tx.unindexed("seq"))
        for message in await messages.select(tx, f"{condition} {column} DESC LIMIT 1", thread_id)
    ]


async def received_after(tx: Transaction, sent: Message, not_before: int) -> list[Message]:
    """In its conversation, oldest first, without copies of what its own address sent."""
    # A direct answer has the lower key when the clock of the node that took it is behind.
    condition = """thread_id = (SELECT thread_id FROM messages WHERE key = ?) AND key > ?
        AND (key > ? OR parent_id = ?) AND direction = 'inbound' AND deleted_at IS NULL ORDER BY key"""
    found = await messages.select(tx, condition, sent.key, not_before, sent.key, sent.id)
    return [message for message in found if message.sender != sent.sender or not message.sender_verified]


async def oldest_inboxes(tx: Transaction, scope: Scope, *, catch_all: bool, limit: int) -> list[Inbox]:
    """Those that are live, on a proven domain."""
    within = _within(scope, "id")
    sql = f"""SELECT id FROM inboxes WHERE workspace_id = ? {within} AND deleted_at IS NULL
        AND (expires_at IS NULL OR expires_at > ?) AND address {"" if catch_all else "NOT"} LIKE '*@%'
        AND domain_id IN (SELECT id FROM domains WHERE verified_at IS NOT NULL) ORDER BY id LIMIT ?"""
    rows = await tx.rows(sql, scope.workspace_id, *scope.inbox_ids or (), clock.now(), limit)
    return [inbox for row in rows if (inbox := await directory.inbox(tx, row[0]))]


async def domain_names(tx: Transaction, workspace_id: str) -> list[str]:
    sql = "SELECT name FROM domains WHERE workspace_id = ? AND verified_at IS NOT NULL ORDER BY name"
    return [row[0] for row in await tx.rows(sql, workspace_id)]


async def sent_by_status(tx: Transaction, scope: Scope, period: int) -> dict[str, int]:
    sql = f"""SELECT status, count(*) FROM sent s CROSS JOIN messages m WHERE m.key = s.message_key
        AND s.workspace_id = ? AND s.created_at >= ? {_within(scope, tx.unindexed("inbox_id"))}
        AND deleted_at IS NULL GROUP BY status"""
    rows = await tx.rows(sql, scope.workspace_id, clock.now() - period, *scope.inbox_ids or ())
    return {row[0]: row[1] for row in rows}


def _within(scope: Scope, column: str) -> str:
    return "" if scope.inbox_ids is None else f"AND {column} IN ({marks(scope.inbox_ids)})"
