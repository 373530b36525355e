"""Builds the views of an email."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from postbay.mail import model
from postbay.mail.headers import header_pairs
from postbay.mail.model import ParsedMail
from postbay.mail.reading.codes import MAX_SCANNED_CHARS, find_codes
from postbay.mail.reading.compact import CompactBody, compact
from postbay.mail.reading.quotes import without_history
from postbay.mail.reading.reply import reply_text
from postbay.storage import messages
from postbay.storage.blobs import Blob
from postbay.storage.messages import Message
from postbay.storage.reader import off_loop, open_small, quick_blobs
from postbay.storage.store import Store
from postbay.storage.transaction import Transaction
from postbay.views.email import Email, EmailSummary

PAGE_CHARS = 12_000
_MAX_COMPACT_ITEMS = 50

Fields = dict[str, Any]
Headers = list[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Compact:
    """Asks for the compact view."""

    offset: int = 0
    links: Collection[int] | Literal["all"] = ()


def summary_fields(message: Message, *, is_compact: bool) -> Fields:
    summary = message.summary
    most = _MAX_COMPACT_ITEMS if is_compact else None
    fields = {
        "id": message.id,
        "thread_id": message.thread_id,
        "in_reply_to": message.parent_id,
        "inbox_id": message.inbox_id,
        "status": message.status,
        "status_reason": message.status_reason,
        "from": summary["author"],
        "to": summary["to"][:most],
        "cc": summary["cc"][:most],
        "reply_to": summary["reply_to"][:most],
        "subject": summary["subject"],
        "snippet": summary["snippet"],
        "envelope": message.envelope,
        "sender_verified": message.sender_verified,
        "new_participant": message.new_participant,
        "automated": summary["automated"],
        "attachment_count": message.attachment_count,
        "received_at": message.key,
    }
    if is_compact:
        return fields
    return fields | {
        "agent_id": message.agent_id,
        "message_id": message_id_of(message),
        "size_bytes": message.size_bytes,
        "sha256": message.sha256,
        "sent_at": summary["sent_at"],
        "created_at": message.created_at,
        "processed_at": message.processed_at or None,
    }


def message_id_of(message: Message) -> str | None:
    """As it stands in the header."""
    return message.message_id and f"<{message.message_id}>"


def email_summary(message: Message, *, is_compact: bool) -> EmailSummary:
    return EmailSummary.model_validate(summary_fields(message, is_compact=is_compact))


def attachment_fields(attachment: model.Attachment, *, is_compact: bool) -> Fields:
    names = ["part_index", "filename", "content_type", "size_bytes", "inline"]
    return {
        name: getattr(attachment, name) for name in names + ([] if is_compact else ["sha256", "content_id"])
    }


class Loaded(NamedTuple):
    message: Message
    quick_blob: Blob | None
    replies: list[Message]


async def load(tx: Transaction, message: Message) -> Loaded:
    replies = await messages.replies_to(tx, message) if message.thread_id else []
    return Loaded(message, (await quick_blobs(tx, [message])).get(message.sha256), replies)


async def email(store: Store, message: Message, view: Compact | None = None) -> Email:
    return await loaded_email(store, await store.db.read(load, message), view)


async def loaded_email(store: Store, loaded: Loaded, view: Compact | None) -> Email:
    def derive(parsed: ParsedMail) -> Fields:
        return read_fields(parsed, compact_body_of(parsed), view)

    message, blob, replies = loaded
    read, headers = await read_message(store, message, blob, derive, with_headers=view is None)
    return Email.model_validate(email_fields(message, headers, replies) | read, from_attributes=True)


async def read_message[T](
    store: Store,
    message: Message,
    quick_blob: Blob | None,
    derive: Callable[[ParsedMail], T],
    *,
    with_headers: bool,
) -> tuple[T, Headers | None]:
    if quick_blob:
        small, parsed = open_small(quick_blob)
        return derive(parsed), header_pairs(small) if with_headers else None
    (derived,) = await store.reader.each([message], derive)
    if not with_headers:
        return derived, None
    async with store.reader.raw(message) as raw:
        return derived, await off_loop(message.size_bytes, lambda: header_pairs(raw))


def email_fields(message: Message, headers: Headers | None, replies: Sequence[Message]) -> Fields:
    """All that does not come from the body. Without headers, for the compact view."""
    fields = summary_fields(message, is_compact=headers is None)
    if headers is not None:
        fields |= {
            "auth": message.auth,
            "headers": [{"name": name, "value": value} for name, value in headers],
        }
    fields["replies"] = [
        {**reply.summary, "id": reply.id, "status": reply.status, "created_at": reply.created_at}
        for reply in replies
    ]
    return fields


def compact_body_of(parsed: ParsedMail) -> CompactBody:
    return compact(parsed.body_text, parsed.body_html, parsed.subject)


def read_fields(parsed: ParsedMail, body: CompactBody, view: Compact | None) -> Fields:
    attachments = parsed.attachments[:_MAX_COMPACT_ITEMS] if view else parsed.attachments
    fields = {
        "attachments": [attachment_fields(one, is_compact=view is not None) for one in attachments],
        "parse_status": parsed.parse_status,
        "parse_warnings": parsed.parse_warnings,
        "bounce": parsed.bounce,
        "codes": _codes(parsed, body),
    }
    if view:
        return fields | _compact_fields(body, view)
    return fields | {
        "body_text": parsed.body_text,
        "body_html": parsed.body_html,
        "reply_text": _reply_text(parsed, body),
    }


def _codes(parsed: ParsedMail, body: CompactBody) -> list[str]:
    codes = find_codes(parsed.subject, body.text)
    if codes or body.source != "html" or not parsed.body_text:
        return codes
    # HTML may show a code as a picture, or each digit in a box of its own.
    return find_codes(parsed.subject, without_history(parsed.body_text[:MAX_SCANNED_CHARS], parsed.subject))


def _reply_text(parsed: ParsedMail, body: CompactBody) -> str | None:
    """Looking for quotes is the dearest step of a view, so plain text that had none is not searched again."""
    if parsed.body_text and not (parsed.body_html or body.quoted_chars_removed or body.incomplete):
        return parsed.body_text.rstrip().lstrip("\n") or None
    return reply_text(parsed.body_text, parsed.body_html, parsed.subject, body.html_text)


def _compact_fields(body: CompactBody, view: Compact) -> Fields:
    end = view.offset + PAGE_CHARS
    fields: Fields = {
        "body_text": body.text[view.offset : end],
        "body_source": body.source,
        "preheader": body.preheader,
        "quoted_chars_removed": body.quoted_chars_removed,
        "link_count": len(body.links),
        "image_count": body.image_count,
        "body_incomplete": body.incomplete,
        "body_chars": len(body.text),
        "body_offset": view.offset,
        "body_next_offset": end if end < len(body.text) else None,
    }
    if view.links:
        numbered = enumerate(body.links, start=1)
        fields["links"] = [
            {"n": n, "url": url} for n, url in numbered if view.links == "all" or n in view.links
        ]
    return fields
