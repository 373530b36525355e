"""A keep-alive HTTP client light enough to time answers that take a millisecond."""

import asyncio
import json
from time import perf_counter
from typing import Any

from httptools import HttpResponseParser

from bench import BenchError


class HttpClient:
    """One request at a time."""

    def __init__(self, port: int, key: str = "") -> None:
        self._port = port
        self._headers = f"Host: 127.0.0.1:{port}\r\n" + (f"Authorization: Bearer {key}\r\n" if key else "")
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    def send_cookie(self, cookie: str) -> None:
        self._headers += f"Cookie: {cookie}\r\n"

    async def get(self, path: str) -> Any:
        return json.loads(await self.request("GET", path))

    async def post(self, path: str, **arguments: object) -> Any:
        return json.loads(await self.request("POST", path, json.dumps(arguments)))

    async def time(self, path: str) -> float:
        """Seconds until the last byte of the answer."""
        started = perf_counter()
        await self.request("GET", path)
        return perf_counter() - started

    async def request(self, method: str, path: str, body: str = "") -> bytes:
        if not self._streams or self._streams[0].at_eof():
            self.close()
            self._streams = await asyncio.open_connection("127.0.0.1", self._port)
        reader, writer = self._streams
        content = f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n" if body else ""
        writer.write(f"{method} {path} HTTP/1.1\r\n{self._headers}{content}\r\n{body}".encode())
        response = _Response()
        parser = HttpResponseParser(response)
        while not response.complete:
            if not (data := await reader.read(1 << 20)):
                raise BenchError(f"{method} {path}: the server closed the connection")
            parser.feed_data(data)
        if parser.get_status_code() >= 300:
            raise BenchError(f"{method} {path}: {parser.get_status_code()} {response.body[:300]!r}")
        return response.body

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
            self._streams = None


class _Response:
    body = b""
    complete = False

    def on_body(self, data: bytes) -> None:
        self.body += data

    def on_message_complete(self) -> None:
        self.complete = True
