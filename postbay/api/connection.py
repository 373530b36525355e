"""One HTTP connection: uvicorn's protocol, with the limits that it lacks."""

import asyncio
import socket
import ssl
from contextlib import suppress
from time import monotonic
from typing import Any

from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

_MAX_HEAD_BYTES = 128 * 1024
_PROGRESS_BYTES = 16 * 1024
_TLS_HANDSHAKE = b"\x16"  # RFC 8446 §5.1
_USE_HTTPS = (
    b"HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\nconnection: close\r\n\r\n"
    b'{"error":{"code":"https_required","message":"This port speaks HTTPS: use https://. '
    b'Behind a reverse proxy, set http.tls = false."}}\n'
)


class Connection(HttpToolsProtocol):
    def __init__(
        self, accepted: socket.socket, config: Config, server_state: ServerState, app_state: dict[str, Any]
    ) -> None:
        super().__init__(config, server_state, app_state)
        self.active_at = monotonic()
        self._socket = accepted
        self._lost = asyncio.Event()
        self._head_bytes = 0
        self._body_bytes = 0

    @property
    def is_answering(self) -> bool:
        """A whole request has come, and its answer is not finished."""
        return self.cycle is not None and not (self.cycle.more_body or self.cycle.response_complete)

    @property
    def has_unread_answer(self) -> bool:
        return self.transport is not None and (
            self.flow.write_paused or self.transport.get_write_buffer_size() > 0
        )

    async def serve(self, tls: ssl.SSLContext | None) -> None:
        """Returns once the socket is closed."""
        with self._socket, suppress(OSError):
            self._socket.setblocking(False)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if tls and await self._first_byte() != _TLS_HANDSHAKE:
                self._socket.recv(_MAX_HEAD_BYTES)  # closing with bytes unread would reset the connection
                self._socket.send(_USE_HTTPS)
                return
            await self.loop.connect_accepted_socket(lambda: self, self._socket, ssl=tls)
            await self._lost.wait()

    def drop(self) -> None:
        with suppress(OSError):
            if self.transport is None:
                self._socket.shutdown(socket.SHUT_RDWR)
            else:
                self.transport.abort()

    def finish(self) -> None:
        """Close as soon as no request is under way."""
        if self.has_unread_answer or (self.cycle is not None and not self.cycle.response_complete):
            self.shutdown()
        else:
            self.drop()

    async def _first_byte(self) -> bytes:
        readable = asyncio.Event()
        self.loop.add_reader(self._socket, readable.set)
        try:
            await readable.wait()
        finally:
            self.loop.remove_reader(self._socket)
        return self._socket.recv(1, socket.MSG_PEEK)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if self.client:  # an IPv4 client of `[::]`
            self.client = self.client[0].removeprefix("::ffff:"), self.client[1]

    def connection_lost(self, exc: Exception | None) -> None:
        self._unset_keepalive_if_required()
        super().connection_lost(exc)
        self._lost.set()

    def data_received(self, data: bytes | memoryview) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > _MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's headers are larger than 128 KiB.")

    def on_headers_complete(self) -> None:
        self._head_bytes, self.active_at = 0, monotonic()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        self._body_bytes += len(body)
        if self._body_bytes >= _PROGRESS_BYTES:
            self._body_bytes, self.active_at = 0, monotonic()
        super().on_body(body)

    def on_response_complete(self) -> None:
        self.active_at = monotonic()
        super().on_response_complete()
