import json
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


class Model:
    """Calls tools as a model's host does. The SDK checks each result against the tool's output schema."""

    def __init__(self, client):
        self.client = client

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}

    async def call(self, name, /, **arguments):
        result = await self.client.call_tool(name, arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    async def failure(self, name, /, **arguments):
        result = await self.client.call_tool(name, arguments)
        assert result.is_error
        return result.content[0].text


@pytest.fixture
def over_http():
    @asynccontextmanager
    async def connect(server, key=None, *, path="/mcp", mode="auto"):
        headers = {"Authorization": f"Bearer {key or server.key}"}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=60, verify=False, trust_env=False) as http,
            Client(streamable_http_client(server.url + path, http_client=http), mode=mode) as client,
        ):
            yield Model(client)

    return connect


@pytest.fixture
def over_stdio():
    @asynccontextmanager
    async def connect(server, key=None, *options, mode="auto"):
        command = StdioServerParameters(
            command=sys.executable,
            args=["-m", "postbay", "mcp", *options],
            env={"POSTBAY_URL": server.url, "POSTBAY_KEY": key or server.key},
        )
        async with Client(command, mode=mode) as client:
            yield Model(client)

    return connect
