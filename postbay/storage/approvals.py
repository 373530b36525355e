"""What those who wait for approved mail need: to be woken by their own mail only, and a place to start."""

from postbay.storage.filters import Filter
from postbay.storage.messages import IMPORTED, Message
from postbay.storage.search.index import Sql
from postbay.storage.transaction import Transaction

NOT_IMPORTED = Sql("coalesce(m.status_reason, '') <> ?", [IMPORTED])


def announce(tx: Transaction, message: Message) -> None:
    names = [message.workspace_id, message.inbox_id, *message.recipients]
    tx.notify(*[f"approved:{name}" for name in names])


def topic(wanted: Filter) -> str:
    return f"approved:{wanted.recipient or wanted.scope.topic}"


async def number_before(tx: Transaction, moment: int) -> int:
    """A commit number below that of all mail which has arrived, or was approved, since the moment."""
    settled = "created_at < ? AND coalesce(approved_at, 0) < ?"
    sql = f"SELECT seq FROM messages WHERE {settled} ORDER BY created_at DESC LIMIT 1"
    return await tx.value(sql, moment, moment) or 0
