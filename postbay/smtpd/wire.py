"""One client's socket: lines and chunks in, replies out, with a bounded buffer each way."""

import asyncio
import ssl
from collections.abc import Callable
from time import monotonic
from typing import cast

from postbay.smtpd.replies import Rejection, Reply

MAX_UNFINISHED_LINE = 16 * 1024
_PAUSE_READING_AT = 64 * 1024


class Wire(asyncio.Protocol):
    """Replies are queued, and leave in one write when the input runs out (RFC 2920 §3.2).

    Reading raises ConnectionResetError once the client has gone or `close` was called. Neither
    interrupts anything else, so a client that hangs up cannot cancel the storing of its message.
    """

    def __init__(self, on_connect: Callable[[Wire], None]) -> None:
        self.closed = False
        self.overrun = False  # closed because the client does not read its replies
        self.active_at = monotonic()  # of the last whole line or chunk; a trickled line does not count
        self._on_connect = on_connect
        self._socket: asyncio.Transport
        self._transport: asyncio.Transport  # the socket, or TLS over it
        self._input = b""
        self._position = 0
        self._output: list[str] = []
        self._arrival: asyncio.Future[None] | None = None
        self._paused = False
        self._ended = False
        self._handshaking = False

    @property
    def peer(self) -> str | None:
        """None when the client has already reset the connection."""
        name = self._socket.get_extra_info("peername")
        return name[0] if name else None

    @property
    def waiting(self) -> bool:
        """Whether the next move is the client's."""
        return self._handshaking or self._arrival is not None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = self._transport = cast(asyncio.Transport, transport)
        self._on_connect(self)

    def data_received(self, data: bytes) -> None:
        self._input, self._position = self._input[self._position :] + data, 0
        if len(self._input) >= _PAUSE_READING_AT and not self._handshaking:
            self._paused = True
            self._transport.pause_reading()
        self._wake()

    def eof_received(self) -> bool:
        """A client that has finished writing still gets its replies, except that TLS cannot half close."""
        self._ended = True
        self._wake()
        return self._transport is self._socket and not self._handshaking

    def connection_lost(self, exc: Exception | None) -> None:
        self.close()

    def pause_writing(self) -> None:
        # The kernel's buffers and the transport's are full of replies, which no real sender allows.
        self.overrun = True
        self.close()

    async def readuntil(self, separator: bytes = b"\n") -> bytes:
        self.active_at = monotonic()
        while (end := self._input.find(separator, self._position)) < 0 or self.closed:
            if len(self._input) - self._position > MAX_UNFINISHED_LINE and not self.closed:
                raise Rejection(Reply.ENDLESS_LINE, f"no line end in {MAX_UNFINISHED_LINE} bytes")
            await self._more()
        self.active_at = monotonic()
        start, self._position = self._position, end + len(separator)
        return self._input[start : self._position]

    async def readexactly(self, n: int) -> bytes:
        while len(self._input) - self._position < n:
            await self._more()
        self._position += n
        return self._input[self._position - n : self._position]

    async def read(self, n: int = -1) -> bytes:
        """What has arrived: at least one byte, and at most `n` if that is given."""
        while len(self._input) == self._position or self.closed:
            await self._more()
        self.active_at = monotonic()
        if n >= 0:
            return await self.readexactly(min(n, len(self._input) - self._position))
        chunk, self._input, self._position = self._input[self._position :], b"", 0
        return chunk

    def unread(self, data: bytes) -> None:
        self._input, self._position = data + self._input[self._position :], 0

    def send(self, reply: str) -> None:
        if not self.closed and not self._handshaking:
            self._output.append(reply)

    async def start_tls(self, context: ssl.SSLContext) -> None:
        """Raises OSError when the handshake fails."""
        self._flush()
        # Plain text that followed STARTTLS must not pass for encrypted (RFC 3207 §6).
        self._input, self._position, self._paused = b"", 0, False
        if self.closed or self._ended:
            raise ConnectionResetError("the client hung up")
        self._handshaking = True
        try:
            secured = await asyncio.get_running_loop().start_tls(
                self._socket, self, context, server_side=True
            )
        finally:
            self._handshaking = False
        if secured is None or secured.get_extra_info("cipher") is None:  # closed under the handshake
            raise ConnectionResetError("the handshake did not finish")
        self._transport = secured

    def close(self) -> None:
        """End the dialogue. Replies already queued are still sent, by `release`."""
        self.closed = True
        if self._handshaking:
            self._socket.abort()
        self._wake()

    async def release(self) -> None:
        """Free the socket at once. A transport's own `close` would wait for a client that never reads."""
        self.closed = True
        self._input = b""
        try:
            self._flush()
            if self._transport is not self._socket:
                self._transport.close()  # sends TLS's close_notify
            await asyncio.sleep(0)  # uvloop writes at the end of the loop's turn
        finally:
            self._socket.abort()

    async def _more(self) -> None:
        self._flush()
        if self.closed or self._ended:
            raise ConnectionResetError("the connection is closed")
        self._input, self._position = self._input[self._position :], 0
        self._arrival = asyncio.get_running_loop().create_future()
        if self._paused:
            self._paused = False
            self._transport.resume_reading()
        try:
            await self._arrival
        finally:
            self._arrival = None

    def _flush(self) -> None:
        if self._output:
            replies, self._output = self._output, []
            if not self._socket.is_closing():
                self._transport.write(("\r\n".join(replies) + "\r\n").encode())

    def _wake(self) -> None:
        if self._arrival is not None and not self._arrival.done():
            self._arrival.set_result(None)
