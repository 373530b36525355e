"""Works through the jobs of one webhook or function agent."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from postbay import clock
from postbay.agents.answers import Finisher
from postbay.agents.attempts import Attempts, Ending, Outcome
from postbay.errors import StorageUnavailable
from postbay.storage import agents, jobs
from postbay.storage.agents import Agent
from postbay.storage.blobs import MissingBlob
from postbay.storage.database import Database
from postbay.storage.jobs import Job
from postbay.storage.transaction import Transaction
from postbay.storage.wakeups import TopicCache
from postbay.views.job import JobView
from postbay.views.jobs import JobViews
from postbay.worker import Worker

log = logging.getLogger(__name__)

# Leases are short, and renewed while the work goes on, so that jobs come back soon after a crash.
_LEASE_SECONDS = 10
_SHORTEST_LEASE_SECONDS = 2
_LARGE_BYTES = 1_000_000
_LARGE_AT_ONCE = 8


class Handler(Protocol):
    async def __call__(self, agent: Agent, job: JobView) -> Outcome: ...
    async def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Workshop:
    """What all agents share."""

    db: Database
    attempts: Attempts
    views: JobViews
    finisher: Finisher
    known: TopicCache[Agent | None]
    has_other_nodes: bool

    async def agent(self, agent_id: str) -> Agent | None:
        return await self.known.get(agent_id, lambda: self.db.read(agents.agent, agent_id))


def own_failure(job: Job, error: Exception) -> Outcome:
    if isinstance(error, MissingBlob | StorageUnavailable):
        log.error("Job %s failed: %s", job.id, error)
        return Outcome("retry", "Postbay could not read or write its store; its log has the cause")
    log.error("Job %s failed", job.id, exc_info=error)
    return Outcome("retry", "Postbay failed on this email; its log has the cause")


class Pusher(Worker):
    def __init__(self, shop: Workshop, agent: Agent, handler: Handler, base_url: str) -> None:
        # A node whose clock is ahead sees a lease end sooner.
        shortest = _LEASE_SECONDS if shop.has_other_nodes else _SHORTEST_LEASE_SECONDS
        lease_seconds = min(max(agent.timeout, shortest), _LEASE_SECONDS)
        super().__init__(
            shop.db, agent.id, self._attempt, concurrency=agent.concurrency, lease_seconds=lease_seconds
        )
        self._shop = shop
        self._handler = handler
        self._base_url = base_url
        self._large = asyncio.Semaphore(_LARGE_AT_ONCE)
        self._busy = asyncio.Event()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._renew_leases())
            await super().run()

    async def _room(self) -> int:
        if agent := await self._shop.agent(self._queue):
            self._concurrency = agent.concurrency
        return await super()._room()

    async def _claim(self, tx: Transaction, limit: int) -> list[Job]:
        return await self._shop.attempts.start(tx, self._queue, limit, self._lease_seconds)

    async def _give_back(self, tx: Transaction, unfinished: list[Job]) -> None:
        await self._shop.attempts.give_back(tx, unfinished)

    async def _renew_leases(self) -> None:
        while await self._busy.wait():
            await asyncio.sleep(self._lease_seconds / 3)
            if running := list(self._running.values()):
                with suppress(StorageUnavailable):
                    await self._db.write(jobs.hold_until, running, clock.after(self._lease_seconds))
            else:
                self._busy.clear()

    async def _attempt(self, job: Job) -> None:
        self._busy.set()
        try:
            ending = await self._hand_over(job)
            result = await self._shop.finisher.finish(ending) if ending else None
        except Exception as error:
            agent = await self._shop.agent(self._queue)
            ending = Ending(agent, job, own_failure(job, error)) if agent else None
            result = await self._shop.finisher.finish(ending) if ending else None
        if ending and result in ("retry", "failed"):
            log.warning(
                "agent %s: job %s, attempt %d: %s: %s",
                *(ending.agent.name, job.id, job.attempts, result, ending.outcome.error),
            )

    async def _hand_over(self, job: Job, *, may_be_large: bool = False) -> Ending | None:
        """None when the email or the agent has been deleted, which removed the job."""
        mail = await self._shop.views.mail(job)
        if mail and mail.message.size_bytes > _LARGE_BYTES and not may_be_large:
            async with self._large:  # bounds memory. The wait may be long, so the mail is read again.
                return await self._hand_over(job, may_be_large=True)
        if mail is None or (agent := await self._shop.agent(self._queue)) is None:
            return None
        view = await self._shop.views.view(job, mail, self._base_url)
        return Ending(agent, job, await self._handler(agent, view))
