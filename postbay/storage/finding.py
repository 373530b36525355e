"""Lists and searches messages, leading with whichever index leaves the fewest rows to look at."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from postbay import clock
from postbay.storage import messages
from postbay.storage.messages import Direction, Message
from postbay.storage.scope import Scope
from postbay.storage.search.index import Sql, TextIndex, scope_word
from postbay.storage.search.query import Query, Term
from postbay.storage.transaction import Transaction, marks

MAX_RANKED = 10_000
MAX_COUNTED = 100_000
FEW = 2000  # so few rows can be fetched whole and sorted
_MAX_SCOPE_WORDS = 50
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


@dataclass(frozen=True, slots=True)
class _Lead:
    """A condition with an index behind it."""

    keys: Sql  # selects `key` from that index
    check: Sql  # tests the row `m` instead
    in_key_order: bool = True


def text_matches(index: TextIndex, scope: Scope, terms: Sequence[Term], *, scored: bool = False) -> Sql:
    narrow = scope.inbox_ids and len(scope.inbox_ids) <= _MAX_SCOPE_WORDS
    owners = scope.inbox_ids if narrow and scope.inbox_ids else [scope.workspace_id]
    return index.matches(terms, [scope_word(owner) for owner in owners], scored=scored)


def without_text(index: TextIndex, scope: Scope, term: Term) -> Sql:
    found = text_matches(index, scope, [replace(term, excluded=False)])
    return Sql(index.lacking("m.key", found.text), found.parameters)


async def count_up_to(tx: Transaction, rows: Sql, most: int) -> int:
    count: int = await tx.value(
        f"SELECT count(*) FROM ({rows.text} LIMIT {most}) AS counted", *rows.parameters
    )
    return count


async def is_few(tx: Transaction, rows: Sql) -> bool:
    return await count_up_to(tx, rows, FEW) < FEW


def all_of(conditions: Sequence[Sql]) -> Sql:
    parameters = [value for condition in conditions for value in condition.parameters]
    return Sql(" AND ".join(condition.text for condition in conditions), parameters)


class Finder:
    def __init__(self, tx: Transaction, index: TextIndex, wanted: Filter) -> None:
        self._tx = tx
        self._index = index
        self._wanted = wanted
        self._leads: list[_Lead] = []
        self._checks = [Sql("m.deleted_at IS NULL AND m.direction = ?", [wanted.direction]), *wanted.also]
        self._add_leads()
        self._add_checks()

    async def page(self, order: Order, limit: int, after: tuple[int, int] | None = None) -> list[Message]:
        lead = await self._choose_lead(order)
        direction, beyond = ("DESC", "<") if order.descending else ("ASC", ">")
        key = "m.key" if lead is None else "leading_index.key"
        columns = [key] if order.column == "key" else [f"m.{order.column}", key]
        conditions = []
        if after:
            position = after[-len(columns) :]
            conditions.append(Sql(f"({', '.join(columns)}) {beyond} ({marks(position)})", position))
        rows = self._rows(lead, conditions, ordered_by=order.column)
        ordering = ", ".join(f"{column} {direction}" for column in columns)
        keys = await self._tx.rows(
            f"SELECT m.key {rows.text} ORDER BY {ordering} LIMIT ?", *rows.parameters, limit
        )
        return await messages.by_keys(self._tx, [row[0] for row in keys])

    async def most_relevant(self, limit: int, offset: int) -> list[Message]:
        """Ranks the newest MAX_RANKED matches."""
        scored = text_matches(self._index, self._wanted.scope, self._wanted.terms, scored=True)
        self._leads[0] = replace(self._leads[0], keys=scored)
        rows = self._rows(self._leads[0])
        newest = f"SELECT m.key, score {rows.text} ORDER BY leading_index.key DESC LIMIT {MAX_RANKED}"
        sql = f"SELECT key FROM ({newest}) AS newest ORDER BY score DESC, key DESC LIMIT ? OFFSET ?"
        keys = await self._tx.rows(sql, *rows.parameters, limit, offset)
        return await messages.by_keys(self._tx, [row[0] for row in keys])

    async def facets(self) -> dict[str, dict[object, int]]:
        """How often each value occurs among the newest MAX_COUNTED matches."""
        rows = self._rows(await self._choose_lead(Order()))
        columns = ", ".join(_FACETS)
        values = "status, inbox_id, sender, sender_verified, attachment_count > 0 AS has_attachment"
        newest = f"SELECT {values} {rows.text} ORDER BY leading_index.key DESC LIMIT {MAX_COUNTED}"
        sql = f"SELECT {columns}, count(*) AS matches FROM ({newest}) AS newest GROUP BY {columns}"
        counts: dict[str, dict[object, int]] = {name: {} for name in _FACETS}
        for row in await self._tx.rows(sql, *rows.parameters):
            for name, seen in counts.items():
                value = bool(row[name]) if isinstance(row[name], int) else row[name]
                seen[value] = seen.get(value, 0) + row["matches"]
        return counts

    def _add_leads(self) -> None:
        """Roughly the most telling first, for when they all match many rows."""
        wanted = self._wanted
        if any(not term.excluded for term in wanted.terms):
            found = text_matches(self._index, wanted.scope, wanted.terms)
            self._add_subquery(found, in_key_order=self._index.gives_keys_in_order)
        else:
            self._checks += [without_text(self._index, wanted.scope, term) for term in wanted.terms]
        for column in "message_id", "thread_id", "sender":
            if (value := getattr(wanted, column)) is not None:
                self._add_column(column, "= ?", value)
        if wanted.recipient is not None:
            self._add_subquery(
                Sql("SELECT message_key AS key FROM recipients WHERE address = ?", [wanted.recipient])
            )
        if wanted.scope.inbox_ids is not None:
            self._add_column("inbox_id", f"IN ({marks(wanted.scope.inbox_ids)})", *wanted.scope.inbox_ids)
        if wanted.agent_id:
            self._add_column("agent_id", "= ?", wanted.agent_id)
        if wanted.statuses:
            self._add_column("status", f"IN ({marks(wanted.statuses)})", *wanted.statuses)
        if wanted.domain_id:
            inboxes = "IN (SELECT id FROM inboxes WHERE domain_id = ?)"
            self._add_column("inbox_id", inboxes, wanted.domain_id, in_key_order=False)
        self._add_column("workspace_id", "= ?", wanted.scope.workspace_id)

    def _add_subquery(self, keys: Sql, *, in_key_order: bool = True) -> None:
        check = f"EXISTS (SELECT 1 FROM ({keys.text}) AS found WHERE found.key = m.key)"
        self._leads.append(_Lead(keys, Sql(check, keys.parameters), in_key_order))

    def _add_column(self, column: str, test: str, *values: object, in_key_order: bool = True) -> None:
        keys = Sql(f"SELECT key FROM messages WHERE {column} {test}", values)
        check = Sql(f"{self._tx.unindexed(f'm.{column}')} {test}", values)
        self._leads.append(_Lead(keys, check, in_key_order))

    def _add_checks(self) -> None:
        wanted = self._wanted
        if wanted.approved is not None:
            self._checks.append(Sql(f"m.approved_at IS {'NOT ' if wanted.approved else ''}NULL"))
        if wanted.sender_verified is not None:
            self._checks.append(Sql("m.sender_verified = ?", [int(wanted.sender_verified)]))
        if wanted.has_attachment is not None:
            self._checks.append(Sql(f"m.attachment_count {'>' if wanted.has_attachment else '='} 0"))

    def _bounds(self) -> list[Bound]:
        bounds = list(self._wanted.bounds)
        for column, comparison, moment in self._wanted.bounds:
            if column == "processed_at" and comparison[0] == "<":
                bounds.append((column, ">", 0))
            if column in ("created_at", "processed_at") and comparison[0] == "<":
                bounds.append(("key", "<", moment + 60 * clock.SECOND))  # mail is received before either
        return bounds

    async def _choose_lead(self, order: Order) -> _Lead | None:
        """None: walk the index of the order itself."""
        candidates = list(self._leads)
        for column in {bound[0] for bound in self._wanted.bounds} - {"key", "approved_at"}:
            within = all_of(
                [Sql(f"{name} {test} ?", [at]) for name, test, at in self._bounds() if name == column]
            )
            keys = Sql(f"SELECT key FROM messages WHERE {within.text}", within.parameters)
            candidates.append(_Lead(keys, Sql("1 = 1"), in_key_order=False))
        if order.column == "key" and len(candidates) <= 2 and all(lead.in_key_order for lead in candidates):
            return candidates[0]
        fewest, best = FEW, None
        for lead in reversed(candidates):
            if (count := await count_up_to(self._tx, lead.keys, fewest)) < fewest:
                fewest, best = count, lead
        if best and not best.in_key_order:  # fetched whole and then sorted, so the planner cannot stray
            self._leads = [lead for lead in self._leads if lead is not best]
            best = replace(best, keys=Sql(f"{best.keys.text} LIMIT {FEW}", best.keys.parameters))
        if best or order.column != "key":
            return best
        return next(lead for lead in candidates if lead.in_key_order)

    def _rows(self, lead: _Lead | None, more: Sequence[Sql] = (), ordered_by: Column = "key") -> Sql:
        """FROM and WHERE. SQLite takes the tables of a CROSS JOIN in the order written."""
        conditions = [*self._checks, *more]
        for column, comparison, moment in self._bounds():
            if lead and column == "key":
                name = "leading_index.key"
            else:
                name = (
                    f"m.{column}" if not lead and column == ordered_by else self._tx.unindexed(f"m.{column}")
                )
            conditions.append(Sql(f"{name} {comparison} ?", [moment]))
        conditions += [other.check for other in reversed(self._leads) if other is not lead]
        where = all_of(conditions)
        if lead is None:
            return Sql(f"FROM messages m WHERE {where.text}", where.parameters)
        source = f"FROM ({lead.keys.text}) AS leading_index CROSS JOIN messages m"
        return Sql(
            f"{source} WHERE m.key = leading_index.key AND {where.text}",
            [*lead.keys.parameters, *where.parameters],
        )
