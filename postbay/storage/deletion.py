"""Takes messages out of every read path. Their bytes stay until they are purged."""

from collections.abc import Sequence

from postbay import clock
from postbay.storage import directory, events, jobs, messages, threads
from postbay.storage.messages import Message
from postbay.storage.transaction import Transaction


async def delete(tx: Transaction, doomed: Sequence[Message]) -> None:
    for message in doomed:
        message.deleted_at = clock.now()
        await messages.update(tx, message, "deleted_at")
        await jobs.cancel_for_message(tx, message.key)
        await events.forget_email(tx, message.id)
        events.record_for(tx, message, "email.deleted")
        await directory.add_usage(tx, message.workspace_id, -message.size_bytes)
        if message.thread_id:
            await unlink(tx, message)
    for thread_id in {message.thread_id for message in doomed if message.thread_id}:
        await threads.recount(tx, thread_id)


async def unlink(tx: Transaction, message: Message) -> None:
    """Its Message-ID still holds the thread together, but names no parent."""
    sql = "UPDATE messages SET parent_id = NULL WHERE thread_id = ? AND parent_id = ?"
    await tx.execute(sql, message.thread_id, message.id)
    sql = "UPDATE thread_links SET owner_id = NULL WHERE message_id = ? AND inbox_id = ? AND owner_id = ?"
    await tx.execute(sql, message.message_id, message.inbox_id, message.id)
