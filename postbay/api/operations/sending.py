"""Sending and replying."""

import time
from dataclasses import asdict
from typing import Annotated

from pydantic import BeforeValidator, Field

from postbay import clock
from postbay.api.arguments import (
    USUAL_TIMEOUT,
    Arguments,
    ById,
    IdempotencyKey,
    Line,
    Moment,
    Timeout,
    Viewed,
)
from postbay.api.operation import Call, operation
from postbay.api.operations.sent import REPLY_PERMISSION, reply_wait, visible_sent
from postbay.errors import RequestError, invalid, not_found
from postbay.outbound import waiting
from postbay.outbound.drafts import MAX_RECIPIENTS, AddressText, AgentReply, Draft, OneLine, Tag, read_mailbox
from postbay.outbound.gates import ANY_RECIPIENT
from postbay.outbound.outbox import Posted, Request
from postbay.storage import conversations, messages
from postbay.storage.messages import Message
from postbay.storage.scope import Scope
from postbay.storage.transaction import Transaction
from postbay.views import sent as views
from postbay.views.emails import Fields
from postbay.views.sent import SendResult

_FURTHEST_DAYS = 366


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Recipients = Annotated[list[AddressText], Field(max_length=MAX_RECIPIENTS), BeforeValidator(_listed)]


class _Outgoing(Arguments, AgentReply):
    sender: AddressText | None = Field(None, alias="from")
    """An address of this key's inboxes. Optional."""
    to: Recipients = Field(default=[])
    """Each `a@example.com` or `Name <a@example.com>`."""
    cc: Recipients = Field(default=[])
    bcc: Recipients = Field(default=[])
    reply_to: Recipients = Field(default=[])
    """Leave it out, so that answers come back to this conversation."""
    subject: Annotated[OneLine, Field(max_length=998)] | None = None
    tags: Annotated[list[Tag], Field(max_length=50)] = Field(default=[])
    scheduled_at: Moment | None = None
    wait: bool = False
    """Wait for the receiving server's verdict."""
    await_reply: bool = False
    """Wait for a person's answer."""
    timeout: Timeout = USUAL_TIMEOUT
    idempotency_key: IdempotencyKey | None = None
    """A repeat with this key sends nothing. Without one, that holds for five minutes."""

    def draft(self, *, reply_all: bool = False) -> Draft:
        due = clock.from_datetime(self.scheduled_at) if self.scheduled_at else None
        if due is not None and not 0 < due < clock.after(_FURTHEST_DAYS * 24 * 3600):
            raise invalid(f"scheduled_at must be within the next {_FURTHEST_DAYS} days.")
        return Draft(
            AgentReply.model_construct(
                body_text=self.body_text, body_html=self.body_html, attachments=self.attachments
            ),
            sender=read_mailbox(self.sender) if self.sender else None,
            to=list(map(read_mailbox, self.to)) or None,
            cc=list(map(read_mailbox, self.cc)),
            bcc=list(map(read_mailbox, self.bcc)),
            reply_to=list(map(read_mailbox, self.reply_to)),
            subject=self.subject,
            tags=self.tags,
            scheduled_at=due,
            reply_all=reply_all,
        )


class SendEmail(_Outgoing):
    pass


class ReplyToEmail(_Outgoing, ById):
    to: Recipients = Field(default=[])
    """By default, the email's Reply-To or From."""
    reply_all: bool = False
    if_latest_message_id: Line | None = None
    """The id of the conversation's last message as you read it. The reply is refused if a newer has come."""


@operation("POST", "/sent-emails", "emails.send", "write", status=202, everyday=True)
async def emails_send(call: Call, arguments: SendEmail) -> SendResult:
    """Send a new email. To answer one, use emails_reply. status_outbound says whom this key may write to."""
    return await _send(call, arguments, arguments.draft())


@operation("POST", "/emails/{id}/reply", "emails.reply", "write", status=202, everyday=True)
async def emails_reply(call: Call, arguments: ReplyToEmail) -> SendResult:
    """Answer a received email in its thread. Sender, recipient and subject are filled in for you."""
    parent = await call.db.read(_email_to_answer, call.scope, arguments.id)
    draft = arguments.draft(reply_all=arguments.reply_all)
    return await _send(call, arguments, draft, parent, arguments.if_latest_message_id)


async def _email_to_answer(tx: Transaction, scope: Scope, email_id: str) -> Message:
    message = await messages.by_id(tx, scope, email_id)
    if message and message.direction == "inbound":
        return message
    if await conversations.by_id(tx, scope, email_id):
        found = "a sent email" if message else "a conversation"
        fix = "Give that of a received email: conversations_get lists them, with the role `user`."
        raise RequestError(404, "not_found", f"This is the id of {found}. {fix}")
    raise not_found("email")


async def _send(
    call: Call,
    arguments: _Outgoing,
    draft: Draft,
    parent: Message | None = None,
    if_latest: str | None = None,
) -> SendResult:
    caller = call.caller
    if arguments.await_reply and not caller.may(REPLY_PERMISSION):
        raise RequestError(403, "forbidden", f"await_reply needs the permission {REPLY_PERMISSION}.")
    posted = await call.services.outbox.post(
        Request(
            draft,
            call.scope,
            caller.key_id,
            caller.may(ANY_RECIPIENT),
            parent,
            idempotency_key=arguments.idempotency_key,
            if_latest=if_latest,
        )
    )
    email, waited = posted.sent, Fields()
    if gates := email.details.gates:
        told = " ".join(gate.message for gate in gates[:3])
        raise RequestError(
            403,
            "gate_denied",
            f"Not sent. {told}",
            gates=list(map(asdict, gates)),
            sent_email_id=email.message.id,
        )
    deadline = time.monotonic() + arguments.timeout
    if arguments.wait or arguments.await_reply:
        tried = await waiting.verdict(call.db, email, arguments.timeout)
        if arguments.wait:
            waited["delivery_status"] = (
                tried.status if tried and tried.status != "canceled" else "wait_timeout"
            )
        if arguments.await_reply:
            is_hopeless = tried and tried.status in ("bounced", "canceled")
            seconds = 0 if is_hopeless else deadline - time.monotonic()
            found = await reply_wait(call, email, seconds, Viewed())
            waited |= {"reply": found.reply, "reply_wait": found}
        email = await call.db.read(visible_sent, call.scope, email.message.id)
    # A model has just written the body, and need not read it back.
    fields = await views.whole_fields(call.store, email, is_compact=call.compact_by_default)
    if call.compact_by_default:
        fields = {name: value for name, value in fields.items() if not name.startswith("body_")}
    rejected = email.recipients_in("bounced")
    accepted = [address for address in email.details.outcomes if address not in rejected]
    return SendResult.model_validate(
        fields | waited | _how_posted(posted, arguments) | {"accepted": accepted, "rejected": rejected}
    )


def _how_posted(posted: Posted, arguments: _Outgoing) -> Fields:
    original = posted.sent.message if posted.is_replay else None
    fields: Fields = {
        "idempotent_replay": posted.is_replay,
        "idempotency": {
            "key_source": "explicit" if arguments.idempotency_key else "content",
            "original_sent_email_id": original and original.id,
            "original_created_at": original and original.created_at,
        },
    }
    sender, author = posted.sender, posted.sent.message.summary["author"]
    if sender.source and author:
        fields["sender"] = {"address": author["address"], "source": sender.source, "note": sender.note}
    return fields
