"""Listing, reading, downloading and deleting received mail."""

from postbay.api.arguments import ById, Line, Offset, Paged, Viewed, make_cursor, read_cursor
from postbay.api.operation import Call, operation
from postbay.api.operations.email_filters import (
    EmailFilters,
    EmailViewed,
    Sort,
    order_of,
    read_since,
    since_cursor,
)
from postbay.errors import invalid, not_found
from postbay.storage import deletion, messages
from postbay.storage.filters import Filter, Order
from postbay.storage.finding import Finder
from postbay.storage.messages import Direction, Message
from postbay.storage.scope import Scope
from postbay.storage.transaction import Transaction, last_number
from postbay.views import emails as views
from postbay.views.base import Page, Time, View
from postbay.views.email import Email, EmailSummary

_EML_LINK_SECONDS = 60


class ListEmails(Viewed, Paged, EmailFilters):
    sort: Sort | None = None
    """Newest received first by default; `-` means descending."""
    since: Line | None = None
    """`start`, or the cursor of an earlier call with `since`: newer mail, oldest first, skipping none."""


class GetEmail(EmailViewed, ById):
    offset: Offset = 0
    """In the compact view, where in the text to start."""


class EmailPage(Page):
    items: list[EmailSummary]


class DownloadLink(View):
    url: str
    expires_at: Time


async def visible_email(
    tx: Transaction, scope: Scope, email_id: str, direction: Direction = "inbound"
) -> Message:
    message = await messages.by_id(tx, scope, email_id)
    if message is None or message.direction != direction:
        raise not_found("email" if direction == "inbound" else "sent email")
    return message


async def sorted_page(
    call: Call, wanted: Filter, sort: Sort, paging: Paged
) -> tuple[list[Message], str | None]:
    order, after = order_of(sort), None
    if paging.cursor:
        value, key = read_cursor(paging.cursor, sort, 2)
        after = (value, key)
    found = await call.db.read(
        lambda tx: Finder(tx, call.store.index, wanted).page(order, paging.limit + 1, after)
    )
    more = len(found) > paging.limit
    return found[: paging.limit], make_cursor(sort, *order.position_of(found[-2])) if more else None


async def page_since(call: Call, wanted: Filter, number: int, limit: int) -> tuple[list[Message], int]:
    """The messages after a commit number, and the number to go on from."""

    async def read(tx: Transaction) -> tuple[list[Message], int]:
        found = await Finder(tx, call.store.index, wanted.and_within(("seq", ">", number))).page(
            Order("seq", descending=False), limit
        )
        return found, found[-1].seq if len(found) == limit else await last_number(tx)

    return await call.db.read(read)


@operation("GET", "/emails", "emails.list", "read", everyday=True)
async def emails_list(call: Call, arguments: ListEmails) -> EmailPage:
    """List received emails, newest first, without bodies. To look for words, use emails_search."""
    wanted, is_compact = arguments.to_filter(call.scope), arguments.is_compact(call.compact_by_default)
    if is_compact and not arguments.status:
        wanted.approved = True
    cursor: str | None
    if arguments.since is None:
        found, cursor = await sorted_page(call, wanted, arguments.sort or "-received_at", arguments)
    elif arguments.sort:
        raise invalid("`since` gives mail in the order in which it arrived. Leave out `sort`.")
    else:
        found, number = await page_since(
            call, wanted, read_since(arguments.cursor or arguments.since), arguments.limit
        )
        cursor = since_cursor(number)
    return EmailPage(items=[views.email_summary(one, is_compact=is_compact) for one in found], cursor=cursor)


@operation("GET", "/emails/{id}", "emails.show", "read", everyday=True)
async def emails_get(call: Call, arguments: GetEmail) -> Email:
    """Read one received email: its text, attachments, one-time codes and whether its sender is verified."""

    async def load(tx: Transaction) -> views.Loaded:
        return await views.load(tx, await visible_email(tx, call.scope, arguments.id))

    view = arguments.compact_view(call.compact_by_default, arguments.offset)
    return await views.loaded_email(call.store, await call.db.read(load), view)


@operation("GET", "/emails/{id}/eml", "emails.download", "read", everyday=True)
async def emails_download_eml(call: Call, arguments: ById) -> DownloadLink:
    """Get a link to the raw message, as received. It needs no key, lasts 60 seconds and works once."""
    message = await call.db.read(visible_email, call.scope, arguments.id)
    url, expires_at = call.services.links.issue(
        call.base_url, message.id, None, seconds=_EML_LINK_SECONDS, once=True, key_id=call.caller.key_id
    )
    return DownloadLink.model_validate({"url": url, "expires_at": expires_at})


@operation("DELETE", "/emails/{id}", "emails.delete", "write", status=204, everyday=True)
async def emails_delete(call: Call, arguments: ById) -> None:
    """Delete a received email. It is gone from every list, search, conversation and link."""

    async def delete(tx: Transaction) -> None:
        await deletion.delete(tx, [await visible_email(tx, call.scope, arguments.id)])

    await call.db.write(delete)
