"""The arguments that choose emails, shared by listing, searching and waiting."""

from typing import Annotated, Literal

from pydantic import Field

from postbay import clock
from postbay.api.arguments import Arguments, Id, Line, Moment, Viewed, make_cursor, read_cursor
from postbay.mail.domains import address_key
from postbay.storage.filters import Bound, Column, Filter, Order
from postbay.storage.scope import Scope
from postbay.storage.search.query import parse_query
from postbay.views.email import EmailStatus
from postbay.views.emails import Compact

Sort = Literal["received_at", "-received_at", "created_at", "-created_at", "processed_at", "-processed_at"]

_COLUMNS: dict[str, Column] = {
    "received_at": "key",
    "created_at": "created_at",
    "processed_at": "processed_at",
}
_SINCE = "since"


def order_of(sort: Sort) -> Order:
    return Order(_COLUMNS[sort.removeprefix("-")], descending=sort.startswith("-"))


def since_cursor(number: int) -> str:
    return make_cursor(_SINCE, number)


def read_since(since: str) -> int:
    return 0 if since == "start" else read_cursor(since, _SINCE)[0]


def _address(typed: str | None) -> str | None:
    # No address holds a bare space: it is a `+` that was typed into a URL.
    return typed and address_key(typed if '"' in typed else typed.strip().replace(" ", "+"))


class EmailFilters(Arguments):
    status: EmailStatus | None = None
    inbox_id: Id | None = None
    agent_id: Id | None = None
    domain_id: Id | None = None
    message_id: Line | None = None
    """The Message-ID header, with or without its angle brackets."""
    sender: Line | None = Field(None, alias="from")
    """The From address, exactly, ignoring case."""
    to: Line | None = None
    """An address in To, Cc or the envelope, tag included, ignoring case."""
    received_at_gte: Moment | None = None
    received_at_lte: Moment | None = None
    created_at_gte: Moment | None = None
    created_at_lte: Moment | None = None
    processed_at_gte: Moment | None = None
    processed_at_lte: Moment | None = None

    def to_filter(self, scope: Scope) -> Filter:
        bounds: list[Bound] = []
        for name, column in _COLUMNS.items():
            if earliest := getattr(self, f"{name}_gte"):
                bounds.append((column, ">=", clock.from_datetime(earliest)))
            if latest := getattr(self, f"{name}_lte"):
                bounds.append((column, "<=", clock.from_datetime(latest)))
        return Filter(
            scope.within([self.inbox_id]) if self.inbox_id else scope,
            statuses=[self.status] if self.status else [],
            agent_id=self.agent_id,
            domain_id=self.domain_id,
            message_id=self.message_id and self.message_id.strip().removeprefix("<").removesuffix(">"),
            sender=_address(self.sender),
            recipient=_address(self.to),
            bounds=bounds,
        )


class SearchFilters(EmailFilters):
    q: Line = ""
    """Words, "a phrase", prefix*, -not, from:, to:, subject:, filename:, has:attachment, before:, after:."""
    subject: Line = ""
    """Words that the subject must have."""
    body: Line = ""
    """Words that the text must have."""
    has_attachment: bool | None = None
    sender_verified: bool | None = None

    def to_filter(self, scope: Scope) -> Filter:
        wanted = super().to_filter(scope)
        wanted.has_attachment, wanted.sender_verified = self.has_attachment, self.sender_verified
        for query in (
            parse_query(self.q),
            parse_query(self.subject, "subject"),
            parse_query(self.body, "body"),
        ):
            wanted.narrow(query)
        return wanted


class EmailViewed(Viewed):
    links: Annotated[str, Field(pattern=r"^(all|[0-9]{1,6}(,[0-9]{1,6}){0,199})$")] | None = None
    """In the compact view, `all` or numbers such as `1,3`: also return those links' URLs."""

    def compact_view(self, by_default: bool, offset: int = 0) -> Compact | None:
        if not self.is_compact(by_default or bool(self.links)):
            return None
        if self.links == "all":
            return Compact(offset, "all")
        return Compact(offset, {int(n) for n in self.links.split(",")} if self.links else ())
