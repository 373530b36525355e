"""The load generator. It shares the processor with the server, so it only writes prepared bytes."""

import asyncio
import math
import ssl
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import takewhile
from time import perf_counter
from typing import NamedTuple

from bench import BenchError
from bench.messages import Message


class Load(NamedTuple):
    size: str = "4KB"
    connections: int = 20
    starttls: bool = False
    """A new connection and a full handshake for every message."""
    own_domains: bool = False
    """Every message comes from a domain that the server has never looked up."""


@dataclass
class Sent:
    started: float
    count: int = 0
    last_number: int = 0
    last_accepted: float = 0


async def send(port: int, messages: Iterable[Message], load: Load, seconds: float = math.inf) -> Sent:
    """Starts messages until the time is up or none is left. Any refusal fails the run."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE  # As between mail servers (RFC 7435).
    sent = Sent(started=perf_counter())
    queue = takewhile(lambda _: perf_counter() - sent.started < seconds, messages)

    async def send_on_new_connection(batch: Iterator[Message]) -> None:
        with closing(_Connection(*await asyncio.open_connection("127.0.0.1", port))) as connection:
            await connection.greet(tls if load.starttls else None)
            for message in batch:
                await connection.send(message)
                sent.count += 1
                sent.last_number, sent.last_accepted = message.number, perf_counter()
            await connection.command(b"QUIT\r\n", b"221")

    async def sender() -> None:
        for batch in (iter([message]) for message in queue) if load.starttls else [queue]:
            await send_on_new_connection(batch)

    await asyncio.gather(*(sender() for _ in range(load.connections)))
    return sent


class _Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._pipelining = False

    async def greet(self, tls: ssl.SSLContext | None) -> None:
        await self._expect(b"220")
        await self._ehlo()
        if tls:
            await self.command(b"STARTTLS\r\n", b"220")
            await self._writer.start_tls(tls)
            await self._ehlo()

    async def send(self, message: Message) -> None:
        envelope = f"MAIL FROM:<{message.sender}>\r\n", f"RCPT TO:<{message.recipient}>\r\n"
        commands = (*map(str.encode, envelope), b"DATA\r\n")
        if self._pipelining:
            self._writer.write(b"".join(commands))
        for command, code in zip(commands, (b"250", b"250", b"354"), strict=True):
            await (self._expect(code) if self._pipelining else self.command(command, code))
        self._writer.writelines([*message.chunks(), b".\r\n"])
        await self._expect(b"250")

    async def command(self, line: bytes, code: bytes) -> bytes:
        self._writer.write(line)
        return await self._expect(code)

    def close(self) -> None:
        self._writer.transport.abort()

    async def _ehlo(self) -> None:
        self._pipelining = b"PIPELINING" in await self.command(b"EHLO mail.sender0.example\r\n", b"250")

    async def _expect(self, code: bytes) -> bytes:
        reply = line = await self._reader.readline()
        while line[3:4] == b"-":
            reply += (line := await self._reader.readline())
        if not reply.startswith(code):
            raise BenchError(f"expected {code.decode()} over SMTP, got {reply or 'a closed connection'!r}")
        return reply
