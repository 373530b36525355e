"""The HTTP server. It accepts connections itself, so that each is counted before its TLS handshake."""

import asyncio
import logging
import math
import resource
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from email.utils import formatdate
from functools import cached_property
from time import monotonic

from starlette.types import ASGIApp
from uvicorn import Config
from uvicorn.server import ServerState

from postbay.api.connection import Connection
from postbay.config.settings import Settings
from postbay.tls import open_certificate

log = logging.getLogger(__name__)

_SHUTDOWN_SECONDS = 5
_SHARE_OF_OPEN_FILES = 16  # the rest is for SMTP, DNS and the store


class _Listener:
    def __init__(self, app: ASGIApp, listening: socket.socket, settings: Settings) -> None:
        self._listening = listening
        self._settings = settings.http
        self._certificate = None
        if settings.http.scheme == "https":
            self._certificate = open_certificate(settings.tls, settings.data_dir, settings.hostname)
        self._config = Config(
            app,
            http="httptools",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # a link's path is a secret
            proxy_headers=bool(settings.http.trusted_proxies),
            forwarded_allow_ips=list(map(str, settings.http.trusted_proxies)),
            timeout_keep_alive=math.ceil(settings.http.idle_timeout),
        )
        self._config.load()
        self._state = ServerState()
        self._open: dict[Connection, asyncio.Task[None]] = {}
        self._loop = asyncio.get_running_loop()

    def start(self) -> None:
        self._listening.setblocking(False)
        self._tick()

    async def stop(self) -> None:
        self._next_tick.cancel()
        self._loop.remove_reader(self._listening)
        self._listening.close()
        for connection in self._open:
            connection.finish()
        await self._wait_for_work()
        for connection in self._open:
            connection.drop()
        for request in self._state.tasks:
            request.cancel()
        await self._wait_for_work()

    async def _wait_for_work(self) -> None:
        if work := [*self._open.values(), *self._state.tasks]:
            await asyncio.wait(work, timeout=_SHUTDOWN_SECONDS)

    @cached_property
    def _capacity(self) -> int:
        """Sized at the first connection, by when the server has raised its limit on open files."""
        open_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = self._settings.max_connections
        if open_files == resource.RLIM_INFINITY:
            return wanted
        return min(wanted, open_files // _SHARE_OF_OPEN_FILES)

    def _accept(self) -> None:
        try:
            accepted, _ = self._listening.accept()
        except BlockingIOError, ConnectionAbortedError:
            return
        except OSError as error:
            log.error("Not accepting HTTP connections for a second: %s", error)
            self._loop.remove_reader(self._listening)
            return
        if len(self._open) >= self._capacity and not self._make_room():
            accepted.close()
            return
        connection = Connection(accepted, self._config, self._state, {"http_connections": self._open})
        tls = self._certificate.context() if self._certificate else None
        task = self._open[connection] = asyncio.create_task(connection.serve(tls))
        task.add_done_callback(lambda _: self._open.pop(connection))

    def _make_room(self) -> bool:
        idle = [
            one
            for one in self._open
            if one.active_at < math.inf and (not one.is_answering or one.has_unread_answer)
        ]
        if not idle:
            log.warning("Refused an HTTP connection: all %d (http.max_connections) are busy", self._capacity)
            return False
        # One in a hundred at a time, so that a flood does not pay for a search per connection.
        for connection in sorted(idle, key=lambda one: one.active_at)[: 1 + self._capacity // 100]:
            connection.active_at = math.inf  # on its way out
            connection.drop()
        return True

    def _tick(self) -> None:
        timeout = self._settings.idle_timeout
        self._next_tick: asyncio.TimerHandle = self._loop.call_later(min(1, timeout / 4), self._tick)
        self._loop.add_reader(self._listening, self._accept)
        self._state.default_headers = [(b"date", formatdate(usegmt=True).encode())]
        latest = monotonic() - timeout
        for connection in self._open:
            if connection.active_at < latest and not (
                connection.is_answering or connection.has_unread_answer
            ):
                connection.drop()


@asynccontextmanager
async def serve_http(app: ASGIApp, listening: socket.socket, settings: Settings) -> AsyncIterator[None]:
    listener = _Listener(app, listening, settings)
    listener.start()
    try:
        yield
    finally:
        await listener.stop()
