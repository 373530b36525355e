"""What SQL is run through. Statements are written once, with `?` for parameters, for every database."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import batched, chain
from typing import Any, Protocol

from pydantic_core import to_json

_ROWS_PER_INSERT = 64


class Row(Protocol):
    def __getitem__(self, column: int | str, /) -> Any: ...
    def __iter__(self) -> Iterator[Any]: ...
    def keys(self) -> Iterable[str]: ...


def marks(values: Collection[object]) -> str:
    """The placeholders for `IN (…)`. With no values, nothing matches."""
    return ",".join("?" * len(values)) or "NULL"


def json_text(value: object) -> str:
    return to_json(value).decode()


class Transaction(ABC):
    """Code that is given one awaits nothing but it: SQLite runs that code whole in its own thread."""

    skip_locked = ""  # ends a SELECT that claims rows, on a database that locks them one by one

    def __init__(self) -> None:
        self.topics: set[str] = set()
        self.counter = 0
        self._inserts: dict[tuple[str, tuple[str, ...]], list[Iterable[object]]] = {}

    @abstractmethod
    async def _fetch(self, sql: str, parameters: Sequence[object]) -> Sequence[Row]: ...

    @abstractmethod
    async def _execute(self, sql: str, parameters: Sequence[object]) -> int: ...

    @abstractmethod
    async def define(self, statement: str) -> None:
        """Run a statement of the schema."""

    @abstractmethod
    def unindexed(self, column: str) -> str:
        """The column, written so that the query is not led by its index."""

    @abstractmethod
    def indexed_by(self, index: str) -> str:
        """Follows a table's name, so that a planner without statistics takes this index."""

    @abstractmethod
    def then_message(self, key: str) -> str:
        """Joins the message `m` to each row before it, in that order, whatever the planner expects."""

    async def rows(self, sql: str, *parameters: object) -> Sequence[Row]:
        await self.flush(sql)
        return await self._fetch(sql, parameters)

    async def row(self, sql: str, *parameters: object) -> Row | None:
        rows = await self.rows(sql, *parameters)
        return rows[0] if rows else None

    async def value(self, sql: str, *parameters: object) -> Any:
        row = await self.row(sql, *parameters)
        return row[0] if row else None

    async def execute(self, sql: str, *parameters: object) -> int:
        """Returns how many rows changed."""
        await self.flush(sql)
        return await self._execute(sql, parameters)

    def insert(self, table: str, /, **columns: object) -> None:
        """Rows wait until a statement names their table, so that a batch of mail takes few statements."""
        self._inserts.setdefault((table, tuple(columns)), []).append(columns.values())

    async def flush(self, before_sql: str | None = None) -> None:
        for table, columns in list(self._inserts):
            if before_sql is not None and table not in before_sql:
                continue
            rows = self._inserts.pop((table, columns))
            for some in batched(rows, _ROWS_PER_INSERT, strict=False):
                values = ",".join([f"({marks(columns)})"] * len(some))
                sql = f"INSERT INTO {table} ({','.join(columns)}) VALUES {values}"
                await self._execute(sql, list(chain.from_iterable(some)))

    def forget_inserts(self) -> None:
        self._inserts.clear()

    def next_number(self) -> int:
        """Numbers rise in commit order, so a cursor made of one skips nothing."""
        self.counter += 1
        return self.counter

    def notify(self, *topics: str) -> None:
        """Wake those who watch these topics, once this has committed."""
        self.topics.update(topics)


async def last_number(tx: Transaction) -> int:
    number: int = await tx.value("SELECT counter FROM store")
    return number
