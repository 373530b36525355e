"""A message and its files as they are, without reading them."""

from typing import Annotated, Literal

from pydantic import Field

from postbay.api.arguments import ById, Offset
from postbay.api.operation import Call, operation
from postbay.api.operations.emails import DownloadLink, visible_email
from postbay.storage.messages import Message
from postbay.views.base import View

LINK_SECONDS = 300


class OfEither(ById):
    source: Literal["received", "sent"] = "received"
    """`sent` when the id is a sent email's."""


class PeekAtSource(OfEither):
    max_bytes: Annotated[int, Field(ge=1, le=1_000_000)] = 20_000


class LinkToAttachment(OfEither):
    part_index: Offset


class SourceStart(View):
    text: str
    """Read as UTF-8."""
    truncated: bool


async def either_message(call: Call, arguments: OfEither) -> Message:
    if arguments.source == "sent":
        return await call.db.read(visible_email, call.scope, arguments.id, "outbound")
    return await call.db.read(visible_email, call.scope, arguments.id)


@operation("GET", "/emails/{id}/source", "emails.download", "read")
async def emails_source(call: Call, arguments: PeekAtSource) -> SourceStart:
    """Look at the start of the raw message. For its exact bytes, use emails_download_eml."""
    async with call.store.reader.raw(await either_message(call, arguments)) as raw:
        text = raw[: arguments.max_bytes].decode(errors="replace")
        return SourceStart(text=text, truncated=len(raw) > arguments.max_bytes)


@operation("GET", "/emails/{id}/attachments/{part_index}/link", "emails.show", "read")
async def attachments_link(call: Call, arguments: LinkToAttachment) -> DownloadLink:
    """Get only the download link of an attachment. It needs no key and lasts five minutes."""
    message = await either_message(call, arguments)
    await call.services.attachments.find(message, arguments.part_index)
    url, expires_at = call.services.links.issue(
        call.base_url, message.id, arguments.part_index, seconds=LINK_SECONDS, key_id=call.caller.key_id
    )
    return DownloadLink.model_validate({"url": url, "expires_at": expires_at})
