"""Jobs that an agent's own code asks for and finishes through the API."""

import asyncio
from contextlib import suppress

from postbay import clock
from postbay.agents.attempts import Ending, Outcome, Result, record
from postbay.agents.pushing import Workshop, own_failure
from postbay.errors import RequestError, StorageUnavailable, invalid, not_found
from postbay.storage import agents, jobs
from postbay.storage.agents import Agent
from postbay.storage.jobs import Job
from postbay.storage.scope import Scope
from postbay.storage.transaction import Transaction
from postbay.storage.wakeups import wait_for_event
from postbay.views.job import JobView
from postbay.worker import PAUSE_SECONDS, seconds_until

_REPLY_SECONDS = 30


def _lease_lost() -> RequestError:
    return invalid(
        "You no longer hold this job: its lease ran out, or it was put back. Claim it again.", "lease_expired"
    )


class Desk:
    def __init__(self, shop: Workshop) -> None:
        self._shop = shop
        self._db = shop.db

    async def claim(
        self, agent: Agent, scope: Scope, timeout: float, base_url: str, key_id: str
    ) -> tuple[JobView, int] | None:
        """The job, and when its lease ends."""
        deadline = clock.after(timeout)
        with self._db.wakeups.watch(jobs.topic(agent.id)) as woken:
            while not self._db.wakeups.closing:
                due, inbox_id = await self._db.read(jobs.next_due_among, agent.id, scope.inbox_ids)
                if due is not None and due <= clock.now():
                    if found := await self._take(agent.id, inbox_id, base_url, key_id):
                        return found
                elif clock.now() >= deadline:
                    break
                else:
                    await wait_for_event(woken, seconds_until(min(due or deadline, deadline)))
        return None

    async def _take(
        self, agent_id: str, inbox_id: str | None, base_url: str, key_id: str
    ) -> tuple[JobView, int] | None:
        leasing = self._db.write(self._lease, agent_id, inbox_id)
        try:
            agent, claimed = await asyncio.shield(leasing)
            for job in claimed:
                try:
                    if mail := await self._shop.views.mail(job):
                        return await self._shop.views.view(job, mail, base_url, key_id), job.run_at
                except Exception as error:
                    await self._shop.finisher.finish(Ending(agent, job, own_failure(job, error)))
        except asyncio.CancelledError:  # nobody will hear of this job
            with suppress(StorageUnavailable, RequestError):
                await self._db.write(self._shop.attempts.give_back, (await leasing)[1])
            raise
        return None

    async def _lease(self, tx: Transaction, agent_id: str, inbox_id: str | None) -> tuple[Agent, list[Job]]:
        if (agent := await agents.agent(tx, agent_id)) is None:
            raise not_found("agent")
        claimed = await self._shop.attempts.start(tx, agent.id, 1, agent.timeout, inbox_id)
        emails = await agents.mark_emails(tx, claimed, "processing")
        for job in claimed:
            record(tx, "job.claimed", job, emails[job.message_key])
            tx.notify(jobs.lease_topic(agent.id))
        return agent, claimed

    async def finish(self, scope: Scope, job_id: str, attempt: int | None, outcome: Outcome) -> Result:
        if outcome.reply:  # the lease must not run out between the reply and the end
            agent, job = await self._db.write(_hold, scope, job_id, attempt, _REPLY_SECONDS)
        else:
            agent, job = await self._db.read(_held, scope, job_id, attempt)
        if (result := await self._shop.finisher.finish(Ending(agent, job, outcome))) is None:
            raise _lease_lost()
        return result

    async def extend(self, scope: Scope, job_id: str, attempt: int | None, webhook_seconds: float) -> int:
        """Returns when the lease now ends."""

        async def extend(tx: Transaction) -> int:
            agent, _ = await _held(tx, scope, job_id, attempt)
            seconds = agent.timeout if agent.kind == "pull" else webhook_seconds
            return (await _hold(tx, scope, job_id, attempt, seconds))[1].run_at

        return await self._db.write(extend)

    async def watch_leases(self, agent_id: str) -> None:
        """So that an email does not stay `processing` after its agent has gone away."""
        with self._db.wakeups.watch(jobs.lease_topic(agent_id)) as woken:
            while True:
                try:
                    pause = seconds_until(await self._db.read(jobs.first_lease_end, agent_id))
                    if pause == 0:
                        await self._db.write(self._shop.attempts.end_lapsed, agent_id)
                except StorageUnavailable:
                    pause = PAUSE_SECONDS
                await wait_for_event(woken, pause)


async def _held(tx: Transaction, scope: Scope, job_id: str, attempt: int | None) -> tuple[Agent, Job]:
    job = await jobs.named(tx, job_id)
    agent = await agents.agent(tx, job.queue) if job else None
    if not job or not agent or not scope.sees(agent.workspace_id, job.inbox_id):
        raise RequestError(
            404, "not_found", "No such job: it has ended, its lease ran out, or this key may not see it."
        )
    if job.public_id != job_id or not job.lease or job.run_at <= clock.now():
        raise _lease_lost()
    if attempt not in (None, job.attempts):
        raise _lease_lost()
    return agent, job


async def _hold(
    tx: Transaction, scope: Scope, job_id: str, attempt: int | None, seconds: float
) -> tuple[Agent, Job]:
    agent, job = await _held(tx, scope, job_id, attempt)
    job.run_at = max(job.run_at, clock.after(seconds))
    await jobs.hold_until(tx, [job], job.run_at)
    return agent, job
