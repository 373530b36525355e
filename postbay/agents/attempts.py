"""An attempt's start and end: approved → processing → processed, failed, or approved again."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from postbay import clock
from postbay.outbound.drafts import AgentReply
from postbay.storage import agents, events, jobs
from postbay.storage.agents import Agent, EmailIds
from postbay.storage.jobs import Job
from postbay.storage.transaction import Transaction

LONGEST_PAUSE_SECONDS = 4 * 3600
LONGEST_RETRY_AFTER_SECONDS = 24 * 3600

Result = Literal["processed", "failed", "retry", "accepted"]

# For each result, the email's status and the event.
_EFFECTS = {
    "processed": ("processed", "email.processed"),
    "failed": ("failed", "email.failed"),
    "retry": ("approved", "job.retrying"),
    "accepted": ("processing", "job.accepted"),
}


@dataclass(slots=True)
class Outcome:
    result: Result
    error: str | None = None
    seconds: float | None = None  # until the retry, or the end of an accepted job's lease
    status: int | None = None  # of a webhook's response
    response: str | None = None  # its start
    reply: AgentReply | None = None


class Ending(NamedTuple):
    agent: Agent
    job: Job
    outcome: Outcome


class Attempts:
    def __init__(self, first_retry_seconds: float) -> None:
        self._first_retry_seconds = first_retry_seconds

    def back_off(self, attempt: int) -> float:
        """Spread a little, so that jobs which failed together do not come back together."""
        pause = min(self._first_retry_seconds * 2.0 ** (attempt - 1), LONGEST_PAUSE_SECONDS)
        return pause * random.uniform(0.9, 1.1)

    async def start(
        self,
        tx: Transaction,
        agent_id: str,
        limit: int,
        lease_seconds: float,
        inbox_id: str | None = None,
    ) -> list[Job]:
        now = await self.end_lapsed(tx, agent_id)
        claimed = await jobs.claim(tx, agent_id, limit, lease_seconds, inbox_id=inbox_id, due_by=now)
        await agents.mark_emails(tx, claimed, "processing")
        return claimed

    async def give_back(self, tx: Transaction, unfinished: Sequence[Job]) -> None:
        await agents.mark_emails(tx, await jobs.give_back(tx, unfinished), "approved")

    async def end_lapsed(self, tx: Transaction, agent_id: str) -> int:
        """Returns the time up to which no lease has lapsed."""
        now = clock.now()
        lapsed = await jobs.lapsed(tx, agent_id, now)
        if lapsed and (agent := await agents.agent(tx, agent_id)):
            await self.end(tx, [Ending(agent, job, _lapse(agent, job)) for job in lapsed])
            for job in lapsed if agent.kind == "pull" else ():
                await jobs.renew_ticket(tx, job)  # the id is all that tells the late holder from the next
        return now

    async def end(self, tx: Transaction, endings: list[Ending]) -> list[Result | None]:
        """What became of each job. None when it was cancelled, or another holds it by now."""
        held = {id(job) for job in await jobs.still_held(tx, [ending.job for ending in endings])}
        alike: dict[tuple[Result, str | None], list[Ending]] = defaultdict(list)
        results: dict[int, Result] = {}
        errors: dict[str, str | None] = {}
        for ending in endings:
            if id(ending.job) in held:
                held.remove(id(ending.job))
                result, reason = _verdict(ending)
                alike[result, reason].append(ending)
                results[id(ending)], errors[ending.agent.id] = result, ending.outcome.error
        for (result, reason), group in alike.items():
            await self._apply(tx, result, reason, group)
        for agent_id, error in errors.items():
            await agents.note_error(tx, agent_id, error)
        return [results.get(id(ending)) for ending in endings]

    async def _apply(self, tx: Transaction, result: Result, reason: str | None, group: list[Ending]) -> None:
        status, event_type = _EFFECTS[result]
        ended = [ending.job for ending in group]
        emails = await agents.mark_emails(tx, ended, status, reason)
        if result in ("processed", "failed"):
            await jobs.remove(tx, ended)
        for _, job, outcome in group:
            data = {"status": outcome.status, "response": outcome.response, "error": outcome.error}
            seconds = self.back_off(job.attempts) if outcome.seconds is None else outcome.seconds
            if result == "retry":
                await jobs.retry(tx, job, seconds)
                data["retry_at"] = clock.to_datetime(clock.after(seconds)).isoformat()
            elif result == "accepted":
                await jobs.extend(tx, job, seconds)
            record(tx, event_type, job, emails[job.message_key], **data)


def _lapse(agent: Agent, job: Job) -> Outcome:
    """Backing off parts a message that kills the process from those that were in flight beside it."""
    at_once = agent.kind == "pull" or job.attempts == 1
    return Outcome("retry", "the lease ran out before the job was finished", 0 if at_once else None)


def _verdict(ending: Ending) -> tuple[Result, str | None]:
    agent, job, outcome = ending
    if outcome.result == "retry" and job.attempts >= agent.max_attempts:
        return "failed", f"gave up after attempt {job.attempts}: {outcome.error}"
    return outcome.result, outcome.error if outcome.result == "failed" else None


def record(tx: Transaction, event_type: str, job: Job, email: EmailIds, **data: object) -> None:
    about = {"agent_id": job.queue, "job_id": job.public_id, "attempt": job.attempts}
    known = {name: value for name, value in data.items() if value is not None}
    events.record(tx, event_type, about | known, **email._asdict())
