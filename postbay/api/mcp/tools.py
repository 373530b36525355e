"""Each operation as a tool, on the SDK's low-level server."""

import asyncio
import base64
import logging
import re
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError
from pydantic_core import to_json
from starlette.requests import Request

from postbay.api.mcp.paths import FULL_PATH, paths_of
from postbay.api.mcp.results import CUT_NOTICE, UNTRUSTED_FIELD, UNTRUSTED_NOTICE, bounded, fits
from postbay.api.mcp.schemas import Json, input_schema, output_schema
from postbay.api.mcp.server import tool_server
from postbay.api.operation import Operation
from postbay.api.operations.attachments import AttachmentContent
from postbay.api.rest import dispatch_while_connected
from postbay.api.table import OPERATIONS
from postbay.errors import RequestError
from postbay.views.base import View

Context = ServerRequestContext[Any, Request]

_ADDING_VERBS = {"create", "send", "reply", "claim", "approve", "verify"}
_FIELDS_FROM_OUTSIDE = (b'"subject":', b'"filename":', b'"data":')
# The formats that models can look at. Senders mislabel pictures, and a model's API refuses a wrong label.
_PICTURE_STARTS = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8",
    "image/webp": rb"RIFF....WEBP",
}


class _Done(View):
    done: bool


def session_manager(path: str, max_request_bytes: int) -> StreamableHTTPSessionManager:
    """Stateless, so that any node can answer any request. The caller checks Host, Origin and the key."""
    logging.getLogger("mcp").setLevel(logging.WARNING)  # at INFO it logs a line for every request
    tools = _Tools(path)
    server = tool_server(tools.list, tools.call)
    return StreamableHTTPSessionManager(
        server, stateless=True, json_response=True, max_request_body_size=max_request_bytes
    )


class _Tools:
    def __init__(self, path: str) -> None:
        offered = [one for one in OPERATIONS.values() if path in paths_of(one)]
        self._outside = {one.name for one in offered if _holds_outside_text(one)}
        self._tools = {one.name: _tool(one, path == FULL_PATH, one.name in self._outside) for one in offered}

    async def list(self, context: Context, _: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        may = _request_of(context).state.call.caller.may
        return types.ListToolsResult(
            tools=[tool for name, tool in self._tools.items() if may(OPERATIONS[name].permission)]
        )

    async def call(self, context: Context, request: types.CallToolRequestParams) -> types.CallToolResult:
        if request.name not in self._tools:
            is_elsewhere = request.name in OPERATIONS and paths_of(OPERATIONS[request.name])
            fix = f"It is at {FULL_PATH}, or `postbay mcp --full`." if is_elsewhere else "List the tools."
            raise MCPError(types.INVALID_PARAMS, f"There is no tool {request.name[:100]!r} here. {fix}")
        operation, http = OPERATIONS[request.name], _request_of(context)
        try:
            result = await dispatch_while_connected(operation, http.state.call, request.arguments or {}, http)
        except RequestError as error:
            explained = {"code": error.code, "message": error.message, **error.extra}
            return types.CallToolResult(content=[_text({"error": explained})], is_error=True)
        notice = {UNTRUSTED_FIELD: UNTRUSTED_NOTICE} if request.name in self._outside else {}
        data, blocks = await _presented(result or _Done(done=True))
        return types.CallToolResult(content=[_text(notice | data), *blocks], structured_content=notice | data)


def _request_of(context: Context) -> Request:
    """The endpoint has put the `Call` in its state."""
    assert context.request is not None
    return context.request


def _holds_outside_text(operation: Operation) -> bool:
    schema = to_json(output_schema(operation.result or _Done, brief=False))
    return any(field in schema for field in _FIELDS_FROM_OUTSIDE)


def _tool(operation: Operation, full: bool, holds_outside_text: bool) -> types.Tool:
    inputs = input_schema(operation.arguments, brief=not full, null_clears=operation.method == "PATCH")
    inputs["properties"].pop("view", None)  # `full` does the same
    outputs = output_schema(operation.result or _Done, brief=not full)
    if holds_outside_text:
        outputs["properties"][UNTRUSTED_FIELD] = {"type": "string"}
    return types.Tool(
        name=operation.name,
        description=" ".join(operation.description.split()),
        input_schema=inputs,
        output_schema=outputs,
        annotations=_hints(operation),
    )


def _hints(operation: Operation) -> types.ToolAnnotations:
    if operation.method == "GET":
        return types.ToolAnnotations(read_only_hint=True)
    only_adds = operation.name.rpartition("_")[2] in _ADDING_VERBS
    return types.ToolAnnotations(read_only_hint=False, destructive_hint=not only_adds)


async def _presented(result: View) -> tuple[Json, list[types.ContentBlock]]:
    """The structured result, and the blocks that follow its text."""
    data = result.as_data()
    if not isinstance(result, AttachmentContent):
        short = data if fits(data) else await asyncio.to_thread(bounded, data)
        return short, [] if short == data else [types.TextContent(text=CUT_NOTICE)]
    # An attachment is bounded by the arguments that asked for it.
    start = base64.b64decode(data.get("content_base64", "")[:16])
    media_type = next((name for name, sign in _PICTURE_STARTS.items() if re.match(sign, start, re.S)), None)
    if media_type is None:
        return data, []
    del data["format"]
    picture = types.ImageContent(data=data.pop("content_base64"), mime_type=media_type)
    return data | {"note": "The picture is in this result's image block."}, [picture]


def _text(data: Json) -> types.TextContent:
    return types.TextContent(text=to_json(data).decode())
