"""Workspaces, their domains and their inboxes: who mail can be for."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from postbay import clock
from postbay.storage.transaction import Transaction, marks

# Notified by every change that a cached route or key could depend on.
TOPIC = "directory"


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


@dataclass(slots=True)
class Inbox:
    id: str
    workspace_id: str
    domain_id: str
    address: str  # in the form in which addresses are compared; `*@domain` for a catch-all
    created_at: int
    agent_id: str | None = None
    policy: str = "{}"  # JSON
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


def add_inbox(tx: Transaction, domain: Domain, address: str) -> Inbox:
    made = Inbox(clock.new_id(), domain.workspace_id, domain.id, address, clock.now())
    tx.insert("inboxes", **asdict(made))
    tx.notify(TOPIC)
    return made


async def ensure_domains(tx: Transaction, names: Sequence[str]) -> None:
    """The operator's domains belong to the first workspace and need no proof."""
    first = await workspace(tx, None) or add_workspace(tx, "default")
    for name in names:
        if not await proven_domain(tx, name):
            add_inbox(tx, add_domain(tx, first.id, name, proven=True), f"*@{name}")
