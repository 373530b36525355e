"""Finds mail whose time is up, and removes every row that names it."""

from collections.abc import Sequence

from postbay import clock
from postbay.storage import blobs, deletion, events, jobs, messages, recipients, replays, sent
from postbay.storage.messages import Message
from postbay.storage.search.index import Sql, TextIndex
from postbay.storage.transaction import Transaction, marks

_AT_ONCE = 40  # in a large store each changes about twenty pages, and the log must hold them all

# Mail can be on its way in while its workspace is deleted. This hops from one id to the next in the index.
_WORKSPACES_GONE = """WITH RECURSIVE owners (id) AS (
        SELECT min(workspace_id) FROM messages
        UNION ALL
        SELECT (SELECT min(workspace_id) FROM messages WHERE workspace_id > owners.id)
        FROM owners WHERE id IS NOT NULL
    ) SELECT id FROM owners WHERE id IS NOT NULL AND id NOT IN (SELECT id FROM workspaces)"""


async def overdue(tx: Transaction) -> list[Sql]:
    """Conditions for the mail that is past its inbox's retention, or whose workspace is gone."""
    now = clock.now()
    found = [
        Sql("workspace_id = ? AND deleted_at IS NULL", [row[0]]) for row in await tx.rows(_WORKSPACES_GONE)
    ]
    holds_mail = "EXISTS (SELECT 1 FROM messages WHERE inbox_id = inboxes.id)"
    for row in await tx.rows(
        f"SELECT id, retention_days FROM inboxes WHERE retention_days > 0 AND {holds_mail}"
    ):
        before = max(0, now - row[1] * clock.DAY)
        old = f"inbox_id = ? AND key < ? AND deleted_at IS NULL AND status NOT IN ({marks(sent.UNDER_WAY)})"
        found.append(Sql(old, [row[0], before, *sent.UNDER_WAY]))
    return found


async def expire(tx: Transaction, keys: Sequence[int]) -> int:
    doomed = await messages.by_keys(tx, keys)
    await deletion.delete(tx, doomed)
    return len(doomed)


async def deleted_before(tx: Transaction, moment: int) -> list[Message]:
    return await messages.select(tx, "deleted_at <= ? ORDER BY deleted_at LIMIT ?", moment, _AT_ONCE)


async def still_indexed(tx: Transaction, index: TextIndex, doomed: Sequence[Message]) -> set[int]:
    sql = f"SELECT key FROM ({index.held_keys()}) AS held WHERE key IN ({marks(doomed)})"
    return {row[0] for row in await tx.rows(sql, *[message.key for message in doomed])}


async def purge(tx: Transaction, doomed: Sequence[Message]) -> list[str]:
    """Returns the locations of the files that nothing uses any more."""
    # Another node may have been quicker, and an import may have taken a key since.
    doomed = await messages.select(tx, f"id IN ({marks(doomed)})", *[message.id for message in doomed])
    keys = [message.key for message in doomed]
    await sent.purge(tx, keys)
    await replays.withhold_those_showing(tx, doomed)
    for message in doomed:
        await events.forget_email(tx, message.id)
        await jobs.cancel_for_message(tx, message.key)
        await recipients.remove(tx, message)
    await tx.execute(f"DELETE FROM messages WHERE key IN ({marks(keys)})", *keys)
    for thread_id in {message.thread_id for message in doomed if message.thread_id}:
        if not await tx.value("SELECT 1 FROM messages WHERE thread_id = ? LIMIT 1", thread_id):
            await _forget_thread(tx, thread_id)
    return await blobs.drop_unused(tx, {message.sha256 for message in doomed})


async def _forget_thread(tx: Transaction, thread_id: str) -> None:
    sql = "DELETE FROM threads WHERE id = ? OR merged_into = ? RETURNING id"
    for row in await tx.rows(sql, thread_id, thread_id):
        await tx.execute("DELETE FROM thread_links WHERE thread_id = ?", row[0])


async def store_made_at(tx: Transaction) -> int:
    return int(await tx.value("SELECT min(created_at) FROM workspaces") or clock.now())
