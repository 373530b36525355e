"""Reading an attachment."""

import base64
from typing import Annotated, Literal

from pydantic import Field

from postbay.api.arguments import Offset
from postbay.api.operation import Call, operation
from postbay.api.operations.originals import LINK_SECONDS, OfEither, either_message
from postbay.mail import model
from postbay.mail.reading.documents import Kind, Unreadable, attachment_kind
from postbay.storage.messages import Message
from postbay.views.base import Time
from postbay.views.email import Attachment
from postbay.views.emails import Fields, attachment_fields

_INLINE_BYTES = 32 * 1024
_INLINE_PICTURE_BYTES = 1024 * 1024
_MAX_INLINE_BYTES = 5 * 1024 * 1024


class GetAttachment(OfEither):
    part_index: Offset
    """From the email's `attachments`, counted from 0."""
    offset: Offset = 0
    """Where in the text to start."""
    max_chars: Annotated[int, Field(ge=1, le=1_000_000)] = 20_000
    max_inline_bytes: Annotated[int, Field(ge=0, le=_MAX_INLINE_BYTES)] | None = None
    """Files without text come inline up to this size: 32 KB by default, or 1 MB for a picture."""


class AttachmentContent(Attachment):
    kind: Kind
    content_available: bool
    """Whether `text` or `content_base64` is here. `url` always works."""
    expires_at: Time
    format: Literal["text", "base64"] | None = None
    text: str | None = None
    offset: int | None = None
    returned_chars: int | None = None
    total_chars: int | None = None
    truncated: bool | None = None
    next_offset: int | None = None
    content_base64: str | None = None
    max_inline_bytes: int | None = None
    note: str | None = None


@operation("GET", "/emails/{id}/attachments/{part_index}", "emails.show", "read", everyday=True)
async def attachments_get(call: Call, arguments: GetAttachment) -> AttachmentContent:
    """Read an attachment. Text, HTML, PDF and attached messages come as paged text, small files inline.

    The `url` downloads the file, needs no key and lasts five minutes.
    """
    message = await either_message(call, arguments)
    attachment = await call.services.attachments.find(message, arguments.part_index)
    kind = attachment_kind(attachment.content_type, attachment.filename)
    if kind in ("image", "binary"):
        content = await _inline(call, message, attachment, kind, arguments.max_inline_bytes)
    else:
        try:
            content = _text_page(await call.services.attachments.text(message, attachment, kind), arguments)
        except Unreadable as error:
            content = {"note": f"{error.reason} Download it from `url`."}
    url, expires_at = call.services.links.issue(
        call.base_url, message.id, attachment.part_index, seconds=LINK_SECONDS, key_id=call.caller.key_id
    )
    described = {"kind": kind, "content_available": "format" in content, "url": url, "expires_at": expires_at}
    return AttachmentContent.model_validate(
        attachment_fields(attachment, is_compact=False) | described | content
    )


def _text_page(text: str, arguments: GetAttachment) -> Fields:
    end = arguments.offset + arguments.max_chars
    page = text[arguments.offset : end]
    return {
        "format": "text",
        "text": page,
        "offset": arguments.offset,
        "returned_chars": len(page),
        "total_chars": len(text),
        "truncated": end < len(text),
        "next_offset": end if end < len(text) else None,
    }


async def _inline(
    call: Call, message: Message, attachment: model.Attachment, kind: Kind, most: int | None
) -> Fields:
    if most is None:
        most = _INLINE_PICTURE_BYTES if kind == "image" else _INLINE_BYTES
    if attachment.size_bytes > most:
        note = "Too large to include. Download it from `url`, or raise max_inline_bytes (up to 5 MB)."
        return {"max_inline_bytes": most, "note": note}
    content = await call.services.attachments.content(message, attachment)
    return {"format": "base64", "content_base64": base64.b64encode(content).decode()}
