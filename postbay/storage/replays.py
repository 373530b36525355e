"""The answers to requests that came with an idempotency key."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from postbay import clock
from postbay.storage.messages import Message
from postbay.storage.transaction import Transaction, marks

WITHHELD = ""  # in place of an answer that showed mail which has been purged

_PRUNED_AT_ONCE = 5000
_ID = re.compile(r'"id": "([0-9a-f-]{36})"')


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


async def shows_deleted_mail(tx: Transaction, answer: str) -> bool:
    ids = set(_ID.findall(answer))
    deleted = f"SELECT 1 FROM messages WHERE id IN ({marks(ids)}) AND deleted_at IS NOT NULL"
    return answer == WITHHELD or await tx.row(deleted, *ids) is not None


async def withhold_those_showing(tx: Transaction, purged: Sequence[Message]) -> None:
    """With the default grace period, no answer is old enough to be looked at."""
    sql = "UPDATE replays SET answer = ? WHERE created_at <= ? AND answer LIKE ?"
    for message in purged:
        await tx.execute(sql, WITHHELD, message.deleted_at, f'%"id": "{message.id}"%')


async def any_before(tx: Transaction, moment: int) -> bool:
    return await tx.row("SELECT 1 FROM replays WHERE created_at < ? LIMIT 1", moment) is not None


async def prune(tx: Transaction, before: int) -> None:
    """Removes one batch."""
    oldest = "SELECT id FROM replays WHERE created_at < ? LIMIT ?"
    await tx.execute(f"DELETE FROM replays WHERE id IN ({oldest})", before, _PRUNED_AT_ONCE)
