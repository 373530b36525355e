"""API keys. Only their hashes are kept."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

from postbay.storage.transaction import Row, Transaction

TOPIC = "keys"


@dataclass(frozen=True, slots=True)
class Key:
    id: str
    workspace_id: str
    name: str
    hash: str
    permissions: frozenset[str]
    inbox_ids: tuple[str, ...] | None
    created_by: str
    created_at: int
    expires_at: int | None


def topic(key_id: str) -> str:
    return f"key:{key_id}"


def _from_row(row: Row) -> Key:
    inbox_ids = None if row["inbox_ids"] is None else tuple(row["inbox_ids"].split())
    return Key(**{**row, "permissions": frozenset(row["permissions"].split()), "inbox_ids": inbox_ids})


def add(tx: Transaction, key: Key) -> None:
    inbox_ids = None if key.inbox_ids is None else " ".join(key.inbox_ids)
    tx.insert(
        "api_keys", **asdict(key) | {"permissions": " ".join(sorted(key.permissions)), "inbox_ids": inbox_ids}
    )


async def find(tx: Transaction, id_or_hash: str) -> Key | None:
    row = await tx.row("SELECT * FROM api_keys WHERE id = ? OR hash = ?", id_or_hash, id_or_hash)
    return _from_row(row) if row else None


async def page(tx: Transaction, workspace_id: str, family: str | None, after: int, limit: int) -> list[Key]:
    """Oldest first. With `family`, only that key and those that it made."""
    condition, values = ("AND ? IN (id, created_by)", [family]) if family else ("", [])
    sql = f"SELECT * FROM api_keys WHERE workspace_id = ? AND created_at > ? {condition}"
    rows = await tx.rows(f"{sql} ORDER BY created_at LIMIT ?", workspace_id, after, *values, limit)
    return [_from_row(row) for row in rows]


async def revoke(tx: Transaction, key_id: str) -> None:
    await _revoke(tx, "id = ?", key_id)


async def revoke_confined_to(tx: Transaction, inbox_ids: Iterable[str]) -> None:
    """Each key that has one of these inboxes and no other."""
    for inbox_id in inbox_ids:
        # A whole list can be too long for an index. One character more than an id tells one id from several.
        await _revoke(tx, "substr(inbox_ids, 1, 37) = ?", inbox_id)


async def revoke_all(tx: Transaction, workspace_id: str) -> None:
    await _revoke(tx, "workspace_id = ?", workspace_id)


async def _revoke(tx: Transaction, condition: str, value: str) -> None:
    for row in await tx.rows(f"DELETE FROM api_keys WHERE {condition} RETURNING id", value):
        tx.notify(TOPIC, topic(row[0]))
