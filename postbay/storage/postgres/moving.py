"""Copies the rows of a SQLite store to PostgreSQL, and keeps a half-filled one from being served."""

from dataclasses import dataclass

from postbay.errors import StartupError
from postbay.storage import migrations
from postbay.storage.postgres.connection import storable
from postbay.storage.transaction import Transaction, marks

_UNFINISHED = "unfinished_migration"  # a table that is there until the copy has been checked
_ROWS_AT_ONCE, _BLOBS_AT_ONCE = 1000, 100

Values = tuple[object, ...]


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    columns: tuple[str, ...]  # those of the primary key first
    key_length: int

    @property
    def key(self) -> str:
        return ", ".join(self.columns[: self.key_length])

    def key_of(self, row: Values) -> Values:
        return row[: self.key_length]


@dataclass(frozen=True, slots=True)
class Page:
    """All of a table's rows with a key past `after`, up to the last of them. With no rows: to the end."""

    table: Table
    after: Values
    rows: list[Values]

    def extent(self) -> tuple[str, Values]:
        last = self.table.key_of(self.rows[-1]) if self.rows else ()
        bounds = (">", self.after), ("<=", last)
        tests = [f"({self.table.key}) {test} ({marks(key)})" for test, key in bounds if key]
        return " AND ".join(tests) or "1 = 1", (*self.after, *last)


async def _tables_in_target(tx: Transaction) -> set[str]:
    rows = await tx.rows("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
    return {row[0] for row in rows}


async def prepare_to_serve(tx: Transaction) -> None:
    if _UNFINISHED in await _tables_in_target(tx):
        raise StartupError(
            "The migration to this database has not finished. "
            "Wait for `postbay migrate`, or run it again on the machine with the SQLite store."
        )
    await migrations.migrate(tx)


async def prepare_to_fill(tx: Transaction, secret: str) -> None:
    found = await _tables_in_target(tx)
    if not found:
        await migrations.migrate(tx)
        await tx.define(f"CREATE TABLE {_UNFINISHED} ()")
        await tx.execute("UPDATE store SET secret = ?", secret)
    elif not {"store", "messages"} <= found or await tx.value("SELECT secret FROM store") != secret:
        raise StartupError(
            "The database that storage.database names is not empty, and holds no copy of this store. "
            "Nothing was changed. Name an empty one, and start no node on it before the migration."
        )
    elif _UNFINISHED not in found:
        raise StartupError("This store has been migrated to that database already. Nothing was changed.")
    else:
        await migrations.migrate(tx)


async def set_counter(tx: Transaction, counter: int) -> None:
    tx.counter = counter


async def finish(tx: Transaction) -> None:
    await tx.define(f"DROP TABLE {_UNFINISHED}")


async def analyze(tx: Transaction, table: Table) -> None:
    await tx.execute(f"ANALYZE {table.name}")


async def tables_in_source(tx: Transaction) -> list[Table]:
    tables = []
    own = "type = 'table' AND name <> 'store' AND name NOT LIKE 'sqlite%'"
    for row in await tx.rows(f"SELECT name FROM main.sqlite_master WHERE {own} ORDER BY name"):
        columns = await tx.rows("SELECT name, pk FROM pragma_table_info(?) ORDER BY pk = 0, pk", row[0])
        key_length = sum(column[1] > 0 for column in columns)
        assert key_length, f"{row[0]} has no primary key"
        tables.append(Table(row[0], tuple(column[0] for column in columns), key_length))
    return tables


async def count(tx: Transaction, table: Table) -> int:
    return int(await tx.value(f"SELECT count(*) FROM {table.name}"))


async def _rows_within(tx: Transaction, page: Page, limit: int) -> list[Values]:
    table, (where, bounds) = page.table, page.extent()
    sql = f"SELECT {', '.join(table.columns)} FROM {table.name} WHERE {where} ORDER BY {table.key} LIMIT ?"
    return [tuple(row[name] for name in table.columns) for row in await tx.rows(sql, *bounds, limit)]


async def page_after(tx: Transaction, table: Table, after: Values) -> Page:
    limit = _BLOBS_AT_ONCE if table.name == "blobs" else _ROWS_AT_ONCE
    return Page(table, after, await _rows_within(tx, Page(table, after, []), limit))


async def holds(tx: Transaction, page: Page) -> bool:
    """Whether just these rows are there."""
    wanted = [tuple(storable(row)) for row in page.rows]
    return await _rows_within(tx, page, len(wanted) + 1) == wanted


async def put(tx: Transaction, page: Page) -> None:
    where, bounds = page.extent()
    await tx.execute(f"DELETE FROM {page.table.name} WHERE {where}", *bounds)
    for row in page.rows:
        tx.insert(page.table.name, **dict(zip(page.table.columns, row, strict=True)))
