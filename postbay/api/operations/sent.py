"""Reading and canceling sent mail, and waiting for its answer."""

import re
import time
from typing import get_args

from postbay import clock
from postbay.api.arguments import USUAL_TIMEOUT, ById, Id, Line, Moment, Paged, Timeout, Viewed
from postbay.api.operation import Call, operation
from postbay.api.operations.emails import sorted_page, visible_email
from postbay.errors import invalid, not_found
from postbay.mail.domains import address_key
from postbay.outbound import queueing, waiting
from postbay.storage import sent
from postbay.storage.filters import Filter
from postbay.storage.scope import Scope
from postbay.storage.sent import Sent, SentStatus
from postbay.storage.transaction import Transaction
from postbay.views import emails
from postbay.views import sent as views
from postbay.views.base import Page
from postbay.views.sent import ReplyWait, SentEmail, SentSummary

REPLY_PERMISSION = "emails.wait"  # a reply is a received email


class ListSent(Paged):
    status: SentStatus | None = None
    to: Line | None = None
    """An address in To, Cc or Bcc."""
    inbox_id: Id | None = None
    tag: Line | None = None
    """`name`, or `name:value`."""
    created_at_gte: Moment | None = None
    created_at_lte: Moment | None = None


class GetSent(Viewed, ById):
    pass


class AwaitReply(Viewed, ById):
    timeout: Timeout = USUAL_TIMEOUT


class SentPage(Page):
    items: list[SentSummary]


async def visible_sent(tx: Transaction, scope: Scope, sent_id: str) -> Sent:
    for found in await sent.of_messages(tx, [await visible_email(tx, scope, sent_id, "outbound")]):
        return found
    raise not_found("sent email")


async def reply_wait(call: Call, email: Sent, timeout: float, viewed: Viewed) -> ReplyWait:
    started = time.monotonic()
    answers = await waiting.answer(call.db, email, timeout)
    waited_ms = round(1000 * (time.monotonic() - started))
    view = emails.Compact() if viewed.is_compact(call.compact_by_default) else None
    found = ReplyWait(
        status="replied" if answers.reply else "no_reply_yet",
        reply=await emails.email(call.store, answers.reply, view) if answers.reply else None,
        waited_ms=waited_ms,
        skipped=answers.skipped,
    )
    email = await call.db.read(visible_sent, call.scope, email.message.id)
    if warning := waiting.warning_about(email, answers.reply):
        found.warning = warning
    return found


@operation("GET", "/sent-emails", "sent.list", "read", everyday=True)
async def sent_list(call: Call, arguments: ListSent) -> SentPage:
    """List sent emails, newest first, with each recipient's outcome and without bodies."""
    wanted = Filter(
        call.scope.within([arguments.inbox_id]) if arguments.inbox_id else call.scope,
        direction="outbound",
        statuses=[arguments.status] if arguments.status else get_args(SentStatus),
        recipient=address_key(arguments.to) if arguments.to else None,
    )
    if arguments.tag:
        name, *value = re.split("[:=]", arguments.tag, maxsplit=1)
        wanted.also.append(sent.tagged(name, *value))
    if arguments.created_at_gte:
        wanted.bounds.append(("created_at", ">=", clock.from_datetime(arguments.created_at_gte)))
    if arguments.created_at_lte:
        wanted.bounds.append(("created_at", "<=", clock.from_datetime(arguments.created_at_lte)))
    page, cursor = await sorted_page(call, wanted, "-received_at", arguments)
    found = await call.db.read(sent.of_messages, page)
    return SentPage(
        items=[SentSummary.model_validate(views.summary_fields(one)) for one in found], cursor=cursor
    )


@operation("GET", "/sent-emails/{id}", "sent.show", "read", everyday=True)
async def sent_get(call: Call, arguments: GetSent) -> SentEmail:
    """Read a sent email, and whether each recipient's server took it."""
    email = await call.db.read(visible_sent, call.scope, arguments.id)
    is_compact = arguments.is_compact(call.compact_by_default)
    return SentEmail.model_validate(await views.whole_fields(call.store, email, is_compact=is_compact))


@operation("POST", "/sent-emails/{id}/cancel", "sent.cancel", "write")
async def sent_cancel(call: Call, arguments: ById) -> SentSummary:
    """Cancel a scheduled email before it is due."""

    async def cancel(tx: Transaction) -> Sent:
        email = await visible_sent(tx, call.scope, arguments.id)
        if email.status != "scheduled":
            raise invalid(
                f"Only a scheduled email can be canceled, and this is {email.status}.", "invalid_state"
            )
        await queueing.cancel(tx, email)
        return email

    return SentSummary.model_validate(views.summary_fields(await call.db.write(cancel)))


@operation("GET", "/sent-emails/{id}/reply", REPLY_PERMISSION, "read", everyday=True)
async def sent_await_reply(call: Call, arguments: AwaitReply) -> ReplyWait:
    """Wait for a person's answer to a sent email, not an auto-reply. If `no_reply_yet`, call again."""
    email = await call.db.read(visible_sent, call.scope, arguments.id)
    return await reply_wait(call, email, arguments.timeout, arguments)
