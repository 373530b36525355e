"""Counts of received mail, read from the index messages_by_status."""

from collections.abc import Sequence

from postbay import clock
from postbay.storage.leads import count_up_to
from postbay.storage.scope import Scope
from postbay.storage.search.index import Sql
from postbay.storage.transaction import Transaction, marks


def _with_status(tx: Transaction, scope: Scope, status: str) -> Sql:
    rows = (
        "FROM messages WHERE direction = 'inbound' AND deleted_at IS NULL AND workspace_id = ? AND status = ?"
    )
    if scope.inbox_ids is not None:
        rows += f" AND {tx.unindexed('inbox_id')} IN ({marks(scope.inbox_ids)})"
    return Sql(rows, [scope.workspace_id, status, *(scope.inbox_ids or ())])


async def with_status(tx: Transaction, scope: Scope, status: str, most: int) -> int:
    rows = _with_status(tx, scope, status)
    return await count_up_to(tx, Sql(f"SELECT 1 {rows.text}", rows.parameters), most)


async def per_hour(tx: Transaction, scope: Scope, status: str, starts: Sequence[int]) -> list[int]:
    """One range count for each hour: GROUP BY would sort every row."""
    rows = _with_status(tx, scope, status)
    hours = ",".join(f"({start:d})" for start in starts)
    counted = f"SELECT count(*) {rows.text} AND key >= hours.start AND key < hours.start + {clock.HOUR}"
    sql = f"WITH hours (start) AS (VALUES {hours}) SELECT ({counted}) FROM hours ORDER BY start"
    return [row[0] for row in await tx.rows(sql, *rows.parameters)]
