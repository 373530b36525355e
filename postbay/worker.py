"""Runs one queue's jobs as they fall due."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from postbay import clock
from postbay.errors import StorageUnavailable
from postbay.storage import jobs
from postbay.storage.database import Database
from postbay.storage.jobs import Job
from postbay.storage.wakeups import wait_for_event

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 1


class Worker:
    """`handle` finishes or retries its job. If it raises instead, the job comes back when its lease ends."""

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
        self._free = concurrency
        self._lease_seconds = lease_seconds

    async def run(self) -> None:
        with self._db.wakeups.watch(jobs.topic(self._queue)) as woken:
            async with asyncio.TaskGroup() as running:
                while True:
                    try:
                        pause = await self._start_due_jobs(running, woken)
                    except StorageUnavailable as error:
                        log.error("Jobs in queue %s must wait: %s", self._queue, error)
                        pause = _PAUSE_SECONDS
                    await wait_for_event(woken, pause)

    async def _start_due_jobs(self, running: asyncio.TaskGroup, woken: asyncio.Event) -> float | None:
        """Returns how long nothing is left to do, unless woken."""
        while self._free:
            due = await self._db.read(jobs.next_due, self._queue)
            if due is None or due > clock.now():
                return due and (due - clock.now()) / clock.SECOND
            for job in await self._db.write(jobs.claim, self._queue, self._free, self._lease_seconds):
                self._free -= 1
                running.create_task(self._run_job(job, woken))
        return None

    async def _run_job(self, job: Job, woken: asyncio.Event) -> None:
        try:
            await self._handle(job)
        except Exception:
            log.exception("Job %s in queue %s failed and will be tried again", job.id, self._queue)
        finally:
            self._free += 1
            woken.set()
