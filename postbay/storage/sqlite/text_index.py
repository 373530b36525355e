"""Full-text search with FTS5, in a file of its own so that indexing never holds up a commit of mail."""

from collections.abc import Mapping, Sequence

from postbay.storage.database import Backend
from postbay.storage.search.index import Document, Sql
from postbay.storage.search.query import Term
from postbay.storage.transaction import Transaction, marks

_COLUMNS = ", ".join(Document._fields)
_RELEVANCE = "bm25(words, 0, 3, 2, 5, 1, 2)"  # a weight for each of Document's fields


class SqliteTextIndex:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    async def create(self) -> None:
        await self._backend.write(_create)

    async def position(self, tx: Transaction) -> int:
        position: int = await tx.value("SELECT position FROM progress")
        return position

    async def add(self, documents: Mapping[int, Document], start: int, end: int) -> None:
        await self._backend.write(lambda tx: _add(tx, documents, start, end))

    async def remove(self, documents: Mapping[int, Document]) -> None:
        await self._backend.write(lambda tx: _remove(tx, documents))

    async def clear(self) -> None:
        await self._backend.write(_clear)

    def matches(self, terms: Sequence[Term], scopes: Sequence[str], *, scored: bool = False) -> Sql:
        wanted = " AND ".join(_phrase(term) for term in terms if not term.excluded)
        unwanted = "".join(f" NOT {_phrase(term)}" for term in terms if term.excluded)
        scope = " OR ".join(f'"{word}"' for word in scopes)
        expression = f"({wanted} AND ({scope})){unwanted}" if scope else f"({wanted}){unwanted}"
        score = f", -{_RELEVANCE} AS score" if scored else ""
        return Sql(f"SELECT rowid AS key{score} FROM words WHERE words MATCH ?", [expression])


def _phrase(term: Term) -> str:
    """A term's words hold no quotes or other syntax, so they stay text."""
    column = f"{term.field} : " if term.field else ""
    return f'{column}"{" ".join(term.words)}"{" *" if term.prefix else ""}'


async def _create(tx: Transaction) -> None:
    if await tx.value("SELECT 1 FROM sqlite_master WHERE name = 'words'"):
        return
    await tx.define(f"CREATE VIRTUAL TABLE words USING fts5({_COLUMNS}, content='', tokenize='ascii')")
    # Fewer, larger segments are written and merged: most of the cost of indexing is there.
    await tx.execute("INSERT INTO words (words, rank) VALUES ('hashsize', 16000000), ('automerge', 12)")
    await tx.define("CREATE TABLE indexed (key INTEGER PRIMARY KEY, checksum INTEGER NOT NULL)")
    await tx.define("CREATE TABLE progress (position INTEGER NOT NULL)")
    tx.insert("progress", position=0)


async def _checksums(tx: Transaction, keys: Mapping[int, Document]) -> dict[int, int]:
    rows = await tx.rows(f"SELECT key, checksum FROM indexed WHERE key IN ({marks(keys)})", *keys)
    return {row[0]: row[1] for row in rows}


async def _add(tx: Transaction, documents: Mapping[int, Document], start: int, end: int) -> None:
    if not await tx.execute("UPDATE progress SET position = ? WHERE position = ?", end, start):
        return
    # One statement, in key order: FTS5 writes out a segment at each new statement or lower key.
    keys = sorted(documents.keys() - await _checksums(tx, documents))
    if not keys:
        return
    rows = ",".join([f"(?,{marks(Document._fields)})"] * len(keys))
    values = [value for key in keys for value in (key, *documents[key])]
    await tx.execute(f"INSERT INTO words (rowid, {_COLUMNS}) VALUES {rows}", *values)
    for key in keys:
        tx.insert("indexed", key=key, checksum=documents[key].checksum())


async def _remove(tx: Transaction, documents: Mapping[int, Document]) -> None:
    checksums = await _checksums(tx, documents)
    # FTS5 keeps no text here, and forgets a row only when given exactly what was indexed.
    if any(documents[key].checksum() != checksum for key, checksum in checksums.items()):
        await _clear(tx)
        return
    for key in sorted(checksums):
        values = f"'delete', ?, {marks(Document._fields)}"
        await tx.execute(
            f"INSERT INTO words (words, rowid, {_COLUMNS}) VALUES ({values})", key, *documents[key]
        )
        await tx.execute("DELETE FROM indexed WHERE key = ?", key)


async def _clear(tx: Transaction) -> None:
    await tx.execute("INSERT INTO words (words) VALUES ('delete-all')")
    await tx.execute("DELETE FROM indexed")
    await tx.execute("UPDATE progress SET position = 0")
