"""The one job queue. A job is written in the same transaction as the change that causes it."""

from dataclasses import dataclass

from postbay import clock
from postbay.storage.messages import Message
from postbay.storage.transaction import Transaction, marks


@dataclass(slots=True)
class Job:
    id: str
    queue: str  # an agent's id, or the name of one of our own queues
    message_key: int
    attempts: int  # counted when claimed, so that a job which kills its holder still runs out of them
    run_at: int
    lease: str | None
    created_at: int


def topic(queue: str) -> str:
    return f"jobs:{queue}"


def enqueue(tx: Transaction, queue: str, message: Message, run_at: int | None = None) -> None:
    now = clock.now()
    tx.insert(
        "jobs",
        id=clock.new_id(),
        queue=queue,
        message_key=message.key,
        attempts=0,
        run_at=run_at or now,
        created_at=now,
    )
    tx.notify(topic(queue))


async def next_due(tx: Transaction, queue: str) -> int | None:
    moment: int | None = await tx.value("SELECT min(run_at) FROM jobs WHERE queue = ?", queue)
    return moment


async def claim(tx: Transaction, queue: str, limit: int, lease_seconds: float) -> list[Job]:
    sql = "SELECT id FROM jobs WHERE queue = ? AND run_at <= ? ORDER BY run_at LIMIT ?"
    ids = [row[0] for row in await tx.rows(sql, queue, clock.now(), limit)]
    leased = "attempts = attempts + 1, lease = ?, run_at = ?"
    sql = f"UPDATE jobs SET {leased} WHERE id IN ({marks(ids)}) RETURNING *"
    return [Job(**row) for row in await tx.rows(sql, clock.new_id(), clock.after(lease_seconds), *ids)]


async def finish(tx: Transaction, job: Job) -> bool:
    """False when the job was cancelled, or another holds it by now."""
    return await tx.execute("DELETE FROM jobs WHERE id = ? AND lease = ?", job.id, job.lease) > 0


async def retry(tx: Transaction, job: Job, delay_seconds: float) -> bool:
    """False when the job was cancelled, or another holds it by now."""
    sql = "UPDATE jobs SET lease = NULL, run_at = ? WHERE id = ? AND lease = ?"
    tx.notify(topic(job.queue))
    return await tx.execute(sql, clock.after(delay_seconds), job.id, job.lease) > 0


async def cancel_for_message(tx: Transaction, message_key: int) -> None:
    await tx.execute("DELETE FROM jobs WHERE message_key = ?", message_key)
