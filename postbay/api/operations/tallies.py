"""Counting received mail."""

from typing import Annotated, get_args

from pydantic import Field

from postbay import clock
from postbay.api.arguments import USUAL_TIMEOUT, Arguments, Line, Timeout, make_cursor, read_cursor
from postbay.api.operation import Call, operation
from postbay.storage import tallies
from postbay.storage.scope import Scope
from postbay.storage.transaction import Transaction, last_number
from postbay.storage.wakeups import wait_for_event
from postbay.views.base import Time, View
from postbay.views.email import EmailStatus

MAX_COUNTED = 1000
_CURSOR = "counts"


class CountProblems(Arguments):
    since: Line | None = None
    """The cursor of an earlier call: first wait until mail may have arrived or changed."""
    timeout: Timeout = USUAL_TIMEOUT


class ProblemCounts(View):
    held: int
    rejected: int
    failed: int
    cursor: str


class CountHours(Arguments):
    hours: Annotated[int, Field(ge=1, le=168)] = 24


class Hour(View):
    start: Time
    counts: dict[EmailStatus, int]


class Hours(View):
    hours: list[Hour]
    """Oldest first, ending with the current one."""


async def _problem_counts(tx: Transaction, scope: Scope) -> ProblemCounts:
    return ProblemCounts(
        held=await tallies.with_status(tx, scope, "received", MAX_COUNTED),
        rejected=await tallies.with_status(tx, scope, "rejected", MAX_COUNTED),
        failed=await tallies.with_status(tx, scope, "failed", MAX_COUNTED),
        cursor=make_cursor(_CURSOR, await last_number(tx)),
    )


@operation("GET", "/status/counts", "emails.list", "read")
async def status_counts(call: Call, arguments: CountProblems) -> ProblemCounts:
    """Count the emails that are held, rejected or failed, up to 1,000 of each."""
    if arguments.since:
        (number,) = read_cursor(arguments.since, _CURSOR)
        with call.db.wakeups.watch(call.scope.topic) as changed:
            if number == await call.db.read(last_number) and not call.db.wakeups.closing:
                await wait_for_event(changed, arguments.timeout)
    return await call.db.read(_problem_counts, call.scope)


@operation("GET", "/status/hourly", "emails.list", "read")
async def status_hourly(call: Call, arguments: CountHours) -> Hours:
    """Count the emails received in each of the last hours, by their status now."""
    current = clock.now() // clock.HOUR
    starts = [hour * clock.HOUR for hour in range(current - arguments.hours + 1, current + 1)]

    async def count(tx: Transaction) -> dict[str, list[int]]:
        return {one: await tallies.per_hour(tx, call.scope, one, starts) for one in get_args(EmailStatus)}

    by_status = await call.db.read(count)
    hours = [
        {"start": start, "counts": {status: counts[place] for status, counts in by_status.items()}}
        for place, start in enumerate(starts)
    ]
    return Hours.model_validate({"hours": hours})
