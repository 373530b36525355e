"""The answers to requests that came with an idempotency key."""

from dataclasses import dataclass

from postbay import clock
from postbay.storage.transaction import Transaction

_PRUNED_AT_ONCE = 5000


@dataclass(frozen=True, slots=True)
class Replay:
    id: str
    fingerprint: str
    answer: str | None
    created_at: int


def topic(replay_id: str) -> str:
    return f"replay:{replay_id}"


async def claim(tx: Transaction, replay_id: str, fingerprint: str, not_before: int) -> Replay | None:
    """The earlier request, or None when this one is the first."""
    await tx.execute("DELETE FROM replays WHERE id = ? AND created_at < ?", replay_id, not_before)
    if row := await tx.row("SELECT * FROM replays WHERE id = ?", replay_id):
        return Replay(**row)
    tx.insert("replays", id=replay_id, fingerprint=fingerprint, created_at=clock.now())
    return None


async def settle(tx: Transaction, replay_id: str, answer: str) -> None:
    await tx.execute("UPDATE replays SET answer = ? WHERE id = ?", answer, replay_id)
    tx.notify(topic(replay_id))


async def release(tx: Transaction, replay_id: str) -> None:
    await tx.execute("DELETE FROM replays WHERE id = ?", replay_id)
    tx.notify(topic(replay_id))


async def any_before(tx: Transaction, moment: int) -> bool:
    return await tx.row("SELECT 1 FROM replays WHERE created_at < ? LIMIT 1", moment) is not None


async def prune(tx: Transaction, before: int) -> None:
    """Removes one batch."""
    oldest = "SELECT id FROM replays WHERE created_at < ? LIMIT ?"
    await tx.execute(f"DELETE FROM replays WHERE id IN ({oldest})", before, _PRUNED_AT_ONCE)
