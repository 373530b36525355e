"""Claiming and finishing jobs, and running an email through an agent again."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from postbay.agents.answers import shown
from postbay.agents.attempts import LONGEST_RETRY_AFTER_SECONDS, Outcome
from postbay.api.arguments import USUAL_TIMEOUT, ById, Id, Timeout
from postbay.api.operation import Call, operation
from postbay.api.operations.agents import visible_agent
from postbay.api.operations.emails import visible_email
from postbay.errors import invalid
from postbay.outbound.drafts import AgentReply
from postbay.storage import directory, events, jobs, messages
from postbay.storage.transaction import Transaction
from postbay.views.base import Time, View
from postbay.views.email import EmailSummary
from postbay.views.emails import email_summary
from postbay.views.job import JobView

_REPROCESSABLE = ("approved", "processed", "failed")


class ClaimJob(ById):
    id: Id
    """The pull agent's id, as in an inbox's `agent_id`."""
    timeout: Timeout = USUAL_TIMEOUT
    """Seconds to wait for a job."""


class FinishJob(ById):
    id: Id
    """The job's id, from the claim or webhook that you are answering."""
    outcome: Literal["processed", "failed", "retry", "extend"]
    """`retry` puts the job back for later; `extend` renews your lease."""
    reply: AgentReply | None = None
    """Sent to the email's author, in the same thread. With `processed` or `failed`."""
    error: str | None = None
    """Why, with `failed` or `retry`."""
    retry_after: Annotated[float, Field(ge=0, le=LONGEST_RETRY_AFTER_SECONDS)] | None = None
    """With `retry`: seconds until the next attempt, in place of the usual back-off."""
    attempt: int | None = None
    """The job's `attempt`. If given, the call is refused once a later one has begun."""

    @model_validator(mode="after")
    def _replies_only_at_the_end(self) -> Self:
        if self.reply and self.outcome in ("retry", "extend"):
            raise ValueError("a reply goes with the outcome processed or failed")
        return self


class Reprocess(ById):
    agent_id: Id | None = None
    """In place of the inbox's agent, for this run."""


class Claim(View):
    job: JobView | None
    """Null when none came in time."""
    lease_expires_at: Time | None


class Finished(View):
    id: str
    status: Literal["processed", "failed", "approved", "processing"]
    """The email's. After `retry` it is `approved`, or `failed` when no attempt is left."""
    lease_expires_at: Time | None


@operation("POST", "/agents/{id}/claim", "jobs.claim", "write", everyday=True)
async def jobs_claim(call: Call, arguments: ClaimJob) -> Claim:
    """Take a pull agent's next email, waiting if there is none. Call jobs_finish before the lease expires."""
    agent = await call.db.read(visible_agent, call.scope, arguments.id)
    if agent.kind != "pull":
        raise invalid(
            f"This {agent.kind} agent is handed its jobs. Only a pull agent claims.", "invalid_state"
        )
    if agent.origin == "dropped":
        raise invalid("This agent is paused: it has left the configuration. Put it back.", "invalid_state")
    found = await call.services.agents.desk.claim(
        agent, call.scope, arguments.timeout, call.base_url, call.caller.key_id
    )
    job, lease_end = found or (None, None)
    return Claim.model_validate({"job": job, "lease_expires_at": lease_end})


@operation("POST", "/jobs/{id}/finish", "jobs.finish", "write", everyday=True)
async def jobs_finish(call: Call, arguments: FinishJob) -> Finished:
    """End a job that you hold, with a reply if you have one, or put it back, or ask for more time."""
    desk, status, lease_end = call.services.agents.desk, "processing", None
    if arguments.outcome == "extend":
        seconds = call.services.settings.agents.accepted_timeout
        lease_end = await desk.extend(call.scope, arguments.id, arguments.attempt, seconds)
    else:
        outcome = Outcome(arguments.outcome, seconds=arguments.retry_after, reply=arguments.reply)
        if arguments.outcome != "processed":
            outcome.error = shown(arguments.error or f"the agent's outcome was {arguments.outcome}")
        result = await desk.finish(call.scope, arguments.id, arguments.attempt, outcome)
        status = "approved" if result == "retry" else result
    return Finished.model_validate({"id": arguments.id, "status": status, "lease_expires_at": lease_end})


@operation("POST", "/emails/{id}/reprocess", "emails.reprocess", "write", status=202, everyday=True)
async def emails_reprocess(call: Call, arguments: Reprocess) -> EmailSummary:
    """Hand an approved, processed or failed email to its agent again, as a new job."""

    async def reprocess(tx: Transaction) -> EmailSummary:
        message = await visible_email(tx, call.scope, arguments.id)
        if message.status not in _REPROCESSABLE:
            advice = "Wait until it ends" if message.status == "processing" else "Use emails_approve"
            raise invalid(
                f"This email is {message.status}, so cannot be reprocessed. {advice}.", "invalid_state"
            )
        inbox = await directory.inbox(tx, message.inbox_id)
        if not (agent_id := arguments.agent_id or (inbox and inbox.agent_id)):
            raise invalid(
                "This email's inbox has no agent. Give agent_id, or set one on the inbox.", "no_agent"
            )
        agent = await visible_agent(tx, call.scope, agent_id)
        await jobs.cancel_for_message(tx, message.key)
        message.status, message.status_reason = "approved", "reprocess"
        message.agent_id, message.processed_at = agent.id, 0
        await messages.update(tx, message, "status", "status_reason", "agent_id", "processed_at")
        jobs.enqueue(tx, agent.id, message)
        events.record_for(tx, message, "email.reprocessed", agent_id=agent.id)
        return email_summary(message, is_compact=call.compact_by_default)

    return await call.db.write(reprocess)
