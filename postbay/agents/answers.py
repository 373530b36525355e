"""What an agent's own code gives back, and the one way in which that ends an attempt."""

from pydantic import ValidationError

from postbay.agents.attempts import Attempts, Ending, Outcome, Result
from postbay.outbound.drafts import AgentReply
from postbay.outbound.outbox import Outbox
from postbay.storage import jobs, messages
from postbay.storage.database import Database
from postbay.storage.jobs import Job
from postbay.storage.messages import Message
from postbay.storage.transaction import Transaction

SHOWN_CHARS = 500


def outcome_of(answer: object) -> Outcome:
    """A reply that cannot be sent fails the email: asking again would repeat the work to no purpose."""
    reply = answer.get("reply") if isinstance(answer, dict) else None
    if reply is None:
        return Outcome("processed")
    try:
        return Outcome("processed", reply=AgentReply.model_validate(reply))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, ["reply", *fault["loc"]]))
        problem = fault["msg"].removeprefix("Value error, ")
        return Outcome("failed", shown(f"the reply is not valid: {place}: {problem}"))


def shown(text: str) -> str:
    """The start of an agent's text, fit to be stored."""
    return text[:SHOWN_CHARS].replace("\0", "").encode(errors="replace").decode()


class Finisher:
    def __init__(self, db: Database, attempts: Attempts, outbox: Outbox) -> None:
        self._db = db
        self._attempts = attempts
        self._outbox = outbox

    async def finish(self, ending: Ending) -> Result | None:
        """The reply is stored first. After a crash in between, the job runs again but answers no more."""
        agent, job, outcome = ending
        if outcome.reply and (message := await self._db.read(_message_if_held, job)):
            await self._outbox.reply_as_agent(
                message,
                outcome.reply,
                agent_id=agent.id,
                permissions=frozenset(agent.permissions),
                job_id=job.id,
            )
        return await self._db.write_batched(self._attempts.end, ending)


async def _message_if_held(tx: Transaction, job: Job) -> Message | None:
    return await messages.by_key(tx, job.message_key) if await jobs.still_held(tx, [job]) else None
