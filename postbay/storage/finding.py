"""Lists and searches messages, leading with whichever index leaves the fewest rows to look at."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from postbay.storage import leads, messages
from postbay.storage.filters import Bound, Column, Filter, Order, implied_bounds, limits
from postbay.storage.leads import Lead, all_of, at_most, count_up_to, narrowed, span_of
from postbay.storage.messages import Message
from postbay.storage.search.index import Sql, TextIndex
from postbay.storage.transaction import Transaction, marks

MAX_RANKED = 10_000
MAX_COUNTED = 20_000
_PROBES = 100  # asking the text index about one key costs as much as reading a thousand of its matches
_GROWTH = 4
_MOST_HELD = 100_000  # keys of a lead, held in memory so that other matches need no row read
_FEW_INBOXES = 20
_FACETS = ("status", "inbox_id", "sender", "sender_verified", "has_attachment")
# How the name of each order's index ends. There is one for the whole store and one by inbox.
_ORDER_INDEXES: dict[Column, str] = {"created_at": "creation", "processed_at": "processing", "seq": "seq"}

Position = tuple[int, int]


class Finder:
    """For one question."""

    def __init__(self, tx: Transaction, index: TextIndex, wanted: Filter) -> None:
        self._tx = tx
        self._index = index
        self._wanted = wanted
        self._bounds: list[Bound] = list(wanted.bounds)
        self._leads: list[Lead] = []  # roughly the most telling first
        self._text: Lead | None = None
        self._inboxes = _in_inboxes(wanted)

    async def page(self, order: Order, limit: int, after: Position | None = None) -> list[Message]:
        """Reads ever longer windows in this order, until one fills the page or a lead proves shorter.

        So the work is within a few times that of the better plan, with no guess at how the matches lie.
        """
        self._add_leads(order)
        rest = []
        if after and order.column == "key":
            self._bounds.append(("key", order.beyond, after[1]))
        elif after:
            rest.append(Sql(f"(m.{order.column}, m.key) {order.beyond} (?, ?)", after))
        most = 2 * limit
        while True:
            window = self._window(order, after, most)
            lead, size = await self._shortest(most, but=window)
            rows = await self._rows(lead or window, rest, may_probe=size < _PROBES)
            sql = f"SELECT m.key {rows.text} {order.clause('leading_index.key')} LIMIT ?"
            keys = [row[0] for row in await self._tx.rows(sql, *rows.parameters, limit)]
            if lead or len(keys) == limit or await count_up_to(self._tx, narrowed(window.keys), most) < most:
                return await messages.by_keys(self._tx, keys)
            if order.column != "key" and most == 2 * limit:
                self._inboxes = self._inboxes or await self._inboxes_if_few()
            await self._skip_what_leads_rule_out(most)
            most *= _GROWTH

    async def most_relevant(self, limit: int, offset: int) -> list[Message]:
        """Ranks the newest MAX_RANKED matches."""
        self._add_leads(Order())
        assert self._text
        lead, _ = await self._shortest(_MOST_HELD, but=self._text)
        scored = leads.text_matches(self._index, self._wanted.scope, self._wanted.terms, scored=True)
        rows = await self._rows(replace(self._text, keys=scored), [self._among(lead)] if lead else [])
        newest = f"SELECT m.key, score {rows.text} ORDER BY leading_index.key DESC LIMIT {MAX_RANKED}"
        sql = f"SELECT key FROM ({newest}) AS newest ORDER BY score DESC, key DESC LIMIT ? OFFSET ?"
        keys = await self._tx.rows(sql, *rows.parameters, limit, offset)
        return await messages.by_keys(self._tx, [row[0] for row in keys])

    async def facets(self) -> dict[str, Counter[object]]:
        """How often each value occurs among the newest MAX_COUNTED matches."""
        self._add_leads(Order())
        lead, size = await self._shortest(_MOST_HELD)
        rows = await self._rows(lead or self._first_in_key_order(), may_probe=size < _PROBES)
        columns = ", ".join(_FACETS)
        values = "status, inbox_id, sender, sender_verified, attachment_count > 0 AS has_attachment"
        newest = f"SELECT {values} {rows.text} ORDER BY leading_index.key DESC LIMIT {MAX_COUNTED}"
        sql = f"SELECT {columns}, count(*) FROM ({newest}) AS newest GROUP BY {columns}"
        counts = {name: Counter[object]() for name in _FACETS}
        for *found, count in await self._tx.rows(sql, *rows.parameters):
            for seen, value in zip(counts.values(), found, strict=True):
                seen[bool(value) if isinstance(value, int) else value] += count
        return counts

    def _add_leads(self, order: Order) -> None:
        wanted, scope = self._wanted, self._wanted.scope
        self._bounds += implied_bounds(wanted, order)
        if any(not term.excluded for term in wanted.terms):
            found = leads.text_matches(self._index, scope, wanted.terms)
            self._text = self._add_subquery(found, in_key_order=self._index.gives_keys_in_order)
        for column, index in (
            ("message_id", "by_message_id"),
            ("thread_id", "by_thread"),
            ("sender", "by_sender"),
        ):
            if (value := getattr(wanted, column)) is not None:
                self._add(index, f"{column} = ?", [value])
        if wanted.recipient is not None:
            to = "SELECT message_key AS key FROM recipients WHERE address = ?"
            self._add_subquery(Sql(to, [wanted.recipient]))
        if wanted.agent_id:
            self._add("by_agent", "agent_id = ?", [wanted.agent_id])
        if wanted.statuses:
            self._add_statuses()
        elif self._inboxes:
            self._add("by_inbox", *self._inboxes)
        if wanted.has_attachment:
            self._add("with_attachments", "attachment_count > 0")
        if wanted.sender_verified is False:
            self._add("unverified", "sender_verified = 0")
        self._add("by_workspace", "workspace_id = ?", [scope.workspace_id])
        for bounded in sorted({bound[0] for bound in self._bounds} & _ORDER_INDEXES.keys() - {order.column}):
            index, within = self._range(bounded, limits(self._bounds, bounded))
            self._add(index, *within, in_key_order=False)

    def _add_statuses(self) -> None:
        wanted = self._wanted
        status = Sql(f"status IN ({marks(wanted.statuses)}) AND deleted_at IS NULL", wanted.statuses)
        if self._inboxes:
            self._add("by_inbox_status", *all_of([status, self._inboxes]))
        else:
            ours = Sql("workspace_id = ? AND direction = ?", [wanted.scope.workspace_id, wanted.direction])
            self._add("by_status", *all_of([status, ours]))

    def _range(self, column: Column, conditions: Sequence[Sql]) -> tuple[str, Sql]:
        """The index in a column's order, and these conditions as it is asked them."""
        if self._inboxes:
            return f"by_inbox_{_ORDER_INDEXES[column]}", all_of([self._inboxes, *conditions])
        return f"by_{_ORDER_INDEXES[column]}", all_of(conditions)

    def _add(
        self, index: str, test: str, values: Sequence[object] = (), *, in_key_order: bool = True
    ) -> None:
        keys = f"SELECT key FROM messages {self._tx.indexed_by(f'messages_{index}')} WHERE {test}"
        self._leads.append(Lead(Sql(keys, values), Sql(test, values), in_key_order))

    def _add_subquery(self, keys: Sql, *, in_key_order: bool = True) -> Lead:
        check = f"EXISTS (SELECT 1 FROM ({keys.text}) AS found WHERE found.key = m.key)"
        self._leads.append(Lead(keys, Sql(check, keys.parameters), in_key_order))
        return self._leads[-1]

    def _first_in_key_order(self) -> Lead:
        return next(lead for lead in self._leads if lead.in_key_order)

    def _window(self, order: Order, after: Position | None, most: int) -> Lead:
        """The next keys in this order, read from one index alone."""
        if order.column == "key":
            lead = self._first_in_key_order()
            keys, check = narrowed(lead.keys, limits(self._bounds, "key")), lead.check
        else:
            check = all_of([])
            # Ties are sought apart: SQLite would read them all, and all unprocessed mail is one tie.
            parts = [self._stretch(order, stretch, most) for stretch in _stretches(order, after)]
            either = " UNION ALL ".join(f"SELECT * FROM ({part.text}) AS stretch" for part in parts)
            keys = Sql(f"SELECT key FROM ({either}) AS stretches", all_of(parts).parameters)
        ordered = Sql(f"{keys.text} {order.clause()}", keys.parameters)
        return Lead(at_most(ordered, most), check, in_key_order=False)

    def _stretch(self, order: Order, stretch: Sequence[Bound], most: int) -> Sql:
        bounds = [*self._bounds, *stretch]
        index, where = self._range(order.column, [*limits(bounds, order.column), *limits(bounds, "key")])
        source = f"FROM messages {self._tx.indexed_by(f'messages_{index}')}"
        sql = f"SELECT key, {order.column} {source} WHERE {where.text} {order.clause()}"
        return at_most(Sql(sql, where.parameters), most)

    async def _shortest(self, most: int, but: Lead | None = None) -> tuple[Lead | None, int]:
        """Of the leads with fewer keys than that. Also how many it has."""
        shortest = None
        for lead in reversed(self._leads):
            if but and lead.check is but.check:
                continue
            keys = narrowed(lead.keys, limits(self._bounds, "key")) if lead.in_key_order else lead.keys
            if (count := await count_up_to(self._tx, keys, most)) < most:
                # The limit has it fetched whole and then sorted, so the planner cannot stray.
                shortest = replace(lead, keys=keys if lead.in_key_order else at_most(keys, most))
                most = count
        return shortest, most if shortest else _PROBES

    async def _skip_what_leads_rule_out(self, window_size: int) -> None:
        """Matches may lie far back, as a quiet sender's do. A lead in another order must be read whole."""
        for lead in self._leads:
            worthwhile = 100 if lead.in_key_order else 1000
            if worthwhile <= window_size < _GROWTH * worthwhile:
                self._bounds += await span_of(self._tx, lead)

    async def _inboxes_if_few(self) -> Sql | None:
        """Their indexes skip the mail of other workspaces."""
        own = Sql("SELECT id FROM inboxes WHERE workspace_id = ?", [self._wanted.scope.workspace_id])
        are_few = await count_up_to(self._tx, own, _FEW_INBOXES) < _FEW_INBOXES
        return Sql(f"inbox_id IN ({own.text})", own.parameters) if are_few else None

    def _among(self, lead: Lead) -> Sql:
        return Sql(f"{self._tx.unindexed('leading_index.key')} IN ({lead.keys.text})", lead.keys.parameters)

    async def _rows(self, lead: Lead, more: Sequence[Sql] = (), *, may_probe: bool = False) -> Sql:
        """FROM and WHERE. Unless the lead is tiny, text is read beside it and not asked row by row."""
        wanted, text, bounds, conditions = self._wanted, self._text, self._bounds, [*more]
        if text is None and wanted.terms:
            span = limits(await span_of(self._tx, lead), "key")
            conditions += [leads.without_text(self._index, wanted.scope, one, span) for one in wanted.terms]
        elif text and text.in_key_order and text.check is not lead.check and not may_probe:
            bounds = [*bounds, *await span_of(self._tx, lead)]
            conditions, lead = [self._among(lead), *conditions], text
        conditions += [*limits(bounds, "key", "leading_index."), *self._checks()]
        conditions += [other.check for other in reversed(self._leads) if other.check is not lead.check]
        where = all_of(conditions)
        source = f"FROM ({lead.keys.text}) AS leading_index {self._tx.then_message('leading_index.key')}"
        return Sql(f"{source} WHERE {where.text}", [*lead.keys.parameters, *where.parameters])

    def _checks(self) -> list[Sql]:
        """The conditions that are no lead's."""
        wanted = self._wanted
        checks = [Sql("m.deleted_at IS NULL AND m.direction = ?", [wanted.direction]), *wanted.also]
        columns: list[Column] = ["created_at", "processed_at", "approved_at", "seq"]
        checks += [limit for column in columns for limit in limits(self._bounds, column)]
        if wanted.approved is not None:
            checks.append(Sql(f"m.approved_at IS {'NOT ' if wanted.approved else ''}NULL"))
        if wanted.sender_verified:
            checks.append(Sql("m.sender_verified = 1"))
        if wanted.has_attachment is False:
            checks.append(Sql("m.attachment_count = 0"))
        return checks


def _stretches(order: Order, after: Position | None) -> list[list[Bound]]:
    """What comes after a position: the rest of its tie, then the values beyond."""
    if after is None:
        return [[]]
    value, key = after
    tie: list[Bound] = [(order.column, ">=", value), (order.column, "<=", value), ("key", order.beyond, key)]
    return [tie, [(order.column, order.beyond, value)]]


def _in_inboxes(wanted: Filter) -> Sql | None:
    ids = wanted.scope.inbox_ids
    if wanted.domain_id:
        within = "" if ids is None else f" AND id IN ({marks(ids)})"
        of_domain = f"SELECT id FROM inboxes WHERE domain_id = ?{within}"
        return Sql(f"inbox_id IN ({of_domain})", [wanted.domain_id, *(ids or ())])
    return None if ids is None else Sql(f"inbox_id IN ({marks(ids)})", ids)
