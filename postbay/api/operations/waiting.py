"""Waiting for an email."""

from dataclasses import replace

from postbay import clock
from postbay.api.arguments import USUAL_TIMEOUT, Line, Timeout
from postbay.api.operation import Call, operation
from postbay.api.operations.email_filters import EmailViewed, SearchFilters, read_since, since_cursor
from postbay.api.pacing import paced
from postbay.errors import invalid
from postbay.storage import approvals
from postbay.storage.filters import Filter, Order
from postbay.storage.finding import Finder
from postbay.storage.messages import Message
from postbay.storage.transaction import Transaction, last_number
from postbay.views import emails as views
from postbay.views.base import View
from postbay.views.email import Email, EmailSummary

_RECENT_SECONDS = 300
_MAX_HELD = 10


class WaitForEmail(EmailViewed, SearchFilters):
    since: Line | None = None
    """The cursor from inboxes_create or the last wait, `start` or `now`: only mail approved after it."""
    timeout: Timeout = USUAL_TIMEOUT
    """Seconds to wait."""


class AwaitedEmail(View):
    email: Email | None
    """Null when none came in time."""
    cursor: str
    """Pass it as `since` to wait for the next."""
    held: list[EmailSummary] | None = None
    """After a timeout: matches that were held or rejected, newest first."""


class _Watch:
    """Goes through the mail after a commit number, looking at none twice."""

    def __init__(self, call: Call, wanted: Filter, position: int) -> None:
        self.position = position
        self._call = call
        self._wanted = wanted

    async def next(self) -> Message | None:
        return await self._look(self._wanted, newest=False)

    async def newest_since(self, moment: int) -> Message | None:
        return await self._look(self._wanted.and_within(("approved_at", ">=", moment)), newest=True)

    async def _look(self, wanted: Filter, *, newest: bool) -> Message | None:
        call, indexed = self._call, None
        wanted = replace(wanted, approved=True).and_within(("seq", ">", self.position))
        if wanted.terms:  # the position must not pass mail that the index lacks
            indexed = await call.db.read(last_number)
            await call.store.indexer.catch_up()
            wanted = wanted.and_within(("seq", "<=", indexed))

        async def read(tx: Transaction) -> tuple[Message | None, int]:
            for message in await Finder(tx, call.store.index, wanted).page(Order("seq", newest), 1):
                return message, message.seq
            return None, await last_number(tx) if indexed is None else indexed

        found, self.position = await call.db.read(read)
        return found


@operation("GET", "/emails/wait", "emails.wait", "read", everyday=True)
async def emails_wait(call: Call, arguments: WaitForEmail) -> AwaitedEmail:
    """Wait for an email that matches the filters, such as a sign-up code, and return it with its `codes`.

    Without `since`, a match from the last five minutes is returned at once. If `email` is null, see `held`,
    or call again with `cursor` as `since`.
    """
    if arguments.status not in (None, "approved") or arguments.processed_at_gte or arguments.processed_at_lte:
        raise invalid("A wait ends on approval, whatever follows. Leave out `status` and `processed_at_…`.")
    wanted = replace(arguments.to_filter(call.scope), statuses=(), also=[approvals.NOT_IMPORTED])
    message = None
    if arguments.since is None:
        recently = clock.after(-_RECENT_SECONDS)
        start = await call.db.read(approvals.number_before, recently)
        watch = _Watch(call, wanted, start)
        message = await watch.newest_since(recently)
    else:
        start = await call.db.read(last_number) if arguments.since == "now" else read_since(arguments.since)
        watch = _Watch(call, wanted, start)
    if message is None:
        hears_all_mail = wanted.recipient is None and wanted.scope.topic == wanted.scope.workspace_id
        look = paced(watch.next) if hears_all_mail else watch.next
        message = await call.db.wakeups.until(approvals.topic(wanted), arguments.timeout, look)
    cursor = since_cursor(watch.position)
    if message is None:
        return AwaitedEmail(email=None, cursor=cursor, held=await _held(call, wanted, start))
    view = arguments.compact_view(call.compact_by_default)
    return AwaitedEmail(email=await views.email(call.store, message, view), cursor=cursor)


async def _held(call: Call, wanted: Filter, start: int) -> list[EmailSummary]:
    unapproved = replace(wanted, approved=False).and_within(("seq", ">", start))
    found = await call.db.read(
        lambda tx: Finder(tx, call.store.index, unapproved).page(Order("seq"), _MAX_HELD)
    )
    summaries = [views.email_summary(message, is_compact=True) for message in found]
    for summary in summaries:  # enough to tell why, but the text of such mail reaches no wait
        summary.snippet = ""
    return summaries
