"""Workspaces, their domains and their inboxes: who mail can be for."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from postbay import clock
from postbay.storage.scope import Scope
from postbay.storage.transaction import Transaction, marks

# Notified by every change that a cached route or key could depend on.
TOPIC = "directory"

_LIVE = "deleted_at IS NULL AND (expires_at IS NULL OR expires_at > ?)"
_TABLES = {"Workspace": "workspaces", "Domain": "domains", "Inbox": "inboxes"}


@dataclass(slots=True)
class Workspace:
    id: str
    name: str
    quota_bytes: int | None
    used_bytes: int
    created_at: int


@dataclass(slots=True)
class Domain:
    id: str
    workspace_id: str
    name: str
    verified_at: int | None
    created_at: int
    checked_at: int | None = None
    seen: str = ""  # the purposes of the DNS records that the last check found, with spaces between


@dataclass(slots=True)
class Inbox:
    id: str
    workspace_id: str
    domain_id: str
    address: str  # in the form in which addresses are compared; `*@domain` for a catch-all
    created_at: int
    agent_id: str | None = None
    policy: str = "{}"  # JSON
    retention_days: int | None = None
    expires_at: int | None = None
    deleted_at: int | None = None

    @property
    def is_live(self) -> bool:
        return self.deleted_at is None and (self.expires_at is None or self.expires_at > clock.now())


async def workspace(tx: Transaction, id_or_name: str | None) -> Workspace | None:
    """Without an id or name, the first."""
    if id_or_name is None:
        row = await tx.row("SELECT * FROM workspaces ORDER BY created_at LIMIT 1")
    else:
        row = await tx.row("SELECT * FROM workspaces WHERE id = ? OR name = ?", id_or_name, id_or_name)
    return Workspace(**row) if row else None


async def workspaces(tx: Transaction, after: int, limit: int) -> list[Workspace]:
    sql = "SELECT * FROM workspaces WHERE created_at > ? ORDER BY created_at LIMIT ?"
    return [Workspace(**row) for row in await tx.rows(sql, after, limit)]


def add_workspace(tx: Transaction, name: str, quota_bytes: int | None = None) -> Workspace:
    made = Workspace(clock.new_id(), name, quota_bytes, 0, clock.now())
    tx.insert("workspaces", **asdict(made))
    tx.notify(TOPIC)
    return made


async def add_usage(tx: Transaction, workspace_id: str, size_bytes: int) -> None:
    await tx.execute(
        "UPDATE workspaces SET used_bytes = used_bytes + ? WHERE id = ?", size_bytes, workspace_id
    )


async def proven_domain(tx: Transaction, name: str | None) -> Domain | None:
    """Without a name, the first."""
    sql = "SELECT * FROM domains WHERE verified_at IS NOT NULL"
    row = await (
        tx.row(f"{sql} AND name = ?", name) if name else tx.row(f"{sql} ORDER BY created_at LIMIT 1")
    )
    return Domain(**row) if row else None


async def domain(tx: Transaction, workspace_id: str, id_or_name: str) -> Domain | None:
    """Proven or not."""
    sql = "SELECT * FROM domains WHERE (id = ? AND workspace_id = ?) OR (workspace_id = ? AND name = ?)"
    row = await tx.row(sql, id_or_name, workspace_id, workspace_id, id_or_name)
    return Domain(**row) if row else None


async def domains(tx: Transaction, workspace_id: str, after: int = 0, limit: int = 2**31) -> list[Domain]:
    """Oldest first, proven or not."""
    sql = "SELECT * FROM domains WHERE workspace_id = ? AND created_at > ? ORDER BY created_at LIMIT ?"
    return [Domain(**row) for row in await tx.rows(sql, workspace_id, after, limit)]


async def domains_to_check(tx: Transaction, longest_pause: int, limit: int) -> list[Domain]:
    """A new domain is checked often: the pause is a tenth of its age."""
    due = "checked_at IS NULL OR checked_at < ? OR checked_at + (checked_at - created_at) / 10 < ?"
    sql = f"SELECT * FROM domains WHERE {due} ORDER BY coalesce(checked_at, 0) LIMIT ?"
    return [Domain(**row) for row in await tx.rows(sql, clock.now() - longest_pause, clock.now(), limit)]


def add_domain(tx: Transaction, workspace_id: str, name: str, *, proven: bool) -> Domain:
    now = clock.now()
    made = Domain(clock.new_id(), workspace_id, name, now if proven else None, now)
    tx.insert("domains", **asdict(made))
    tx.notify(TOPIC)
    return made


async def inbox(tx: Transaction, inbox_id: str) -> Inbox | None:
    row = await tx.row("SELECT * FROM inboxes WHERE id = ?", inbox_id)
    return Inbox(**row) if row else None


async def inboxes_at(tx: Transaction, domain: Domain, addresses: Sequence[str]) -> dict[str, Inbox]:
    """The newest inbox that each address has had, live or not."""
    sql = f"SELECT * FROM inboxes WHERE domain_id = ? AND address IN ({marks(addresses)})"
    found = [Inbox(**row) for row in await tx.rows(sql, domain.id, *addresses)]
    return {one.address: one for one in sorted(found, key=lambda one: one.created_at)}


def add_inbox(tx: Transaction, domain: Domain, address: str, **settings: Any) -> Inbox:
    made = Inbox(clock.new_id(), domain.workspace_id, domain.id, address, clock.now(), **settings)
    tx.insert("inboxes", **asdict(made))
    tx.notify(TOPIC)
    return made


async def live_inbox_at(tx: Transaction, domain: Domain, address: str) -> Inbox | None:
    found = (await inboxes_at(tx, domain, [address])).get(address)
    return found if found and found.is_live else None


async def inboxes(
    tx: Transaction,
    scope: Scope,
    *,
    after: int = 0,
    limit: int,
    include_expired: bool = False,
    **equal_to: str | None,
) -> list[Inbox]:
    """Oldest first. A column whose value is None is not compared."""
    condition, values = _inboxes_in(scope, include_expired)
    for column, value in equal_to.items():
        if value is not None:
            condition, values = f"{condition} AND {column} = ?", [*values, value]
    sql = f"SELECT * FROM inboxes WHERE {condition} AND created_at > ? ORDER BY created_at LIMIT ?"
    return [Inbox(**row) for row in await tx.rows(sql, *values, after, limit)]


async def inbox_counts(tx: Transaction, scope: Scope) -> dict[str, tuple[int, int]]:
    """By domain id: how many live inboxes it has, and how many of those have an agent."""
    condition, values = _inboxes_in(scope, include_expired=False)
    sql = f"SELECT domain_id, count(*), count(agent_id) FROM inboxes WHERE {condition} GROUP BY domain_id"
    return {row[0]: (row[1], row[2]) for row in await tx.rows(sql, *values)}


def _inboxes_in(scope: Scope, include_expired: bool) -> tuple[str, list[object]]:
    condition = f"workspace_id = ? AND {_LIVE}"
    values: list[object] = [scope.workspace_id, 0 if include_expired else clock.now()]
    if scope.inbox_ids is None:
        return condition, values
    return f"{condition} AND id IN ({marks(scope.inbox_ids)})", [*values, *scope.inbox_ids]


async def change(tx: Transaction, record: Workspace | Domain | Inbox, **columns: object) -> None:
    """Changes the record and its row alike."""
    for name, value in columns.items():
        setattr(record, name, value)
    if columns:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        sql = f"UPDATE {_TABLES[type(record).__name__]} SET {assignments} WHERE id = ?"
        await tx.execute(sql, *columns.values(), record.id)
        tx.notify(TOPIC)


async def remove_domain(tx: Transaction, doomed: Domain) -> list[str]:
    """Returns the ids of its inboxes, which are deleted with it."""
    await tx.execute("DELETE FROM domains WHERE id = ?", doomed.id)
    tx.notify(TOPIC)
    sql = "UPDATE inboxes SET deleted_at = ? WHERE domain_id = ? AND deleted_at IS NULL RETURNING id"
    return [row[0] for row in await tx.rows(sql, clock.now(), doomed.id)]


async def remove_workspace(tx: Transaction, workspace_id: str) -> None:
    """Its inboxes' rows stay, blank, for the mail that is still to be purged."""
    await tx.execute("DELETE FROM workspaces WHERE id = ?", workspace_id)
    await tx.execute("UPDATE inboxes SET address = '', policy = '{}' WHERE workspace_id = ?", workspace_id)
    tx.notify(TOPIC)


async def ensure_domains(tx: Transaction, names: Sequence[str]) -> None:
    """The operator's domains belong to the first workspace and need no proof."""
    first = await workspace(tx, None) or add_workspace(tx, "default")
    for name in names:
        if await proven_domain(tx, name):
            continue
        claim = await domain(tx, first.id, name) or add_domain(tx, first.id, name, proven=True)
        await change(tx, claim, verified_at=clock.now())
        if not await live_inbox_at(tx, claim, f"*@{name}"):
            add_inbox(tx, claim, f"*@{name}")
