"""One connection to PostgreSQL, and the statements that are run on it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import count

import asyncpg

from postbay.errors import StorageUnavailable
from postbay.storage.transaction import Row, Transaction

_CONNECT_SECONDS = 5
_SESSION = {
    "jit": "off",
    # Every statement has its index. A plan cached while a table was empty would scan it for ever after,
    # and under a LIMIT the planner hopes to come upon a rare word early.
    "enable_seqscan": "off",
    "work_mem": "16MB",
    # A node that freezes or is cut off in a transaction must not keep the others from writing.
    "idle_in_transaction_session_timeout": "10s",
    # Nor may the connections of a host that has died stay for hours.
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
}
_TYPES = {"INTEGER": "BIGINT", "BLOB": "BYTEA", "TEXT": 'TEXT COLLATE "C"', "WITHOUT ROWID": ""}
_TYPE = re.compile(rf"\b(?:{'|'.join(_TYPES)})\b")
# Connection, read-only, access, missing database, rollback, resources, locks, shutdown and system errors.
_UNAVAILABLE_CLASSES = ("08", "25", "28", "3D", "40", "53", "55", "57", "58")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@contextmanager
def outages() -> Iterator[None]:
    try:
        yield
    except asyncpg.PostgresError as error:
        if not str(error.sqlstate).startswith(_UNAVAILABLE_CLASSES):  # a fault of this statement alone
            raise
        raise StorageUnavailable(f"PostgreSQL: {error}") from error
    except (OSError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
        raise StorageUnavailable(f"PostgreSQL: {str(error) or 'no answer in time'}") from error


async def connect(url: str, statement_seconds: float, **settings: str) -> asyncpg.Connection:
    with outages():
        try:
            connection = await asyncpg.connect(
                url,
                timeout=_CONNECT_SECONDS,
                command_timeout=statement_seconds,
                server_settings=_SESSION | settings,
                statement_cache_size=400,
            )
        except ValueError as error:
            if isinstance(error, OSError):  # a certificate that fails is both
                raise
            # Its text may quote a piece of the password.
            raise StorageUnavailable("PostgreSQL: the URL has a wrong host, port or option") from None
        except asyncpg.PostgresError as error:
            raise StorageUnavailable(f"PostgreSQL: {error}") from error
        try:
            await connection.set_type_codec("numeric", schema="pg_catalog", encoder=str, decoder=int)  # sums
        except BaseException:
            connection.terminate()
            raise
    return connection


def storable(values: Sequence[object]) -> list[object]:
    """PostgreSQL's text holds no NUL and no lone surrogate."""
    return [
        _UNSTORABLE.sub("\ufffd", value)
        if isinstance(value, str) and ("\0" in value or not value.isascii())
        else value
        for value in values
    ]


@lru_cache(maxsize=2000)
def _numbered(sql: str) -> str:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)


class PostgresTransaction(Transaction):
    skip_locked = " FOR UPDATE SKIP LOCKED"

    def __init__(self, connection: asyncpg.Connection) -> None:
        super().__init__()
        self._connection = connection

    async def _fetch(self, sql: str, parameters: Sequence[object]) -> Sequence[Row]:
        with outages():
            rows: list[Row] = await self._connection.fetch(_numbered(sql), *storable(parameters))
        return rows

    async def _execute(self, sql: str, parameters: Sequence[object]) -> int:
        with outages():
            status = await self._connection.execute(_numbered(sql), *storable(parameters))
        changed = status.rpartition(" ")[2]
        return int(changed) if changed.isdigit() else 0

    async def define(self, statement: str) -> None:
        await self._execute(_TYPE.sub(lambda kind: _TYPES[kind[0]], statement), ())

    def unindexed(self, column: str) -> str:
        return column  # its planner has statistics

    def indexed_by(self, index: str) -> str:
        return ""

    def then_message(self, key: str) -> str:
        return f"CROSS JOIN LATERAL (SELECT * FROM messages WHERE key = {key} OFFSET 0) AS m"
