"""Full-text search with FTS5, in a file of its own so that indexing never holds up a commit of mail."""

import sqlite3
from collections.abc import Mapping, Sequence

from postbay.storage.database import Backend
from postbay.storage.search.index import Document, Sql
from postbay.storage.search.query import FIELD_WEIGHTS, Term
from postbay.storage.transaction import Transaction, marks

_COLUMNS = ", ".join(Document._fields)
_RELEVANCE = f"bm25(words, {', '.join(str(FIELD_WEIGHTS.get(name, 0)) for name in Document._fields)})"
_MERGED_PAGES_PER_STEP = 100
_MAX_LEVELS = 1900


class SqliteTextIndex:
    gives_keys_in_order = True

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

    async def reclaim(self) -> None:
        # A removal only adds a note, words and all. Both go when every segment is merged into one.
        if removals := await self._backend.write(_begin_merging):
            while await self._backend.write(_merge_some):
                pass
            await self._backend.write(lambda tx: _note_merged(tx, removals))
        await self._backend.reclaim()

    async def faults(self) -> list[str]:
        if faults := await self._backend.faults():
            return faults
        try:
            await self._backend.write(
                lambda tx: tx.execute("INSERT INTO words (words) VALUES ('integrity-check')")
            )
        except sqlite3.DatabaseError as error:
            return [f"search.db: {error}"]
        return []

    def held_keys(self) -> str:
        return "SELECT key FROM indexed"

    def lacking(self, key: str, matches: str) -> str:
        return f"{key} NOT IN ({matches})"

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
    await tx.execute("INSERT INTO words (words, rank) VALUES ('usermerge', 2)")  # so a merge runs to its end
    await tx.define("CREATE TABLE progress (position INTEGER NOT NULL, unmerged_removals INTEGER NOT NULL)")
    tx.insert("progress", position=0, unmerged_removals=0)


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
    if keys := sorted(checksums):
        rows = ",".join([f"('delete',?,{marks(Document._fields)})"] * len(keys))
        values = [value for key in keys for value in (key, *documents[key])]
        await tx.execute(f"INSERT INTO words (words, rowid, {_COLUMNS}) VALUES {rows}", *values)
        await tx.execute(f"DELETE FROM indexed WHERE key IN ({marks(keys)})", *keys)
        await tx.execute("UPDATE progress SET unmerged_removals = unmerged_removals + ?", len(keys))


async def _begin_merging(tx: Transaction) -> int:
    """Returns how many removals the merge will settle."""
    removals: int = await tx.value("SELECT unmerged_removals FROM progress")
    if not removals:
        return 0
    if await _levels(tx) > _MAX_LEVELS:
        await _clear(tx)
    else:
        await tx.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", -_MERGED_PAGES_PER_STEP)
    return removals


async def _levels(tx: Transaction) -> int:
    """SQLite 3.40 adds a level at each full merge, and takes an index with over 2,000 for a corrupt one."""
    high, low = await tx.value("SELECT substr(block, 5, 2) FROM words_data WHERE id = 10")  # a varint
    return int((high & 0x7F) << 7 | low if high & 0x80 else high)


async def _merge_some(tx: Transaction) -> bool:
    """False when nothing was left to merge: the command itself counts as one change."""
    before = await tx.value("SELECT total_changes()")
    await tx.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", _MERGED_PAGES_PER_STEP)
    return bool(await tx.value("SELECT total_changes()") - before > 1)


async def _note_merged(tx: Transaction, removals: int) -> None:
    await tx.execute("UPDATE progress SET unmerged_removals = max(0, unmerged_removals - ?)", removals)


async def _clear(tx: Transaction) -> None:
    await tx.execute("INSERT INTO words (words) VALUES ('delete-all')")
    await tx.execute("DELETE FROM indexed")
    await tx.execute("UPDATE progress SET position = 0")
