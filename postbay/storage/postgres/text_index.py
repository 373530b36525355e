"""Full-text search with a GIN index.

A tsvector holds 1 MB and 16,383 positions at most. So it only narrows the search to documents that have all
the words, and the words themselves, kept in order, decide. That finds the same mail as SQLite does.
"""

import asyncio
from collections.abc import Mapping, Sequence

from postbay.storage.database import Backend
from postbay.storage.search.index import Document, Sql
from postbay.storage.search.query import FIELD_WEIGHTS, Term
from postbay.storage.transaction import Transaction, marks

_LEXEME_CHARS = 100
_LEXEME_BYTES_IN_ALL = 900_000
_ANY_WORD = "\ue001"  # stands for the words of a document that has too many to list
_SPACED = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256)).lower()


class PostgresTextIndex:
    gives_keys_in_order = False

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    async def create(self) -> None:
        await self._backend.write(_create)

    async def position(self, tx: Transaction) -> int:
        position: int = await tx.value("SELECT position FROM words_progress")
        return position

    async def add(self, documents: Mapping[int, Document], start: int, end: int) -> None:
        rows = await _rows(documents)
        await self._backend.write(lambda tx: _add(tx, rows, start, end))

    async def hand_in(self, by_seq: Mapping[int, Document]) -> int:
        """Adds documents ahead of the position, which then moves up to the first gap and is returned."""
        rows = await _rows(by_seq)
        return await self._backend.write(lambda tx: _hand_in(tx, rows))

    async def remove(self, documents: Mapping[int, Document]) -> None:
        sql = f"DELETE FROM words WHERE key IN ({marks(documents)})"
        await self._backend.write(lambda tx: tx.execute(sql, *documents))

    async def clear(self) -> None:
        await self._backend.write(_clear)

    async def reclaim(self) -> None:
        await self._backend.reclaim()

    async def faults(self) -> list[str]:
        return await self._backend.faults()

    def held_keys(self) -> str:
        return "SELECT key FROM words"

    def lacking(self, key: str, matches: str) -> str:
        # NOT IN takes quadratic time once the matches outgrow work_mem.
        return f"NOT EXISTS (SELECT 1 FROM ({matches}) AS unwanted WHERE unwanted.key = {key})"

    def matches(self, terms: Sequence[Term], scopes: Sequence[str], *, scored: bool = False) -> Sql:
        wanted = [term for term in terms if not term.excluded]
        all_words = " & ".join(lexeme for term in wanted for lexeme in _lexemes(term))
        any_scope = " | ".join(f"'{word}'" for word in scopes)
        query = f"({all_words} | '{_ANY_WORD}') & ({any_scope})"
        tests, phrases = ["lexemes @@ CAST(CAST(? AS text) AS tsquery)"], []
        for term in terms:
            anywhere = " OR ".join(f"strpos({field}, ?) > 0" for field in _fields(term))
            if term.excluded:
                tests.append(f"NOT ({anywhere})")
            else:
                tests.append(f"(is_listed OR {anywhere})" if _lexeme_decides(term) else f"({anywhere})")
            phrases += [_phrase(term)] * len(_fields(term))
        score = _score(wanted) if scored else Sql("")
        select = f"SELECT key{score.text} FROM words WHERE {' AND '.join(tests)}"
        return Sql(select, [*score.parameters, query, *phrases])


def _lexeme_decides(term: Term) -> bool:
    return term.field is None and len(term.words) == 1 and len(term.words[0]) < _LEXEME_CHARS


def _fields(term: Term) -> list[str]:
    return [term.field] if term.field else list(FIELD_WEIGHTS)


def _phrase(term: Term) -> str:
    return f" {' '.join(term.words)}{'' if term.prefix else ' '}"


def _lexemes(term: Term) -> list[str]:
    """A term's words hold no quotes or backslashes, so they stay text."""
    lexemes = [f"'{word[:_LEXEME_CHARS]}'" for word in term.words]
    return [*lexemes[:-1], f"{lexemes[-1]}:*"] if term.prefix else lexemes


def _score(terms: Sequence[Term]) -> Sql:
    """Each term counts by how often it occurs and where, with diminishing returns."""
    scores, phrases = [], []
    for term in terms:
        # Each replacement makes the text one byte longer.
        counts = [
            f"{FIELD_WEIGHTS[field]} * (octet_length(replace({field}, ?, '#' || ?)) - octet_length({field}))"
            for field in _fields(term)
        ]
        scores.append(f"ln(CAST(1 + {' + '.join(counts)} AS float))")
        phrases += [_phrase(term)] * 2 * len(counts)
    return Sql(f", {' + '.join(scores)} AS score", phrases)


async def _rows(documents: Mapping[int, Document]) -> list[tuple[object, ...]]:
    return await asyncio.to_thread(lambda: [_row(number, one) for number, one in documents.items()])


def _row(number: int, document: Document) -> tuple[object, ...]:
    fields = [getattr(document, field).encode().translate(_SPACED).split() for field in FIELD_WEIGHTS]
    texts = [f" {b' '.join(words).decode()} " for words in fields]
    lexemes = " ".join({word.decode()[:_LEXEME_CHARS] for word in set().union(*fields)})
    if len(lexemes.encode()) + 4 * lexemes.count(" ") > _LEXEME_BYTES_IN_ALL:
        lexemes = _ANY_WORD
    return number, f"{document.scope} {lexemes}".strip(), *texts


async def _create(tx: Transaction) -> None:
    if await tx.value("SELECT to_regclass('words_progress')"):
        return
    fields = ", ".join(f"{field} TEXT NOT NULL" for field in FIELD_WEIGHTS)
    is_listed = (
        f"is_listed boolean GENERATED ALWAYS AS (NOT lexemes @@ CAST('{_ANY_WORD}' AS tsquery)) STORED"
    )
    await tx.define(
        f"CREATE TABLE words (key INTEGER PRIMARY KEY, {is_listed}, lexemes tsvector NOT NULL, {fields})"
    )
    await tx.define("CREATE INDEX words_by_lexeme ON words USING gin (lexemes)")
    await tx.define("CREATE TABLE words_progress (position INTEGER NOT NULL)")
    tx.insert("words_progress", position=0)


async def _add(tx: Transaction, rows: Sequence[tuple[object, ...]], start: int, end: int) -> None:
    if await tx.execute("UPDATE words_progress SET position = ? WHERE position = ?", end, start):
        await _insert(tx, rows, "key = number")


async def _hand_in(tx: Transaction, rows: Sequence[tuple[object, ...]]) -> int:
    # Nothing goes in behind the position: a purge counts on that.
    ahead = "seq > (SELECT position FROM words_progress)"
    await _insert(tx, rows, f"seq = number AND {ahead}")
    # OFFSET 0 keeps this a look-up for each row, where a join might read the whole index.
    held = "SELECT 1 FROM words WHERE words.key = messages.key OFFSET 0"
    gap = f"SELECT seq - 1 FROM messages WHERE {ahead} AND deleted_at IS NULL AND NOT EXISTS ({held})"
    end = f"coalesce(({gap} ORDER BY seq LIMIT 1), (SELECT counter FROM store))"
    position: int = await tx.value(f"UPDATE words_progress SET position = {end} RETURNING position")
    return position


async def _insert(tx: Transaction, rows: Sequence[tuple[object, ...]], which_message: str) -> None:
    if not rows:
        return
    fields = ", ".join(FIELD_WEIGHTS)
    arrays = ", ".join(["CAST(? AS bigint[])", *["CAST(? AS text[])"] * (1 + len(FIELD_WEIGHTS))])
    await tx.execute(
        f"INSERT INTO words (key, lexemes, {fields}) "
        f"SELECT key, array_to_tsvector(string_to_array(lexemes, ' ')), {fields} "
        f"FROM unnest({arrays}) AS added (number, lexemes, {fields}), "
        f"LATERAL (SELECT key FROM messages WHERE {which_message} LIMIT 1) AS message ON CONFLICT DO NOTHING",
        *zip(*rows, strict=True),
    )


async def _clear(tx: Transaction) -> None:
    await tx.execute("TRUNCATE words")
    await tx.execute("UPDATE words_progress SET position = 0")
