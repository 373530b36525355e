from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.routing import BaseRoute

from postbay.api.services import Services


@asynccontextmanager
async def mcp_routes(services: Services) -> AsyncIterator[list[BaseRoute]]:
    yield []
