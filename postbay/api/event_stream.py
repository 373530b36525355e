"""`events_list` as server-sent events: one long poll after another, each checked like any request."""

import asyncio
from collections.abc import AsyncIterator

from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from postbay.api.dispatch import dispatch
from postbay.api.operation import Call, Operation
from postbay.errors import RequestError, invalid
from postbay.views.events import EventPage

_MEDIA_TYPE = "text/event-stream"
_KEEP_ALIVE_SECONDS = 15


def is_wanted(request: Request) -> bool:
    return request.method == "GET" and _MEDIA_TYPE in request.headers.get("accept", "")


async def respond(operation: Operation, call: Call, values: dict[str, object], request: Request) -> Response:
    if values.get("order") == "newest":
        raise invalid("A stream gives events oldest first. Leave out `order`.")

    async def poll(cursor: object, timeout: float) -> EventPage:
        page = await dispatch(operation, call, values | {"cursor": cursor, "timeout": timeout, "limit": 100})
        assert isinstance(page, EventPage)
        return page

    async def stream(page: EventPage) -> AsyncIterator[bytes]:
        while not call.db.wakeups.closing:
            yield _frames(page)
            try:
                page = await poll(page.cursor, _KEEP_ALIVE_SECONDS)
            except RequestError as error:
                if error.status != 429:
                    yield b"event: error\ndata: %b\n\n" % to_json(
                        {"code": error.code, "message": error.message}
                    )
                    return
                page.items = []
                await asyncio.sleep(error.extra["retry_after"])

    first = await poll(request.headers.get("last-event-id") or values.get("cursor"), 0)
    headers = {"cache-control": "no-store", "x-accel-buffering": "no"}
    return StreamingResponse(stream(first), headers=headers, media_type=_MEDIA_TYPE)


def _frames(page: EventPage) -> bytes:
    """They are unnamed, so that a browser's `onmessage` gets them all. A comment keeps the line open."""
    frames = [b"id: %b\ndata: %b\n\n" % (event.cursor.encode(), event.as_json()) for event in page.items]
    return b"".join(frames) or b": waiting\n\n"
