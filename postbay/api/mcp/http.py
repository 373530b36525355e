"""MCP over Streamable HTTP: the same keys as REST, and the SDK loaded by the first request."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from starlette.requests import Request
from starlette.routing import BaseRoute, Route
from starlette.types import Receive, Scope, Send

from postbay.api.app import max_request_bytes
from postbay.api.dispatch import request_errors
from postbay.api.mcp.hosts import check_host_and_origin
from postbay.api.mcp.paths import EVERYDAY_PATH, FULL_PATH
from postbay.api.rest import call_from
from postbay.api.services import Services

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager


class _Endpoint:
    def __init__(self, services: Services, path: str) -> None:
        self._services = services
        self._path = path
        self._starting = asyncio.Lock()
        self._manager: StreamableHTTPSessionManager | None = None
        self._running: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        check_host_and_origin(self._services.settings, request.headers)
        request.state.call = replace(await call_from(self._services, request), compact_by_default=True)
        with request_errors():
            manager = self._manager or await self._start()
        await manager.handle_request(scope, receive, send)

    async def stop(self) -> None:
        if self._running:
            self._running.cancel()
            await asyncio.wait([self._running])

    async def _start(self) -> StreamableHTTPSessionManager:
        async with self._starting:
            if self._manager is None:
                manager, ready = await asyncio.to_thread(self._load), asyncio.Event()
                self._running = asyncio.create_task(_run(manager, ready))
                await ready.wait()
                self._manager = manager
            return self._manager

    def _load(self) -> StreamableHTTPSessionManager:
        from postbay.api.mcp.tools import session_manager

        return session_manager(self._path, max_request_bytes(self._services.settings))


async def _run(manager: StreamableHTTPSessionManager, ready: asyncio.Event) -> None:
    """The manager's task group must be entered and left by one task, which outlives any request."""
    async with manager.run():
        ready.set()
        await asyncio.Future()


@asynccontextmanager
async def mcp_routes(services: Services) -> AsyncIterator[list[BaseRoute]]:
    endpoints = {path: _Endpoint(services, path) for path in (EVERYDAY_PATH, FULL_PATH)}
    try:
        yield [Route(path, endpoint) for path, endpoint in endpoints.items()]
    finally:
        for endpoint in endpoints.values():
            await endpoint.stop()
