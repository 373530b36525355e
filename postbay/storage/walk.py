"""Goes through many messages, a page at a time, with no transaction open between pages."""

from collections.abc import AsyncIterator, Sequence

from postbay.storage import messages
from postbay.storage.database import Database
from postbay.storage.messages import Message
from postbay.storage.search.index import Sql
from postbay.storage.transaction import Transaction, marks

_PAGE_MESSAGES = 200
_PAGE_BYTES = 8_000_000
_BEFORE_ALL = -(2**62)


def live(inbox_id: str | None = None, *, approved_only: bool = False) -> Sql:
    condition = "deleted_at IS NULL" + (" AND approved_at IS NOT NULL" if approved_only else "")
    return Sql(f"{condition} AND inbox_id = ?", [inbox_id]) if inbox_id else Sql(condition)


async def count(tx: Transaction, which: Sql) -> int:
    return int(await tx.value(f"SELECT count(*) FROM messages WHERE {which.text}", *which.parameters))


def first_page(found: Sequence[Message]) -> list[Message]:
    """As many as can be held in parsed form at once."""
    page, size_bytes = [], 0
    for message in found[:_PAGE_MESSAGES]:
        page.append(message)
        size_bytes += message.size_bytes
        if size_bytes >= _PAGE_BYTES:
            break
    return page


async def pages(db: Database, which: Sql) -> AsyncIterator[list[Message]]:
    """Oldest first."""
    condition, after = f"{which.text} AND key > ? ORDER BY key LIMIT ?", _BEFORE_ALL
    while found := await db.read(messages.select, condition, *which.parameters, after, _PAGE_MESSAGES):
        after = found[-1].key
        while page := first_page(found):
            yield page
            found = found[len(page) :]


async def hashes_in(tx: Transaction, inbox_id: str, hashes: Sequence[str]) -> set[str]:
    """Of these, the ones that the inbox holds."""
    sql = f"SELECT sha256 FROM messages WHERE sha256 IN ({marks(hashes)}) AND deleted_at IS NULL"
    return {row[0] for row in await tx.rows(f"{sql} AND {tx.unindexed('inbox_id')} = ?", *hashes, inbox_id)}
