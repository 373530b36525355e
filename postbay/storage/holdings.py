"""The mail that a workspace, domain or inbox holds, taken as a whole."""

from postbay.storage import deletion, messages
from postbay.storage.database import Database
from postbay.storage.scope import Scope
from postbay.storage.transaction import Transaction, marks

MAX_COUNTED = 100_000
_DELETED_AT_ONCE = 200


async def count_by_status(tx: Transaction, scope: Scope) -> dict[str, int]:
    """Among the newest MAX_COUNTED received emails."""
    owner, values = "workspace_id = ?", [scope.workspace_id]
    if scope.inbox_ids is not None:
        owner, values = f"inbox_id IN ({marks(scope.inbox_ids)})", list(scope.inbox_ids)
    newest = f"SELECT status FROM messages WHERE {owner} AND direction = 'inbound' AND deleted_at IS NULL"
    sql = f"SELECT status, count(*) FROM ({newest} ORDER BY key DESC LIMIT ?) AS newest GROUP BY status"
    return {row[0]: row[1] for row in await tx.rows(sql, *values, MAX_COUNTED)}


async def has_mail(tx: Transaction, workspace_id: str) -> bool:
    sql = "SELECT 1 FROM messages WHERE workspace_id = ? AND deleted_at IS NULL LIMIT 1"
    return await tx.row(sql, workspace_id) is not None


async def inboxes_with_mail(tx: Transaction, column: str, value: str) -> list[str]:
    """Deleted inboxes too. `column` is one of an inbox's."""
    holds = "EXISTS (SELECT 1 FROM messages WHERE inbox_id = inboxes.id)"
    return [row[0] for row in await tx.rows(f"SELECT id FROM inboxes WHERE {column} = ? AND {holds}", value)]


async def delete_mail(db: Database, column: str, value: str) -> None:
    """Of every inbox with this value. In batches, so that incoming mail never waits for long."""
    for inbox_id in await db.read(inboxes_with_mail, column, value):
        after: int | None = -(2**62)
        while after is not None:
            after = await db.write(_delete_batch, inbox_id, after)


async def _delete_batch(tx: Transaction, inbox_id: str, after: int) -> int | None:
    condition = "inbox_id = ? AND key > ? AND deleted_at IS NULL ORDER BY key LIMIT ?"
    doomed = await messages.select(tx, condition, inbox_id, after, _DELETED_AT_ONCE)
    await deletion.delete(tx, doomed)
    return doomed[-1].key if len(doomed) == _DELETED_AT_ONCE else None
