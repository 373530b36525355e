"""Runs one queue's jobs as they fall due."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from postbay import clock
from postbay.errors import StorageUnavailable
from postbay.storage import jobs
from postbay.storage.database import Database
from postbay.storage.jobs import Job
from postbay.storage.transaction import Transaction
from postbay.storage.wakeups import wait_for_event

log = logging.getLogger(__name__)

PAUSE_SECONDS = 1


def seconds_until(moment: int | None) -> float | None:
    return None if moment is None else max(moment - clock.now(), 0) / clock.SECOND


class Worker:
    """`handle` finishes or retries its job. If it raises instead, the job comes back when its lease ends.

    When the worker is cancelled, the jobs that it was running are given back at once.
    """

    def __init__(
        self,
        db: Database,
        queue: str,
        handle: Callable[[Job], Awaitable[None]],
        *,
        concurrency: int,
        lease_seconds: float,
    ) -> None:
        self._db = db
        self._queue = queue
        self._handle = handle
        self._concurrency = concurrency
        self._lease_seconds = lease_seconds
        self._running: dict[int, Job] = {}  # by identity: a job whose lease lapsed can be here twice
        self._wants_room = False

    async def _room(self) -> int:
        return self._concurrency - len(self._running)

    async def _claim(self, tx: Transaction, limit: int) -> list[Job]:
        return await jobs.claim(tx, self._queue, limit, self._lease_seconds)

    async def _give_back(self, tx: Transaction, unfinished: list[Job]) -> None:
        await jobs.give_back(tx, unfinished)

    async def run(self) -> None:
        try:
            with self._db.wakeups.watch(jobs.topic(self._queue)) as woken:
                async with asyncio.TaskGroup() as tasks:
                    while True:
                        try:
                            pause = await self._start_due_jobs(tasks, woken)
                        except StorageUnavailable as error:
                            log.error("Jobs in queue %s must wait: %s", self._queue, error)
                            pause = PAUSE_SECONDS
                        await wait_for_event(woken, pause)
        finally:
            unfinished, self._running = list(self._running.values()), {}
            if unfinished:
                with suppress(StorageUnavailable):
                    await self._db.write(self._give_back, unfinished)

    async def _start_due_jobs(self, tasks: asyncio.TaskGroup, woken: asyncio.Event) -> float | None:
        """Returns how long nothing is left to do, unless woken."""

        async def claim(tx: Transaction, limit: int) -> tuple[list[Job], int | None]:
            return await self._claim(tx, limit), await jobs.next_due(tx, self._queue)

        room = await self._room()
        self._wants_room = room <= 0
        if self._wants_room:
            return None
        claiming = self._db.write(claim, room)
        try:
            claimed, due = await asyncio.shield(claiming)
        except asyncio.CancelledError:  # the claim commits all the same, and must be given back
            with suppress(StorageUnavailable):
                self._running |= {id(job): job for job in (await claiming)[0]}
            raise
        for job in claimed:
            self._running[id(job)] = job
            tasks.create_task(self._run_job(job, woken))
        return seconds_until(due)

    async def _run_job(self, job: Job, woken: asyncio.Event) -> None:
        try:
            await self._handle(job)
        except Exception:
            log.exception("Job %s in queue %s failed and will be tried again", job.id, self._queue)
        del self._running[id(job)]
        if self._wants_room:
            woken.set()
