"""Signed-in browsers, known to every node."""

from dataclasses import asdict, dataclass

from postbay import clock
from postbay.storage.transaction import Transaction


@dataclass(frozen=True, slots=True)
class Identity:
    """Whose permissions a browser has."""

    key_id: str
    key_mark: str  # tells the operator's key from the one that replaces it, which has the same id
    workspace_id: str | None


async def begin(tx: Transaction, token_hash: str, identity: Identity, expires_at: int) -> None:
    await tx.execute("DELETE FROM browser_sessions WHERE expires_at < ?", clock.now())
    tx.insert("browser_sessions", token_hash=token_hash, expires_at=expires_at, **asdict(identity))


async def identity_of(tx: Transaction, token_hash: str) -> Identity | None:
    sql = (
        "SELECT key_id, key_mark, workspace_id FROM browser_sessions WHERE token_hash = ? AND expires_at > ?"
    )
    row = await tx.row(sql, token_hash, clock.now())
    return Identity(row[0], row[1], row[2]) if row else None


async def end(tx: Transaction, token_hash: str) -> None:
    await tx.execute("DELETE FROM browser_sessions WHERE token_hash = ?", token_hash)
