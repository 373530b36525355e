"""Serves what a signed link names. Nothing is ever shown inline: mail is hostile content."""

import re
from collections.abc import Iterator
from contextlib import AsyncExitStack
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from postbay.api.dispatch import request_errors
from postbay.api.services import Services
from postbay.errors import RequestError, not_found
from postbay.mail.attachments import attachment_chunks
from postbay.mail.model import Raw
from postbay.storage import messages, spent_tokens
from postbay.views import links

_CHUNK_BYTES = 256 * 1024
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+", re.ASCII)


class _Download(StreamingResponse):
    def __init__(
        self, chunks: Iterator[bytes], filename: str, media_type: str, size_bytes: int, held: AsyncExitStack
    ) -> None:
        plain_name = re.sub(r"[^\w .()+,=@-]", "_", filename, flags=re.ASCII)
        names = f"filename=\"{plain_name}\"; filename*=UTF-8''{quote(filename, safe='')}"  # RFC 6266 §4.3
        headers = {
            "content-type": media_type if _MEDIA_TYPE.fullmatch(media_type) else "application/octet-stream",
            "content-length": str(size_bytes),
            "content-disposition": f"attachment; {names}",
            "x-content-type-options": "nosniff",
            "content-security-policy": "default-src 'none'; sandbox",
            "cache-control": "no-store",
        }
        super().__init__(chunks, headers=headers)
        self._held = held

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._held:
            await super().__call__(scope, receive, send)


def _slices(raw: Raw) -> Iterator[bytes]:
    return (raw[start : start + _CHUNK_BYTES] for start in range(0, len(raw), _CHUNK_BYTES))


def route(services: Services) -> Route:
    async def download(request: Request) -> Response:
        with request_errors():
            grant = services.links.check(request.path_params["token"])
            return await _serve(services, grant, is_head=request.method == "HEAD")

    return Route(links.PATH + "{token}", download, methods=["GET"])


async def _serve(services: Services, grant: links.Grant, *, is_head: bool) -> Response:
    store = services.store
    message = await store.db.read(messages.in_any_scope, grant.email_id)
    if message is None or (grant.key_id and not await services.gatekeeper.is_live(grant.key_id)):
        raise not_found("email")
    async with AsyncExitStack() as stack:
        raw = await stack.enter_async_context(store.reader.raw(message))
        if grant.part_index is None:
            chunks, file = _slices(raw), (f"{message.id}.eml", "message/rfc822", len(raw))
        else:
            part = await services.attachments.find(message, grant.part_index)
            name = part.filename or f"attachment-{part.part_index}"
            chunks, file = attachment_chunks(raw, part), (name, part.content_type, part.size_bytes)
        if is_head:  # link checkers ask like this, and must not spend the link
            chunks = iter(())
        elif grant.nonce and not await store.db.write(spent_tokens.spend, grant.nonce, grant.expires_at):
            raise RequestError(
                410, "link_spent", "This link works once and has been used. Ask for a new one."
            )
        return _Download(chunks, *file, stack.pop_all())
