"""Which messages are wanted, and in what order."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from postbay import clock
from postbay.storage.messages import Direction, Message
from postbay.storage.scope import Scope
from postbay.storage.search.index import Sql
from postbay.storage.search.query import Query, Term

_CLOCK_SKEW = 60 * clock.SECOND  # between nodes
_ENDED = {"processed", "failed"}

Column = Literal["key", "created_at", "processed_at", "approved_at", "seq"]
Bound = tuple[Column, Literal["<", "<=", ">=", ">"], int]


@dataclass(slots=True)
class Filter:
    scope: Scope
    direction: Direction = "inbound"
    statuses: Sequence[str] = ()
    approved: bool | None = None  # has ever been, whatever its state by now
    agent_id: str | None = None
    domain_id: str | None = None
    thread_id: str | None = None
    message_id: str | None = None
    sender: str | None = None
    recipient: str | None = None
    sender_verified: bool | None = None
    has_attachment: bool | None = None
    bounds: list[Bound] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)
    also: list[Sql] = field(default_factory=list)  # further conditions on `m`

    def and_within(self, bound: Bound) -> Filter:
        return replace(self, bounds=[*self.bounds, bound])

    def narrow(self, query: Query) -> None:
        self.terms += query.terms
        if query.has_attachment is not None:
            self.has_attachment = query.has_attachment
        if query.not_before is not None:
            self.bounds.append(("key", ">=", query.not_before))
        if query.before is not None:
            self.bounds.append(("key", "<", query.before))


@dataclass(frozen=True, slots=True)
class Order:
    column: Column = "key"
    descending: bool = True

    @property
    def beyond(self) -> Literal["<", ">"]:
        return "<" if self.descending else ">"

    def position_of(self, message: Message) -> tuple[int, int]:
        return getattr(message, self.column), message.key

    def clause(self, key: str = "key") -> str:
        # `seq` is unique, and its indexes do not hold the key.
        columns = {"key": [key], "seq": ["seq"]}.get(self.column, [self.column, key])
        return "ORDER BY " + ", ".join(f"{column} DESC" if self.descending else column for column in columns)


def implied_bounds(wanted: Filter, order: Order) -> list[Bound]:
    """They let one index skip what a condition on another column rules out."""
    bounds: list[Bound] = []
    for column, comparison, moment in wanted.bounds:  # mail is received, then stored, then processed
        if comparison[0] == "<" and column == "processed_at":
            bounds += [(column, ">", 0), ("key", "<", moment + _CLOCK_SKEW)]
        elif comparison[0] == "<" and column == "created_at":
            bounds.append(("key", "<=", moment))
        elif comparison[0] == ">" and column == "key" and order.column == "created_at":
            bounds.append(("created_at", ">=", moment))
    if order.column == "processed_at" and wanted.direction == "inbound" and len(wanted.statuses) == 1:
        bounds.append(("processed_at", ">" if wanted.statuses[0] in _ENDED else "<=", 0))
    return bounds


def limits(bounds: Sequence[Bound], column: Column, table: str = "") -> list[Sql]:
    """Only the tightest at each end, because SQLite seeks by whichever it meets first."""
    own = [(test, at) for name, test, at in bounds if name == column]
    lower = max([at + (test == ">") for test, at in own if test[0] == ">"], default=None)
    upper = min([at - (test == "<") for test, at in own if test[0] == "<"], default=None)
    ends = [("=", lower)] if lower == upper else [(">=", lower), ("<=", upper)]
    return [Sql(f"{table}{column} {test} ?", [at]) for test, at in ends if at is not None]
