"""A person's decision on mail that policy held or rejected."""

from postbay.api.arguments import ById
from postbay.api.operation import Call, operation
from postbay.api.operations.emails import visible_email
from postbay.errors import invalid
from postbay.inbound import decisions
from postbay.inbound.policy import Decision
from postbay.storage.messages import Message
from postbay.storage.transaction import Transaction
from postbay.views import emails as views
from postbay.views.email import EmailSummary


async def _decide(
    call: Call, email_id: str, decision: Decision, from_states: tuple[str, ...]
) -> EmailSummary:
    async def decide(tx: Transaction) -> Message:
        message = await visible_email(tx, call.scope, email_id)
        if message.status not in from_states:
            rule = f"Only mail that is {' or '.join(from_states)} can be {decision.status}"
            raise invalid(f"{rule}, and this email is {message.status}.", "invalid_state")
        await decisions.apply_later(tx, message, decision)
        return message

    return views.email_summary(await call.db.write(decide), is_compact=call.compact_by_default)


@operation("POST", "/emails/{id}/approve", "emails.approve", "write")
async def emails_approve(call: Call, arguments: ById) -> EmailSummary:
    """Release a held or rejected email to its agent, waits and conversation. It may be forged: see `auth`."""
    return await _decide(call, arguments.id, Decision("approved", "review"), ("received", "rejected"))


@operation("POST", "/emails/{id}/reject", "emails.reject", "write")
async def emails_reject(call: Call, arguments: ById) -> EmailSummary:
    """Reject an email that is held. It stays readable, and its sender is not told."""
    return await _decide(call, arguments.id, Decision("rejected", "review"), ("received",))
