"""How far the index is behind."""

from postbay.storage.search.index import TextIndex
from postbay.storage.transaction import Transaction


async def unindexed_count(tx: Transaction, index: TextIndex) -> int:
    count: int = await tx.value("SELECT count(*) FROM messages WHERE seq > ?", await index.position(tx))
    return count
