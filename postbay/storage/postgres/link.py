"""A node's standing connection. It carries wake-ups between nodes, and tells when PostgreSQL is away.

No transaction runs while it is down, so no cached route or key outlives a change that was not heard of.
"""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import batched
from weakref import WeakSet

import asyncpg

from postbay import clock
from postbay.errors import StartupError, StillUnavailable, StorageUnavailable
from postbay.storage.postgres.connection import connect, outages
from postbay.storage.transaction import Transaction
from postbay.storage.wakeups import Wakeups, wait_for_event

log = logging.getLogger(__name__)

_CHANNEL = "'postbay_' || md5(current_schema())"
_TOPICS_PER_NOTICE = 100  # a payload holds 8,000 bytes
_PING_SECONDS = 1
_ANSWER_SECONDS = 5
_RECONNECT_SECONDS = 0.5
_MAX_CLOCK_SKEW = 2 * clock.SECOND


class Link:
    def __init__(self, url: str, wakeups: Wakeups) -> None:
        self.name = "postbay"  # of its connections, as PostgreSQL shows them
        self._url = url
        self._wakeups = wakeups
        self._node = secrets.token_hex(8)
        self._outage: str | None = None
        self._connections: WeakSet[asyncpg.Connection] = WeakSet()

    def require_up(self) -> None:
        if self._outage:
            raise StillUnavailable(self._outage)

    async def connect(self, statement_seconds: float, **settings: str) -> asyncpg.Connection:
        """A connection that is cut when PostgreSQL is found to be away, so that nobody waits on it."""
        connection = await connect(self._url, statement_seconds, application_name=self.name, **settings)
        self._connections.add(connection)
        return connection

    async def notify(self, tx: Transaction) -> None:
        for topics in batched(list(tx.topics), _TOPICS_PER_NOTICE, strict=False):
            payload = " ".join([self._node, *topics])
            await tx.execute(f"SELECT pg_notify({_CHANNEL}, ?)", payload)

    @asynccontextmanager
    async def standing(self) -> AsyncIterator[None]:
        try:
            task = asyncio.create_task(self._keep_up(await self._listen()))
            try:
                yield
            finally:
                task.cancel()
                await asyncio.wait([task])
        finally:
            self._cut_all()

    async def _listen(self) -> asyncpg.Connection:
        connection = await self.connect(_ANSWER_SECONDS)
        with outages():
            channel = await _channel(connection)
            await connection.add_listener(channel, self._hear)
            await _compare_clocks(connection)
        return connection

    def _hear(self, _connection: object, _process: int, _channel: str, payload: str) -> None:
        node, *topics = payload.split(" ")
        if node != self._node:
            self._wakeups.wake(topics)

    async def _keep_up(self, connection: asyncpg.Connection) -> None:
        while True:
            self._outage = await _why_lost(connection)
            log.error("The database is away, so mail is put off until it is back. %s", self._outage)
            self._cut_all()
            self._wakeups.wake_all()
            connection = await self._listen_again()
            self._outage = None
            log.info("The database is back")
            self._wakeups.wake_all()

    async def _listen_again(self) -> asyncpg.Connection:
        while True:
            try:
                return await self._listen()
            except (StorageUnavailable, StartupError, asyncpg.PostgresError) as error:
                self._outage = str(error)
                self._cut_all()
            await asyncio.sleep(_RECONNECT_SECONDS)

    def _cut_all(self) -> None:
        for connection in list(self._connections):
            connection.terminate()


async def _channel(connection: asyncpg.Connection) -> str:
    encoding = connection.get_settings().server_encoding
    if encoding != "UTF8":
        raise StartupError(f"The database's encoding is {encoding}. Create it with ENCODING 'UTF8'.")
    channel: str | None = await connection.fetchval(f"SELECT {_CHANNEL}")
    if channel is None:
        raise StartupError("The search_path of storage.database names no schema that exists. Create it.")
    return channel


async def _compare_clocks(connection: asyncpg.Connection) -> None:
    asked_at = clock.now()
    theirs = clock.from_datetime(await connection.fetchval("SELECT clock_timestamp()"))
    skew = max(asked_at - theirs, theirs - clock.now())
    if skew > _MAX_CLOCK_SKEW:
        log.warning("This clock is %.0f s from the database's. Run NTP on both.", skew / clock.SECOND)


async def _why_lost(connection: asyncpg.Connection) -> str:
    closed = asyncio.Event()
    connection.add_termination_listener(lambda _: closed.set())
    try:
        with outages(), suppress(asyncpg.PostgresError):
            while True:
                await wait_for_event(closed, _PING_SECONDS)
                await connection.execute("SELECT 1")
    except StorageUnavailable as error:
        return str(error)
    return "PostgreSQL: it ended the connection"
