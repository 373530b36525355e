"""Builds the views of a conversation."""

from collections.abc import Sequence

from postbay.mail.model import ParsedMail
from postbay.mail.reading.compact import CompactBody
from postbay.mail.reading.html_text import html_to_text
from postbay.storage import conversations
from postbay.storage.messages import Message
from postbay.storage.store import Store
from postbay.views.conversation import Conversation, ConversationSummary
from postbay.views.emails import Fields, attachment_fields, compact_body_of, message_id_of

COMPACT_MESSAGES = 20
COMPACT_TEXT_CHARS = 4000
_FULL_TEXT_CHARS = 1_000_000


def _summary_fields(found: conversations.Conversation) -> Fields:
    thread, latest = found.thread, found.latest
    return {
        "thread_id": thread.id,
        "inbox_id": thread.inbox_id,
        "agent_id": latest.agent_id,
        "subject": found.first.summary["subject"],
        "participants": thread.participants,
        "direction": found.first.direction,
        "status": found.status,
        "error": found.error,
        "awaiting": found.awaiting,
        "message_count": thread.message_count,
        "last_message_at": thread.last_key,
        "snippet": latest.summary["snippet"],
    }


def conversation_summary(found: conversations.Conversation) -> ConversationSummary:
    return ConversationSummary.model_validate(_summary_fields(found))


async def conversation(
    store: Store,
    found: conversations.Conversation,
    *,
    full: bool = False,
    limit: int = COMPACT_MESSAGES,
    before: int | None = None,
) -> Conversation:
    """Its latest messages, or the latest before the one with the key `before`."""
    if found.thread.message_count == 1 and before is None:
        shown = [found.latest]
    else:
        shown = await store.db.read(conversations.latest_messages, found.thread.id, limit, before)
    texts = await store.reader.each(shown, _full_text_fields if full else compact_text_fields)
    return Conversation.model_validate(conversation_fields(found, shown, texts, full=full))


def conversation_fields(
    found: conversations.Conversation,
    shown: Sequence[Message],
    texts: Sequence[Fields],
    *,
    full: bool = False,
) -> Fields:
    return _summary_fields(found) | {
        "truncated": bool(shown) and shown[0].key != found.thread.first_key,
        "quoted_chars_removed": sum(text["quoted_chars_removed"] for text in texts),
        "messages": [_message_fields(one, full) | text for one, text in zip(shown, texts, strict=True)],
    }


def compact_text_fields(parsed: ParsedMail, body: CompactBody | None = None) -> Fields:
    body = body or compact_body_of(parsed)
    return _text_fields(parsed, body.text, body.quoted_chars_removed, full=False)


def _full_text_fields(parsed: ParsedMail) -> Fields:
    return _text_fields(parsed, parsed.body_text or html_to_text(parsed.body_html or ""), 0, full=True)


def _text_fields(parsed: ParsedMail, text: str, removed: int, *, full: bool) -> Fields:
    most = _FULL_TEXT_CHARS if full else COMPACT_TEXT_CHARS
    return {
        "text": text[:most],
        "text_truncated": len(text) > most,
        "quoted_chars_removed": removed,
        "attachments": [attachment_fields(one, is_compact=not full) for one in parsed.attachments],
    }


def _message_fields(message: Message, full: bool) -> Fields:
    fields = {
        "id": message.id,
        "in_reply_to": message.parent_id,
        "direction": message.direction,
        "status": message.status,
        "role": "user" if message.direction == "inbound" else "assistant",
        "from": message.summary["author"],
        "to": message.summary["to"],
        "subject": message.summary["subject"],
        "timestamp": message.key,
        "sender_verified": message.sender_verified,
        "new_participant": message.new_participant,
        "automated": message.summary["automated"],
    }
    return fields | {"message_id": message_id_of(message)} if full else fields
