"""Takes messages out of every read path. Their bytes stay until they are purged."""

from collections import defaultdict
from collections.abc import Sequence

from postbay import clock
from postbay.storage import directory, events, jobs, messages, threads
from postbay.storage.messages import Message
from postbay.storage.transaction import Transaction, marks


async def delete(tx: Transaction, doomed: Sequence[Message]) -> None:
    by_thread: dict[str, list[Message]] = defaultdict(list)
    for message in doomed:
        message.deleted_at = clock.now()
        await messages.update(tx, message, "deleted_at")
        await jobs.cancel_for_message(tx, message.key)
        await events.forget_email(tx, message.id)
        events.record_for(tx, message, "email.deleted")
        await directory.add_usage(tx, message.workspace_id, -message.size_bytes)
        if message.thread_id:
            by_thread[message.thread_id].append(message)
    for thread_id, in_thread in by_thread.items():
        await unlink(tx, in_thread)
        await threads.leave_out(tx, thread_id, in_thread)


async def unlink(tx: Transaction, in_thread: Sequence[Message]) -> None:
    """Their Message-IDs still hold the thread together, but name no parent."""
    sql = f"UPDATE messages SET parent_id = NULL WHERE thread_id = ? AND parent_id IN ({marks(in_thread)})"
    await tx.execute(sql, in_thread[0].thread_id, *[message.id for message in in_thread])
    sql = "UPDATE thread_links SET owner_id = NULL WHERE message_id = ? AND inbox_id = ? AND owner_id = ?"
    for message in in_thread:
        await tx.execute(sql, message.message_id, message.inbox_id, message.id)
