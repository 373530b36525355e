"""The one job queue. A job is written in the same transaction as the change that causes it.

An agent's jobs in one thread take turns. Those that must wait are parked: `run_at` moves beyond any real
time, so no claim looks at them again. Whenever a job ends or is put off, it unparks the next in its thread.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from postbay import clock
from postbay.storage.messages import Message
from postbay.storage.transaction import Transaction, marks

HOLD_SECONDS = 60  # how long a failing job keeps the rest of its thread waiting

_PARKED = 2**62  # plus the message's key, so that parked jobs stand in order of arrival
_LAST_TIME = 2**61
_NEXT_DUE = f"SELECT min(run_at) FROM jobs WHERE queue = ? AND run_at < {_LAST_TIME}"
_IN_THREAD = "thread_id = ? AND queue = ?"


@dataclass(slots=True)
class Job:
    id: str
    queue: str  # an agent's id, or the name of one of our own queues
    message_key: int
    inbox_id: str
    thread_id: str | None
    attempts: int  # counted when claimed, so that a job which kills its holder still runs out of them
    run_at: int
    lease: str | None
    ticket: str | None
    holds_until: int | None
    created_at: int

    @property
    def public_id(self) -> str:
        return self.ticket or self.id


class Depth(NamedTuple):
    queue: str
    jobs: int
    oldest: int  # when it was queued


def topic(queue: str) -> str:
    return f"jobs:{queue}"


def lease_topic(queue: str) -> str:
    return f"leases:{queue}"


def enqueue(tx: Transaction, queue: str, message: Message, run_at: int | None = None) -> None:
    now = clock.now()
    tx.insert(
        "jobs",
        id=clock.new_id(),
        queue=queue,
        message_key=message.key,
        inbox_id=message.inbox_id,
        thread_id=message.thread_id if queue == message.agent_id else None,
        attempts=0,
        run_at=run_at or now,
        created_at=now,
    )
    tx.notify(topic(queue))


async def _select(tx: Transaction, condition: str, *parameters: object) -> list[Job]:
    return [Job(**row) for row in await tx.rows(f"SELECT * FROM jobs WHERE {condition}", *parameters)]


async def depths(tx: Transaction) -> list[Depth]:
    rows = await tx.rows("SELECT queue, count(*), min(created_at) FROM jobs GROUP BY queue")
    return [Depth(row[0], row[1], row[2]) for row in rows]


async def next_due(tx: Transaction, queue: str) -> int | None:
    moment: int | None = await tx.value(_NEXT_DUE, queue)
    return moment


async def next_due_among(
    tx: Transaction, queue: str, inbox_ids: Sequence[str] | None
) -> tuple[int | None, str | None]:
    """Also the inbox to claim from. Asking for several at once would read past all other inboxes' jobs."""
    if inbox_ids is None:
        return await next_due(tx, queue), None
    found = [(await tx.value(f"{_NEXT_DUE} AND inbox_id = ?", queue, one), one) for one in inbox_ids]
    return min((pair for pair in found if pair[0]), default=(None, None))


async def first_lease_end(tx: Transaction, queue: str) -> int | None:
    sql = "SELECT min(run_at) FROM jobs WHERE queue = ? AND lease IS NOT NULL"
    moment: int | None = await tx.value(sql, queue)
    return moment


async def claim(
    tx: Transaction,
    queue: str,
    limit: int,
    lease_seconds: float,
    *,
    inbox_id: str | None = None,
    due_by: int | None = None,
) -> list[Job]:
    now, lease = due_by or clock.now(), clock.new_id()
    among, inbox = ("AND inbox_id = ?", [inbox_id]) if inbox_id else ("", [])
    due = f"SELECT id, thread_id FROM jobs WHERE queue = ? AND run_at <= ? {among} ORDER BY run_at LIMIT ?"
    claimed: list[Job] = []
    while room := limit - len(claimed):
        rows = await tx.rows(f"{due} {tx.skip_locked}", queue, now, *inbox, room)
        if ids := await _whose_turn(tx, queue, {row[0]: row[1] for row in rows}, now):
            leased = "attempts = attempts + 1, lease = ?, run_at = ?"
            sql = f"UPDATE jobs SET {leased} WHERE id IN ({marks(ids)}) RETURNING *"
            claimed += [Job(**row) for row in await tx.rows(sql, lease, clock.after(lease_seconds), *ids)]
        if len(rows) < room:
            break
    return sorted(claimed, key=lambda job: job.message_key)


async def _whose_turn(tx: Transaction, queue: str, due: dict[str, str | None], now: int) -> list[str]:
    """`due` gives each job's thread. A job that is not returned has been parked."""
    named = set(filter(None, due.values()))
    sql = f"SELECT id, coalesce(merged_into, id) FROM threads WHERE id IN ({marks(named)})"
    rows = await tx.rows(f"{sql} AND message_count <> 1", *named) if named else []
    shared = {row[0]: row[1] for row in rows}
    ids = [job_id for job_id, thread_id in due.items() if thread_id not in shared]
    for thread_id in set(shared.values()):
        if job_id := await _next_in_thread(tx, queue, thread_id, now):
            ids.append(job_id)
    return ids


async def _next_in_thread(tx: Transaction, queue: str, thread_id: str, now: int) -> str | None:
    merged = "SELECT id FROM threads WHERE merged_into = ?"
    await tx.execute(f"UPDATE jobs SET thread_id = ? WHERE thread_id IN ({merged})", thread_id, thread_id)
    park = (
        f"UPDATE jobs SET lease = NULL, run_at = {_PARKED} + message_key WHERE {_IN_THREAD} AND run_at <= ?"
    )
    await tx.execute(park, thread_id, queue, now)
    parked = f"{_IN_THREAD} AND run_at > {_LAST_TIME} ORDER BY run_at LIMIT 1"
    (first,) = await _select(tx, parked, thread_id, queue)
    has_turn = "lease IS NOT NULL OR (message_key < ? AND run_at < holds_until)"
    ahead = f"{_IN_THREAD} AND run_at < {_LAST_TIME} AND ({has_turn}) LIMIT 1"
    return None if await _select(tx, ahead, thread_id, queue, first.message_key) else first.id


async def _pass_turn(tx: Transaction, leaving: Sequence[Job]) -> None:
    if ids := [job.id for job in leaving if job.thread_id]:
        behind = f"p.thread_id = e.thread_id AND p.queue = e.queue AND p.run_at > {_LAST_TIME}"
        first = f"SELECT p.id FROM jobs p WHERE {behind} ORDER BY p.run_at LIMIT 1"
        firsts = f"SELECT ({first}) FROM jobs e WHERE e.id IN ({marks(ids)})"
        sql = f"UPDATE jobs SET run_at = created_at WHERE id IN ({firsts}) RETURNING queue"
        tx.notify(*(topic(row[0]) for row in await tx.rows(sql, *ids)))


async def still_held(tx: Transaction, claimed: Sequence[Job]) -> list[Job]:
    """Without those that were cancelled, or that another holds by now."""
    sql = f"SELECT id, lease FROM jobs WHERE id IN ({marks(claimed)}) AND lease IS NOT NULL"
    leases = {(row[0], row[1]) for row in await tx.rows(sql, *(job.id for job in claimed))}
    return [job for job in claimed if (job.id, job.lease) in leases]


async def named(tx: Transaction, id_or_ticket: str) -> Job | None:
    return next(iter(await _select(tx, "id = ? OR ticket = ?", id_or_ticket, id_or_ticket)), None)


async def lapsed(tx: Transaction, queue: str, now: int) -> list[Job]:
    return await _select(tx, "queue = ? AND lease IS NOT NULL AND run_at <= ?", queue, now)


async def remove(tx: Transaction, ended: Sequence[Job]) -> None:
    if ended:
        await _pass_turn(tx, ended)
        await tx.execute(f"DELETE FROM jobs WHERE id IN ({marks(ended)})", *(job.id for job in ended))


async def finish(tx: Transaction, job: Job) -> bool:
    """False when the job was cancelled, or another holds it by now."""
    held = await still_held(tx, [job])
    await remove(tx, held)
    return bool(held)


async def retry(tx: Transaction, job: Job, delay_seconds: float) -> bool:
    """False when the job was cancelled, or another holds it by now."""
    changes = "lease = NULL, run_at = ?, holds_until = coalesce(holds_until, ?)"
    times = clock.after(delay_seconds), clock.after(HOLD_SECONDS)
    if not await tx.execute(
        f"UPDATE jobs SET {changes} WHERE id = ? AND lease = ?", *times, job.id, job.lease
    ):
        return False
    await _pass_turn(tx, [job])
    tx.notify(topic(job.queue))
    return True


async def extend(tx: Transaction, job: Job, seconds: float) -> bool:
    """False when the job was cancelled, or another holds it by now."""
    return bool(await hold_until(tx, [job], clock.after(seconds)))


async def hold_until(tx: Transaction, claimed: Sequence[Job], until: int) -> list[Job]:
    """Never shortens a lease. Returns those that were still held."""
    held = await still_held(tx, claimed)
    sql = f"UPDATE jobs SET run_at = ? WHERE id IN ({marks(held)}) AND run_at < ?"
    await tx.execute(sql, until, *(job.id for job in held), until)
    return held


async def give_back(tx: Transaction, claimed: Sequence[Job]) -> list[Job]:
    """They are due at once, and the attempt does not count. Returns those that were still held."""
    held = await still_held(tx, claimed)
    changes = "lease = NULL, attempts = attempts - 1, run_at = created_at"
    await tx.execute(f"UPDATE jobs SET {changes} WHERE id IN ({marks(held)})", *(job.id for job in held))
    tx.notify(*(topic(job.queue) for job in held))
    return held


async def renew_ticket(tx: Transaction, job: Job) -> None:
    await tx.execute("UPDATE jobs SET ticket = ? WHERE id = ?", clock.new_id(), job.id)


async def hurry(tx: Transaction, queue: str) -> None:
    """Jobs that are waiting to be tried again become due now."""
    waiting = f"queue = ? AND lease IS NULL AND run_at > ? AND run_at < {_LAST_TIME}"
    await tx.execute(f"UPDATE jobs SET run_at = created_at WHERE {waiting}", queue, clock.now())
    tx.notify(topic(queue))


async def cancel_for_message(tx: Transaction, message_key: int) -> None:
    await remove(tx, await _select(tx, "message_key = ?", message_key))
