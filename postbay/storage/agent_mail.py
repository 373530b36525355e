"""Reads what a batch of jobs will show, in a few statements."""

from collections.abc import Sequence
from dataclasses import dataclass

from postbay.storage import conversations, messages
from postbay.storage.blobs import Blob
from postbay.storage.conversations import Conversation
from postbay.storage.messages import Message
from postbay.storage.reader import quick_blobs
from postbay.storage.search.index import Sql
from postbay.storage.transaction import Transaction, marks


@dataclass(slots=True)
class JobMail:
    message: Message
    conversation: Conversation
    latest: list[Message]  # of the conversation, oldest first
    replies: list[Message]
    small_blob: Blob | None


async def load(tx: Transaction, keys: Sequence[int], latest: int) -> dict[int, JobMail]:
    """By key, without those that are deleted."""
    threads = f"SELECT thread_id FROM messages WHERE key IN ({marks(keys)})"
    found = await conversations.select(tx, Sql(f"t.id IN ({threads})", keys))
    by_thread = {one.thread.id: one for one in found}
    known = {one.latest.key: one.latest for one in found}
    if earlier := [key for key in keys if key not in known]:
        known |= {message.key: message for message in await messages.by_keys(tx, earlier)}
    wanted = [known[key] for key in keys if key in known]
    stored = await quick_blobs(tx, wanted)
    loaded = {}
    for message in wanted:
        conversation, blob = by_thread[message.thread_id or ""], stored.get(message.sha256)
        mail = JobMail(message, conversation, [message], [], blob)
        if conversation.thread.message_count > 1:
            mail.latest = await conversations.latest_messages(tx, conversation.thread.id, latest)
            mail.replies = await messages.replies_to(tx, message)
        loaded[message.key] = mail
    return loaded
