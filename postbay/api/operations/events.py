"""The feed of everything that happened."""

from typing import Annotated, Literal

from pydantic import Field
from pydantic_core import from_json

from postbay.api.arguments import USUAL_TIMEOUT, Id, Line, Paged, Timeout, make_cursor, read_cursor
from postbay.api.operation import Call, operation
from postbay.api.pacing import paced
from postbay.errors import invalid
from postbay.storage import events
from postbay.storage.events import EventFilter
from postbay.storage.transaction import Transaction, last_number
from postbay.views.events import Event, EventPage

_TYPE = r"[a-z]{1,30}(\.[a-z_]{1,40})?"
_KIND = "events"


class ListEvents(Paged):
    since: Line | None = None
    """`start`, `now` or a cursor: follow the feed from there, waiting if nothing is new."""
    timeout: Timeout | None = None
    """Seconds to wait for an event: by default 25 with `since`, else none."""
    email_id: Id | None = None
    """One email's timeline."""
    inbox_id: Id | None = None
    type: Annotated[str, Field(pattern=rf"^{_TYPE}(,{_TYPE}){{0,19}}$")] | None = None
    """Such as `smtp.refused`, or `email` for all of a kind. Several, with commas between."""
    order: Literal["oldest", "newest"] = "oldest"


def _view(event: events.Event) -> Event:
    fields = {name: getattr(event, name) for name in ("type", "created_at", "inbox_id", "email_id")}
    return Event(**fields, data=from_json(event.data), cursor=make_cursor(_KIND, event.seq))


def _page(found: list[events.Event], limit: int, end_cursor: str | None) -> EventPage:
    items, has_more = [_view(event) for event in found[:limit]], len(found) > limit
    return EventPage(items=items, cursor=items[-1].cursor if has_more else end_cursor, has_more=has_more)


@operation("GET", "/events", "events.list", "read")
async def events_list(call: Call, arguments: ListEvents) -> EventPage:
    """List what happened, in order: mail received, held, rejected or refused at SMTP, and each attempt on it.

    To learn where an email went, give `email_id`, or `type=smtp.refused` if it never arrived.
    """
    wanted = EventFilter(
        call.scope.within([arguments.inbox_id]) if arguments.inbox_id else call.scope,
        with_unowned=call.caller.is_operator and not arguments.inbox_id,
        email_id=arguments.email_id,
        types=arguments.type.split(",") if arguments.type else (),
    )
    if arguments.order == "oldest":
        return await _follow(call, wanted, arguments)
    if arguments.since or arguments.timeout:
        raise invalid("`since` and `timeout` follow the feed oldest first. Leave out `order`.")
    before = read_cursor(arguments.cursor, _KIND)[0] if arguments.cursor else 2**62
    found = await call.db.read(events.page, wanted, before, arguments.limit + 1, newest_first=True)
    return _page(found, arguments.limit, None)


async def _follow(call: Call, wanted: EventFilter, arguments: ListEvents) -> EventPage:
    start = arguments.cursor or arguments.since or "start"
    if start == "now":
        position = await call.db.read(last_number)
    else:
        position = 0 if start == "start" else read_cursor(start, _KIND)[0]

    async def read(tx: Transaction) -> tuple[list[events.Event], int]:
        return await events.page(tx, wanted, position, arguments.limit + 1), await last_number(tx)

    async def look() -> list[events.Event] | None:
        nonlocal position
        found, position = await call.db.read(read)
        return found or None

    usual = USUAL_TIMEOUT if arguments.since else 0
    timeout = usual if arguments.timeout is None else arguments.timeout
    found = await call.db.wakeups.until(wanted.topic, timeout, paced(look))
    return _page(found or [], arguments.limit, make_cursor(_KIND, position))
