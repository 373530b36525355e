"""Threads as they are listed and read. A conversation's state is that of its latest message."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from postbay.storage import messages, threads
from postbay.storage.leads import all_of, is_few, narrowed, text_matches, without_text
from postbay.storage.messages import Direction, Message
from postbay.storage.scope import Scope
from postbay.storage.search.index import Sql, TextIndex
from postbay.storage.search.query import Query
from postbay.storage.threads import Thread
from postbay.storage.transaction import Transaction, marks

# A bounce is the latest message of its thread, but what it tells of is the mail that it returns.
_RETURNED = "FROM messages returned WHERE returned.id = latest.parent_id AND returned.status = 'bounced'"
_STATUS = f"""CASE
    WHEN latest.parent_id IS NOT NULL AND EXISTS (SELECT 1 {_RETURNED}) THEN 'failed'
    WHEN latest.status IN ('failed', 'bounced', 'gate_denied') THEN 'failed'
    WHEN latest.status IN ('processed', 'delivered', 'canceled') THEN 'completed'
    WHEN latest.direction = 'outbound' AND latest.parent_id IS NULL THEN 'completed'
    WHEN latest.direction = 'inbound' AND latest.agent_id IS NULL THEN 'skipped'
    ELSE 'in_progress' END"""
_AWAITING = """CASE
    WHEN latest.direction = 'inbound' OR latest.status IN ('bounced', 'gate_denied', 'canceled') THEN 'you'
    ELSE 'them' END"""
_SENT = "SELECT message_key AS key FROM sent"
# For a status, awaiting or direction: every matching thread has a message in these states, or among these.
_TELLTALES: dict[str, tuple[list[str], str | None]] = {
    "failed": (["failed", "bounced", "gate_denied"], None),
    "completed": (["processed"], _SENT),
    "skipped": (["approved"], None),
    "in_progress": ([], "SELECT message_key AS key FROM jobs"),
    "them": ([], _SENT),
    "outbound": ([], _SENT),
}
_ERROR = f"coalesce((SELECT returned.status_reason {_RETURNED}), latest.status_reason)"
_COLUMNS = f"t.*, {_STATUS} AS status, {_AWAITING} AS awaiting, {_ERROR} AS error"
_IN_THREAD = "SELECT 1 FROM messages m WHERE m.thread_id = t.id"
_FROM = "FROM threads t CROSS JOIN messages latest WHERE latest.key = t.last_key AND t.message_count > 0"


@dataclass(slots=True)
class Conversation:
    thread: Thread
    first: Message
    latest: Message
    status: str
    awaiting: str
    error: str | None


@dataclass(slots=True)
class ConversationFilter:
    scope: Scope
    direction: Direction | None = None
    status: str | None = None
    awaiting: str | None = None
    agent_id: str | None = None
    not_before: int | None = None
    before: int | None = None
    query: Query = field(default_factory=Query)  # one message must match it, and none what it excludes
    with_message: list[Sql] = field(default_factory=list)  # conditions that one message `m` must meet


async def select(tx: Transaction, conditions: Sql) -> list[Conversation]:
    rows = await tx.rows(f"SELECT {_COLUMNS} {_FROM} AND {conditions.text}", *conditions.parameters)
    keys = list({row[end] for row in rows for end in ("first_key", "last_key")})
    ends = {message.key: message for message in await messages.by_keys(tx, keys)}
    return [
        Conversation(
            threads.from_row(row),
            ends[row["first_key"]],
            ends[row["last_key"]],
            row["status"],
            row["awaiting"],
            row["error"] if row["status"] == "failed" else None,
        )
        for row in rows
    ]


async def by_id(tx: Transaction, scope: Scope, thread_or_email_id: str) -> Conversation | None:
    current = """coalesce((SELECT coalesce(merged_into, id) FROM threads WHERE id = ?),
        (SELECT thread_id FROM messages WHERE id = ? AND deleted_at IS NULL))"""
    for found in await select(tx, Sql(f"t.id = {current}", [thread_or_email_id] * 2)):
        if scope.sees(found.thread.workspace_id, found.thread.inbox_id):
            return found
    return None


async def latest_messages(
    tx: Transaction, thread_id: str, limit: int, before: int | None = None
) -> list[Message]:
    """Oldest first."""
    condition = "thread_id = ? AND key < ? AND deleted_at IS NULL ORDER BY key DESC LIMIT ?"
    return (await messages.select(tx, condition, thread_id, before or 2**62, limit))[::-1]


async def page(
    tx: Transaction, index: TextIndex, wanted: ConversationFilter, limit: int, offset: int = 0
) -> list[Conversation]:
    """Text is looked up, and inboxes are merged, only for a window of the latest threads at a time."""

    async def page_where(where: Sql) -> list[Conversation]:
        ordered = f"{where.text} ORDER BY t.last_key DESC LIMIT ? OFFSET ?"
        return await select(tx, Sql(ordered, [*where.parameters, limit, offset]))

    if wanted.agent_id:  # one that has gone quiet has its threads far back
        last = await tx.value("SELECT max(key) FROM messages WHERE agent_id = ?", wanted.agent_id) or 0
        wanted = replace(wanted, before=min(last + 1, wanted.before or last + 1))
    where, few = await _conditions(tx, index, wanted)
    if few or not (wanted.query.terms or len(wanted.scope.inbox_ids or ()) > 1):
        return await page_where(where)
    most, owned = 2 * (limit + offset), _owned(tx, wanted, few=False)
    latest = f"SELECT last_key FROM threads t WHERE t.message_count > 0 AND {owned.text} ORDER BY 1 DESC"
    while oldest := await tx.value(f"{latest} LIMIT 1 OFFSET ?", *owned.parameters, most):
        window = replace(wanted, not_before=oldest)
        within = _owned(tx, window, few=False)
        sql = f"SELECT min(first_key) FROM threads t WHERE t.message_count > 0 AND {within.text}"
        span = [Sql("key BETWEEN ? AND ?", [await tx.value(sql, *within.parameters), wanted.before or 2**62])]
        found = await page_where((await _conditions(tx, index, window, span))[0])
        if len(found) == limit:
            return found
        most *= 4
    return await page_where(where)


async def count(tx: Transaction, index: TextIndex, wanted: ConversationFilter) -> int:
    where, _ = await _conditions(tx, index, wanted)
    source = _FROM if "latest." in where.text else "FROM threads t WHERE t.message_count > 0"
    total: int = await tx.value(f"SELECT count(*) {source} AND {where.text}", *where.parameters)
    return total


async def _conditions(
    tx: Transaction, index: TextIndex, wanted: ConversationFilter, span: Sequence[Sql] = ()
) -> tuple[Sql, bool]:
    """Also whether they leave so few threads that those are fetched and sorted."""
    conditions, few = await _message_conditions(tx, index, wanted, span)
    if not few and (keys := await _few_telltales(tx, wanted)):
        telling = f"t.id IN (SELECT thread_id FROM messages WHERE key IN ({keys.text}))"
        conditions, few = [*conditions, Sql(telling, keys.parameters)], True
    tests = {
        "(SELECT direction FROM messages WHERE key = t.first_key) = ?": wanted.direction,
        f"{_STATUS} = ?": wanted.status,
        f"{_AWAITING} = ?": wanted.awaiting,
        "latest.agent_id = ?": wanted.agent_id,
    }
    return all_of([*conditions, _owned(tx, wanted, few=few), *_given(tests)]), few


def _given(tests: Mapping[str, object]) -> list[Sql]:
    return [Sql(test, [value]) for test, value in tests.items() if value is not None]


def _owned(tx: Transaction, wanted: ConversationFilter, *, few: bool) -> Sql:
    """The threads of the scope and the period."""
    inbox_ids = wanted.scope.inbox_ids
    workspace = tx.unindexed("t.workspace_id") if few or inbox_ids else "t.workspace_id"
    conditions = [Sql(f"{workspace} = ?", [wanted.scope.workspace_id])]
    if inbox_ids is not None:
        inbox = tx.unindexed("t.inbox_id") if few else "t.inbox_id"
        conditions.append(Sql(f"{inbox} IN ({marks(inbox_ids)})", inbox_ids))
    return all_of(
        conditions + _given({"t.last_key >= ?": wanted.not_before, "t.last_key < ?": wanted.before})
    )


async def _few_telltales(tx: Transaction, wanted: ConversationFilter) -> Sql | None:
    """Without them, a filter that few threads pass would read every thread."""
    asked = (wanted.status, wanted.awaiting, wanted.direction)
    candidates = [_telltales(wanted.scope, *signs) for value, signs in _TELLTALES.items() if value in asked]
    if wanted.agent_id:
        candidates.append(Sql("SELECT key FROM messages WHERE agent_id = ?", [wanted.agent_id]))
    for keys in candidates:
        if await is_few(tx, keys):
            return keys
    return None


def _telltales(scope: Scope, statuses: Sequence[str], others: str | None) -> Sql:
    column, owners = (
        ("inbox_id", scope.inbox_ids) if scope.inbox_ids else ("workspace_id", [scope.workspace_id])
    )
    live = f"status IN ({marks(statuses)}) AND {column} IN ({marks(owners)}) AND deleted_at IS NULL"
    keys = f"SELECT key FROM messages WHERE {live}"
    return Sql(f"{keys} UNION ALL {others}" if others else keys, [*statuses, *owners])


async def _message_conditions(
    tx: Transaction, index: TextIndex, wanted: ConversationFilter, span: Sequence[Sql]
) -> tuple[list[Sql], bool]:
    """`span` holds the key of every message in the threads that will be tested."""
    conditions, tests = [], [Sql("m.deleted_at IS NULL"), *wanted.with_message]
    query = wanted.query
    tests += _given({"m.key >= ?": query.not_before, "m.key < ?": query.before})
    if query.has_attachment is not None:
        tests.append(Sql(f"m.attachment_count {'>' if query.has_attachment else '='} 0"))
    for term in query.terms:
        if term.excluded:
            lacks = without_text(index, wanted.scope, term, span)
            having = f"{_IN_THREAD} AND m.deleted_at IS NULL AND NOT ({lacks.text})"
            conditions.append(Sql(f"NOT EXISTS ({having})", lacks.parameters))
    if terms := [term for term in query.terms if not term.excluded]:
        found = narrowed(text_matches(index, wanted.scope, terms), span)
        if not span and await is_few(tx, found):
            where = all_of([*tests, Sql(f"m.key IN ({found.text})", found.parameters)])
            conditions.append(
                Sql(f"t.id IN (SELECT thread_id FROM messages m WHERE {where.text})", where.parameters)
            )
            return conditions, True
        tests.append(Sql(f"{tx.unindexed('m.key')} IN ({found.text})", found.parameters))
    if len(tests) > 1:
        where = all_of(tests)
        having = f"{_IN_THREAD} AND {where.text}"
        conditions.append(Sql(f"EXISTS ({having})", where.parameters))
    return conditions, False
