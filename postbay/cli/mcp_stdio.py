"""MCP on standard input and output. The running server owns the tools; this passes requests on to it."""

from typing import Any

import httpx
import mcp_types as types
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from postbay.api.mcp.server import tool_server
from postbay.client import Client, PostbayError

Json = dict[str, Any]

_TIMEOUT = httpx.Timeout(300, connect=10)  # a send may wait for delivery, and then for a reply
# The last version in which a lone request needs no envelope, and its result may be structured.
_HEADERS = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}


async def serve_stdio(client: Client, path: str) -> None:
    async with httpx.AsyncClient(
        headers=client.headers | _HEADERS, verify=client.tls or True, timeout=_TIMEOUT, trust_env=False
    ) as http:
        upstream = _Upstream(http, client.url + path)
        server = tool_server(upstream.list_tools, upstream.call_tool)
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())


class _Upstream:
    def __init__(self, http: httpx.AsyncClient, url: str) -> None:
        self._http = http
        self._url = url

    async def list_tools(self, _: object, __: object) -> types.ListToolsResult:
        try:
            return types.ListToolsResult.model_validate(await self._ask("tools/list", {}))
        except PostbayError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None

    async def call_tool(self, _: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            result = await self._ask("tools/call", {"name": call.name, "arguments": call.arguments or {}})
        except PostbayError as error:  # as a result, so that the model reads it
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        return types.CallToolResult.model_validate(result)

    async def _ask(self, method: str, params: Json) -> object:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        try:
            response = await self._http.post(self._url, json=request)
        except httpx.TransportError as error:
            cause = str(error) or type(error).__name__
            raise PostbayError(
                f"No answer from Postbay at {self._url} ({cause}). Is `postbay serve` running? "
                "A write may have been carried out all the same: check before you repeat it."
            ) from None
        try:
            answer = response.json()
            if "result" in answer:
                return answer["result"]
            code, message = answer["error"]["code"], answer["error"]["message"]
        except ValueError, LookupError, TypeError:
            raise PostbayError(
                f"{self._url} answered {response.status_code} {response.reason_phrase}, and not in MCP."
            ) from None
        raise MCPError(code, message) if isinstance(code, int) else PostbayError(message)
