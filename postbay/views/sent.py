"""The shape of a sent email, and of what sending answers."""

from dataclasses import asdict
from typing import Literal

from pydantic import Field

from postbay.storage.sent import Sent, SentStatus
from postbay.storage.store import Store
from postbay.views.account import DomainReadiness, InboundAction
from postbay.views.base import Time, View
from postbay.views.email import Address, Attachment, Email
from postbay.views.emails import PAGE_CHARS, Fields, attachment_fields, message_id_of


class SendRule(View):
    type: str
    description: str


class CanSendTo(View):
    any_recipient: bool
    rules: list[SendRule]
    summary: str


class SentTag(View):
    name: str
    value: str


class Gate(View):
    name: str
    reason: str
    message: str


class RecipientOutcome(View):
    address: str
    status: SentStatus
    smtp_response_code: int | None
    smtp_response_text: str | None
    error_code: str | None
    error_message: str | None


class SentSummary(View):
    id: str
    thread_id: str | None
    in_reply_to: str | None
    inbox_id: str
    message_id: str | None
    author: Address | None = Field(alias="from")
    to: list[Address]
    cc: list[Address]
    bcc: list[Address]
    reply_to: list[Address]
    subject: str | None
    snippet: str
    attachment_count: int
    tags: list[SentTag]
    status: SentStatus
    recipients: list[RecipientOutcome]
    smtp_response_code: int | None
    smtp_response_text: str | None
    error_code: str | None
    error_message: str | None
    gates: list[Gate]
    request_id: str
    scheduled_at: Time | None
    canceled_at: Time | None
    created_at: Time


class SentEmail(SentSummary):
    attachments: list[Attachment]
    body_text: str | None = None
    body_html: str | None = None
    body_incomplete: bool | None = None


class ReplyWait(View):
    status: Literal["replied", "no_reply_yet"]
    reply: Email | None = None
    waited_ms: int
    skipped: list[str]
    """The ids of bounces and automatic answers that came instead."""
    warning: str | None = None


class Idempotency(View):
    key_source: Literal["explicit", "content"]
    original_sent_email_id: str | None
    original_created_at: Time | None


class ChosenSender(View):
    address: str
    source: str
    note: str


class SendResult(SentEmail):
    accepted: list[str]
    """Recipients that have it, or still may get it."""
    rejected: list[str]
    delivery_status: Literal["delivered", "bounced", "deferred", "wait_timeout"] | None = None
    idempotent_replay: bool
    idempotency: Idempotency
    sender: ChosenSender | None = None
    reply: Email | None = None
    reply_wait: ReplyWait | None = None


class OutboundCounts(View):
    sent: dict[str, int]
    """By status, in the last 24 hours."""
    recipients_last_hour: int
    recipients_last_day: int


class OutboundStatus(View):
    ready: bool
    """This key can send to other domains."""
    summary: str
    route: Literal["relay", "direct", "capture", "none"]
    default_sender: str | None
    sendable_domains: list[str]
    domains: list[DomainReadiness]
    counts: OutboundCounts
    can_send_to: CanSendTo
    next_actions: list[InboundAction]


def summary_fields(sent: Sent) -> Fields:
    message, details = sent.message, sent.details
    return {
        **message.summary,
        **asdict(sent.telling_outcome),
        "id": message.id,
        "thread_id": message.thread_id,
        "in_reply_to": message.parent_id,
        "inbox_id": message.inbox_id,
        "message_id": message_id_of(message),
        "bcc": [{"address": address, "name": None} for address in details.bcc],
        "attachment_count": message.attachment_count,
        "tags": [{"name": name, "value": value} for name, value in details.tags],
        "status": message.status,
        "recipients": [{"address": address, **asdict(one)} for address, one in details.outcomes.items()],
        "gates": list(map(asdict, details.gates)),
        "request_id": details.request_id,
        "scheduled_at": details.scheduled_at,
        "canceled_at": details.canceled_at,
        "created_at": message.created_at,
    }


async def whole_fields(store: Store, sent: Sent, *, is_compact: bool) -> Fields:
    """The compact view has one body, and no more than a page of it."""
    parsed = await store.reader.parsed(sent.message)
    fields = summary_fields(sent)
    fields["attachments"] = [attachment_fields(one, is_compact=is_compact) for one in parsed.attachments]
    if not is_compact:
        return fields | {"body_text": parsed.body_text, "body_html": parsed.body_html}
    name, body = ("body_text", parsed.body_text) if parsed.body_text else ("body_html", parsed.body_html)
    return fields | {name: body and body[:PAGE_CHARS], "body_incomplete": len(body or "") > PAGE_CHARS}
