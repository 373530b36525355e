"""Agents, and the state of the emails that they work on."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal, NamedTuple

from pydantic_core import from_json

from postbay import clock
from postbay.storage import directory, jobs
from postbay.storage.jobs import Job
from postbay.storage.scope import Scope
from postbay.storage.search.index import Sql
from postbay.storage.transaction import Transaction, json_text, marks

TOPIC = "agents"

Kind = Literal["webhook", "pull", "function"]
State = Literal["idle", "working", "waiting", "failing", "paused"]


@dataclass(slots=True, kw_only=True)
class Agent:
    id: str
    workspace_id: str
    name: str
    kind: Kind
    target: str  # a webhook's URL, or a function's `module:callable`
    secret: str
    timeout_ms: int
    max_attempts: int
    concurrency: int
    permissions: list[str]
    origin: Literal["api", "config", "dropped"]
    last_error: str | None = None  # of the latest attempt
    created_at: int
    deleted_at: int | None = None

    @property
    def timeout(self) -> float:
        return self.timeout_ms / 1000


@dataclass(frozen=True, slots=True)
class AgentState:
    id: str
    name: str
    kind: Kind
    state: State
    waiting: int
    processing: int
    last_error: str | None


class EmailIds(NamedTuple):
    email_id: str
    workspace_id: str
    inbox_id: str


async def _select(tx: Transaction, condition: str, *parameters: object) -> list[Agent]:
    rows = await tx.rows(f"SELECT * FROM agents WHERE deleted_at IS NULL AND {condition}", *parameters)
    return [Agent(**{**row, "permissions": from_json(row["permissions"])}) for row in rows]


async def agent(tx: Transaction, agent_id: str) -> Agent | None:
    return next(iter(await _select(tx, "id = ?", agent_id)), None)


async def agent_named(tx: Transaction, workspace_id: str, name: str) -> Agent | None:
    """Of several with the name, the one from the configuration, or else the oldest."""
    found = await _select(tx, "workspace_id = ? AND name = ? ORDER BY created_at", workspace_id, name)
    return min(found, key=lambda one: one.origin != "config", default=None)


async def in_all_workspaces(tx: Transaction) -> list[Agent]:
    return await _select(tx, "1 = 1")


async def ever_declared(tx: Transaction) -> list[Agent]:
    return await _select(tx, "origin <> 'api'")


def _seen_from(scope: Scope) -> Sql:
    """A confined key sees the agents that its inboxes use, or have jobs for."""
    if scope.inbox_ids is None:
        return Sql("workspace_id = ?", [scope.workspace_id])
    ids = marks(scope.inbox_ids)
    used = f"id IN (SELECT agent_id FROM inboxes WHERE id IN ({ids}))"
    busy = f"EXISTS (SELECT 1 FROM jobs WHERE queue = agents.id AND inbox_id IN ({ids}))"
    return Sql(f"workspace_id = ? AND ({used} OR {busy})", [scope.workspace_id, *scope.inbox_ids * 2])


async def visible(tx: Transaction, scope: Scope, agent_id: str) -> Agent | None:
    seen = _seen_from(scope)
    return next(iter(await _select(tx, f"id = ? AND {seen.text}", agent_id, *seen.parameters)), None)


async def page(tx: Transaction, scope: Scope, limit: int, before: int | None) -> list[Agent]:
    seen = _seen_from(scope)
    condition = f"{seen.text} AND created_at < ? ORDER BY created_at DESC LIMIT ?"
    return await _select(tx, condition, *seen.parameters, before or 2**62, limit)


async def state_of(tx: Transaction, one: Agent, inbox_ids: Sequence[str] | None = None) -> AgentState:
    among = "" if inbox_ids is None else f"AND inbox_id IN ({marks(inbox_ids)})"
    count = f"SELECT count(*) FROM jobs WHERE queue = ? {among}"
    total = await tx.value(count, one.id, *inbox_ids or ())
    leased = await tx.value(f"{count} AND lease IS NOT NULL", one.id, *inbox_ids or ())
    state: State = "working" if leased else "waiting" if total else "idle"
    if one.origin == "dropped":
        state = "paused"
    elif one.last_error:
        state = "failing"
    error = one.last_error if inbox_ids is None else None  # it may be about another inbox's mail
    return AgentState(one.id, one.name, one.kind, state, total - leased, leased, error)


async def states(tx: Transaction, workspace_id: str) -> list[AgentState]:
    found = await _select(tx, "workspace_id = ? ORDER BY created_at", workspace_id)
    return [await state_of(tx, one) for one in found]


def _to_row(one: Agent) -> dict[str, object]:
    return asdict(one) | {"permissions": json_text(one.permissions)}


def add(tx: Transaction, one: Agent) -> None:
    tx.insert("agents", **_to_row(one))
    tx.notify(TOPIC)


async def save(tx: Transaction, one: Agent) -> None:
    row = _to_row(one)
    assignments = ", ".join(f"{column} = ?" for column in row)
    await tx.execute(f"UPDATE agents SET {assignments} WHERE id = ?", *row.values(), one.id)
    tx.notify(TOPIC, jobs.topic(one.id))


async def note_error(tx: Transaction, agent_id: str, error: str | None) -> None:
    sql = "UPDATE agents SET last_error = ? WHERE id = ? AND coalesce(last_error, '') <> ?"
    await tx.execute(sql, error, agent_id, error or "")


async def delete(tx: Transaction, one: Agent) -> int:
    """Returns how many emails were still waiting for it."""
    one.deleted_at, one.target, one.secret, one.last_error = clock.now(), "", "", None
    await save(tx, one)
    sql = "UPDATE inboxes SET agent_id = NULL WHERE workspace_id = ? AND agent_id = ?"
    await tx.execute(sql, one.workspace_id, one.id)
    tx.notify(directory.TOPIC)
    return await drop_orphaned_jobs(tx)


async def drop_orphaned_jobs(tx: Transaction) -> int:
    """The emails of deleted agents rest at `approved`."""
    orphans = "FROM jobs WHERE queue IN (SELECT id FROM agents WHERE deleted_at IS NOT NULL)"
    resting = "status = 'approved', agent_id = NULL"
    await tx.execute(f"UPDATE messages SET {resting} WHERE key IN (SELECT message_key {orphans})")
    return await tx.execute(f"DELETE {orphans}")


async def mark_emails(
    tx: Transaction, of: Sequence[Job], status: str, reason: str | None = None
) -> dict[int, EmailIds]:
    """Sets the status of these jobs' emails. Without a reason, each keeps the one that it has."""
    if not of:
        return {}
    changes = "status = ?, status_reason = coalesce(?, status_reason), processed_at = ?"
    sql = (
        f"UPDATE messages SET {changes} WHERE key IN ({marks(of)}) RETURNING key, id, workspace_id, inbox_id"
    )
    ended_at = clock.now() if status in ("processed", "failed") else 0
    rows = await tx.rows(sql, status, reason, ended_at, *(job.message_key for job in of))
    marked = {row[0]: EmailIds(row[1], row[2], row[3]) for row in rows}
    for email in marked.values():
        tx.notify(email.workspace_id, email.inbox_id)
    return marked
