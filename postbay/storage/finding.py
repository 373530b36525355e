"""Lists and searches messages, leading with whichever index leaves the fewest rows to look at."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from postbay import clock
from postbay.storage import leads, messages
from postbay.storage.leads import FEW, Lead, all_of, at_most, count_up_to, narrowed, span_of
from postbay.storage.messages import Direction, Message
from postbay.storage.scope import Scope
from postbay.storage.search.index import Sql, TextIndex
from postbay.storage.search.query import Query, Term
from postbay.storage.transaction import Transaction, marks

MAX_RANKED = 10_000
MAX_COUNTED = 50_000
_PROBES = 100  # asking the text index about one key costs as much as reading a thousand of its matches
_FACETS = ("status", "inbox_id", "sender", "sender_verified", "has_attachment")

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

    def and_within(self, bound: Bound) -> "Filter":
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

    def position_of(self, message: Message) -> tuple[int, int]:
        return getattr(message, self.column), message.key


def _bounds_of(wanted: Filter) -> list[Bound]:
    """With those that follow: mail is received, then stored, then processed, perhaps by another clock."""
    bounds = list(wanted.bounds)
    for column, comparison, moment in wanted.bounds:
        if comparison[0] == "<" and column == "processed_at":
            bounds += [(column, ">", 0), ("key", "<", moment + 60 * clock.SECOND)]
        elif comparison[0] == "<" and column == "created_at":
            bounds.append(("key", "<=", moment))
    return bounds


class Finder:
    """For one question."""

    def __init__(self, tx: Transaction, index: TextIndex, wanted: Filter) -> None:
        self._tx = tx
        self._index = index
        self._wanted = wanted
        self._bounds = _bounds_of(wanted)
        self._leads: list[Lead] = []  # roughly the most telling first
        self._text: Lead | None = None
        self._inboxes: Sql | None = None  # every order has an index that begins with the inbox
        self._add_leads()

    async def page(self, order: Order, limit: int, after: tuple[int, int] | None = None) -> list[Message]:
        """Reads ever longer windows in this order, until one fills the page or a lead proves shorter."""
        if after and order.column == "key":
            self._bounds.append(("key", "<" if order.descending else ">", after[1]))
            after = None
        most = 2 * limit
        while True:
            window = self._window(order, after, most)
            lead, size = await self._shortest(most, but=window)
            rows = await self._rows(lead or window, self._beyond(order, after), may_probe=size < _PROBES)
            ordering = _ordering(order, "leading_index.key")
            keys = await self._tx.rows(
                f"SELECT m.key {rows.text} {ordering} LIMIT ?", *rows.parameters, limit
            )
            if lead or len(keys) == limit or await self._count(window, most) < most:
                return await messages.by_keys(self._tx, [row[0] for row in keys])
            if most < FEW // 4 <= 4 * most:
                await self._skip_what_leads_rule_out()
            most *= 4

    async def most_relevant(self, limit: int, offset: int) -> list[Message]:
        """Ranks the newest MAX_RANKED matches."""
        assert self._text
        lead, _ = await self._shortest(MAX_RANKED, but=self._text)
        scored = leads.text_matches(self._index, self._wanted.scope, self._wanted.terms, scored=True)
        rows = await self._rows(replace(self._text, keys=scored), [self._among(lead)] if lead else [])
        newest = f"SELECT m.key, score {rows.text} ORDER BY leading_index.key DESC LIMIT {MAX_RANKED}"
        sql = f"SELECT key FROM ({newest}) AS newest ORDER BY score DESC, key DESC LIMIT ? OFFSET ?"
        keys = await self._tx.rows(sql, *rows.parameters, limit, offset)
        return await messages.by_keys(self._tx, [row[0] for row in keys])

    async def facets(self) -> dict[str, Counter[object]]:
        """How often each value occurs among the newest MAX_COUNTED matches."""
        lead, size = await self._shortest(MAX_COUNTED)
        rows = await self._rows(lead or self._in_key_order(), may_probe=size < _PROBES)
        columns = ", ".join(_FACETS)
        values = "status, inbox_id, sender, sender_verified, attachment_count > 0 AS has_attachment"
        newest = f"SELECT {values} {rows.text} ORDER BY leading_index.key DESC LIMIT {MAX_COUNTED}"
        sql = f"SELECT {columns}, count(*) FROM ({newest}) AS newest GROUP BY {columns}"
        counts = {name: Counter[object]() for name in _FACETS}
        for *found, count in await self._tx.rows(sql, *rows.parameters):
            for seen, value in zip(counts.values(), found, strict=True):
                seen[bool(value) if isinstance(value, int) else value] += count
        return counts

    def _add_leads(self) -> None:
        wanted, scope = self._wanted, self._wanted.scope
        if any(not term.excluded for term in wanted.terms):
            found = leads.text_matches(self._index, scope, wanted.terms)
            self._text = self._add_subquery(found, in_key_order=self._index.gives_keys_in_order)
        for column in "message_id", "thread_id", "sender":
            if (value := getattr(wanted, column)) is not None:
                self._add_condition(f"{column} = ?", value)
        if wanted.recipient is not None:
            to = "SELECT message_key AS key FROM recipients WHERE address = ?"
            self._add_subquery(Sql(to, [wanted.recipient]))
        if wanted.agent_id:
            self._add_condition("agent_id = ?", wanted.agent_id)
        if scope.inbox_ids is not None:
            self._inboxes = self._add_condition(f"inbox_id IN ({marks(scope.inbox_ids)})", *scope.inbox_ids)
        if wanted.domain_id:
            of_domain = "inbox_id IN (SELECT id FROM inboxes WHERE domain_id = ?)"
            self._inboxes = self._inboxes or Sql(of_domain, [wanted.domain_id])
            self._add_condition(of_domain, wanted.domain_id)
        if wanted.statuses:
            live = "workspace_id = ? AND direction = ? AND deleted_at IS NULL"
            values = *wanted.statuses, scope.workspace_id, wanted.direction
            self._add_condition(f"status IN ({marks(wanted.statuses)}) AND {live}", *values)
        if wanted.has_attachment:
            self._add_condition("attachment_count > 0")
        if wanted.sender_verified is False:
            self._add_condition("sender_verified = 0")
        self._add_condition("workspace_id = ?", scope.workspace_id)
        for column in sorted({bound[0] for bound in self._bounds} - {"key", "approved_at"}):
            within = all_of(self._limits(column))
            keys = f"SELECT {self._tx.unindexed('key')} AS key FROM messages WHERE {within.text}"
            self._leads.append(Lead(Sql(keys, within.parameters), within, in_key_order=False))

    def _add_subquery(self, keys: Sql, *, in_key_order: bool = True) -> Lead:
        check = f"EXISTS (SELECT 1 FROM ({keys.text}) AS found WHERE found.key = m.key)"
        self._leads.append(Lead(keys, Sql(check, keys.parameters), in_key_order))
        return self._leads[-1]

    def _add_condition(self, test: str, *values: object) -> Sql:
        self._leads.append(Lead(Sql(f"SELECT key FROM messages WHERE {test}", values), Sql(test, values)))
        return self._leads[-1].check

    def _limits(self, column: Column, written: str | None = None) -> list[Sql]:
        """The tightest at each end: SQLite seeks by whichever it meets first."""
        bounds = [(at, test) for name, test, at in self._bounds if name == column]
        lower = max([at + (test == ">") for at, test in bounds if test[0] == ">"], default=None)
        upper = min([at - (test == "<") for at, test in bounds if test[0] == "<"], default=None)
        ends = (">=", lower), ("<=", upper)
        return [Sql(f"{written or column} {test} ?", [at]) for test, at in ends if at is not None]

    def _beyond(self, order: Order, after: tuple[int, int] | None) -> list[Sql]:
        test = f"(m.{order.column}, m.key) {'<' if order.descending else '>'} (?, ?)"
        return [Sql(test, after)] if after else []

    def _in_key_order(self) -> Lead:
        return next(lead for lead in self._leads if lead.in_key_order)

    def _window(self, order: Order, after: tuple[int, int] | None, most: int) -> Lead:
        """The next keys in this order, read from one index alone."""
        if order.column == "key":
            lead = self._in_key_order()
            keys, check = narrowed(lead.keys, self._limits("key")), lead.check
        else:
            check = self._inboxes or all_of([])
            limits = [*self._limits(order.column), *self._limits("key", self._tx.unindexed("key"))]
            where = all_of([check, *self._beyond(order, after), *limits])
            keys = Sql(f"SELECT key FROM messages m WHERE {where.text}", where.parameters)
        ordered = Sql(f"{keys.text} {_ordering(order, 'key')}", keys.parameters)
        return Lead(at_most(ordered, most), check, in_key_order=False)

    async def _count(self, lead: Lead, most: int) -> int:
        return await count_up_to(self._tx, narrowed(lead.keys, []), most)

    async def _shortest(self, most: int, but: Lead | None = None) -> tuple[Lead | None, int]:
        """Of the leads with fewer keys than that. Also how many it has."""
        shortest = None
        for lead in reversed(self._leads):
            if but and lead.check is but.check:
                continue
            keys = narrowed(lead.keys, self._limits("key") if lead.in_key_order else [])
            if (count := await count_up_to(self._tx, keys, most)) < most:
                # The limit has it fetched whole and then sorted, so the planner cannot stray.
                shortest = replace(lead, keys=keys if lead.in_key_order else at_most(keys, most))
                most = count
        return shortest, most if shortest else _PROBES

    async def _skip_what_leads_rule_out(self) -> None:
        """Mail that matches may lie far back, as that of a sender who has gone quiet does."""
        for lead in self._leads:
            lowest, highest = await span_of(self._tx, lead)
            self._bounds += [("key", ">=", lowest), ("key", "<=", highest)]

    def _among(self, lead: Lead) -> Sql:
        return Sql(f"{self._tx.unindexed('leading_index.key')} IN ({lead.keys.text})", lead.keys.parameters)

    async def _rows(self, lead: Lead, more: Sequence[Sql] = (), *, may_probe: bool = False) -> Sql:
        """FROM and WHERE. SQLite takes the tables of a CROSS JOIN in the order written."""
        wanted, text = self._wanted, self._text
        conditions = [*more, *self._checks()]
        if text is None and wanted.terms:
            span = [Sql("key BETWEEN ? AND ?", await span_of(self._tx, lead))]
            conditions += [leads.without_text(self._index, wanted.scope, one, span) for one in wanted.terms]
        elif text and text.in_key_order and text.check is not lead.check and not may_probe:
            conditions += [Sql("leading_index.key BETWEEN ? AND ?", await span_of(self._tx, lead))]
            conditions, lead = [self._among(lead), *conditions], text
        conditions += [other.check for other in reversed(self._leads) if other.check is not lead.check]
        where = all_of(conditions)
        source = f"FROM ({lead.keys.text}) AS leading_index CROSS JOIN messages m"
        return Sql(
            f"{source} WHERE m.key = leading_index.key AND {where.text}",
            [*lead.keys.parameters, *where.parameters],
        )

    def _checks(self) -> list[Sql]:
        """The conditions that are no lead."""
        wanted = self._wanted
        checks = [Sql("m.deleted_at IS NULL AND m.direction = ?", [wanted.direction]), *wanted.also]
        checks += [*self._limits("key", "leading_index.key"), *self._limits("approved_at")]
        if wanted.approved is not None:
            checks.append(Sql(f"m.approved_at IS {'NOT ' if wanted.approved else ''}NULL"))
        if wanted.sender_verified:
            checks.append(Sql("m.sender_verified = 1"))
        if wanted.has_attachment is False:
            checks.append(Sql("m.attachment_count = 0"))
        return checks


def _ordering(order: Order, key: str) -> str:
    # `seq` is unique, and its indexes do not hold the key.
    columns = {"key": [key], "seq": ["seq"]}.get(order.column, [order.column, key])
    return "ORDER BY " + ", ".join(f"{column} DESC" if order.descending else column for column in columns)
