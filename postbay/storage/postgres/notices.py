"""Carries wake-ups between nodes, by LISTEN and NOTIFY."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import asyncpg

from postbay.errors import StorageUnavailable
from postbay.storage.transaction import Transaction
from postbay.storage.wakeups import Wakeups, wait_for_event

log = logging.getLogger(__name__)

_CHANNEL = "'postbay_' || md5(current_schema())"
_TOPICS_PER_NOTICE = 100  # a payload holds 8,000 bytes
_PING_SECONDS = 2
_RECONNECT_SECONDS = 0.5

Connect = Callable[[], Awaitable[asyncpg.Connection]]


class Notices:
    def __init__(self, wakeups: Wakeups) -> None:
        self._wakeups = wakeups
        self._node = secrets.token_hex(8)

    async def send(self, tx: Transaction) -> None:
        topics = list(tx.topics)
        for start in range(0, len(topics), _TOPICS_PER_NOTICE):
            payload = " ".join([self._node, *topics[start : start + _TOPICS_PER_NOTICE]])
            await tx.execute(f"SELECT pg_notify({_CHANNEL}, ?)", payload)

    @asynccontextmanager
    async def listening(self, connect: Connect) -> AsyncIterator[None]:
        task = asyncio.create_task(self._keep_listening(connect))
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def _keep_listening(self, connect: Connect) -> None:
        while True:
            try:
                await self._listen(await connect())
            except StorageUnavailable:
                pass
            except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
                log.warning("Lost the connection on which other nodes wake this one: %r", error)
            self._wakeups.wake_all()  # no cached route or key may outlive a change that was not heard of
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def _listen(self, connection: asyncpg.Connection) -> None:
        try:
            lost = asyncio.Event()
            connection.add_termination_listener(lambda _: lost.set())
            await connection.add_listener(await connection.fetchval(f"SELECT {_CHANNEL}"), self._hear)
            self._wakeups.wake_all()
            while True:
                await wait_for_event(lost, _PING_SECONDS)
                await connection.execute("SELECT 1", timeout=_PING_SECONDS)
        finally:
            connection.terminate()

    def _hear(self, _connection: object, _process: int, _channel: str, payload: str) -> None:
        node, *topics = payload.split(" ")
        if node != self._node:
            self._wakeups.wake(topics)
