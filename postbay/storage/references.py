"""What must hold between the tables. Each check is one statement, so it sees one state of a live store."""

from collections.abc import Sequence

from postbay.storage.search.index import TextIndex
from postbay.storage.transaction import Transaction, last_number, marks

_SHOWN = 100


def _dangling(table: str, shown: str, column: str, target: str, target_column: str) -> str:
    exists = f"SELECT 1 FROM {target} AS other WHERE other.{target_column} = {table}.{column}"
    return f"SELECT {shown} FROM {table} WHERE {column} IS NOT NULL AND NOT EXISTS ({exists})"


# What is wrong, and the query for the rows of which it is true.
CHECKS = {
    "email {} has no stored bytes": _dangling("messages", "id", "sha256", "blobs", "sha256"),
    "email {} has no inbox": _dangling("messages", "id", "inbox_id", "inboxes", "id")
    + " AND workspace_id IN (SELECT id FROM workspaces)",
    "email {} has lost its thread": _dangling("messages", "id", "thread_id", "threads", "id"),
    "email {} has lost its parent": _dangling("messages", "id", "parent_id", "messages", "id")
    + " AND deleted_at IS NULL",
    "email {} is numbered too high": "SELECT id FROM messages WHERE seq > (SELECT counter FROM store)",
    "the stored message {} belongs to no email": _dangling("blobs", "sha256", "sha256", "messages", "sha256"),
    "recipient {} is of no email": _dangling("recipients", "address", "message_key", "messages", "key"),
    "job {} is for no email": _dangling("jobs", "id", "message_key", "messages", "key"),
    "thread {} was merged into one that is gone": _dangling("threads", "id", "merged_into", "threads", "id"),
    "Message-ID {} leads to no thread": _dangling("thread_links", "message_id", "thread_id", "threads", "id"),
    "Message-ID {} leads to no email": _dangling("thread_links", "message_id", "owner_id", "messages", "id"),
    "thread {} miscounts its emails": """SELECT id FROM threads WHERE message_count <>
        (SELECT count(*) FROM messages WHERE thread_id = threads.id AND deleted_at IS NULL)""",
    "workspace {} miscounts its storage": """SELECT name FROM workspaces WHERE used_bytes <>
        (SELECT coalesce(sum(size_bytes), 0) FROM messages
        WHERE workspace_id = workspaces.id AND deleted_at IS NULL)""",
}


async def failures(tx: Transaction, fault: str, query: str, *parameters: object) -> list[str]:
    return [fault.format(row[0]) for row in await tx.rows(f"{query} LIMIT {_SHOWN}", *parameters)]


async def index_failures(tx: Transaction, index: TextIndex) -> list[str]:
    position = await index.position(tx)  # first, so that the index is seen no later than the mail
    if position > await last_number(tx):
        return ["the search index is ahead of the database"]
    held = f"({index.held_keys()}) AS held"
    missing = f"""SELECT id FROM messages WHERE deleted_at IS NULL AND {tx.unindexed("seq")} <= ?
        AND NOT EXISTS (SELECT 1 FROM {held} WHERE held.key = messages.key)"""
    stray = f"SELECT key FROM {held} WHERE NOT EXISTS (SELECT 1 FROM messages WHERE messages.key = held.key)"
    return [
        *await failures(tx, "email {} is not in the search index", missing, position),
        *await failures(tx, "the search index holds {}, which is no email", stray),
    ]


async def users_of(tx: Transaction, hashes: Sequence[str]) -> list[tuple[str, str, int]]:
    """The hash, id and size of each email that has one of these blobs."""
    rows = await tx.rows(
        f"SELECT sha256, id, size_bytes FROM messages WHERE sha256 IN ({marks(hashes)})", *hashes
    )
    return [(row[0], row[1], row[2]) for row in rows]
