"""What follows from a decision on a message: its state, thread, jobs and events."""

from postbay import clock
from postbay.inbound.policy import AWAITS_DNS, Decision
from postbay.storage import approvals, directory, events, jobs, messages
from postbay.storage.messages import Message
from postbay.storage.threads import Threader
from postbay.storage.transaction import Transaction

RECHECK_QUEUE = "dns"
FIRST_RECHECK_SECONDS = 5

_EVENTS = {"approved": "email.approved", "rejected": "email.rejected", "received": "email.held"}


async def apply(
    tx: Transaction, threader: Threader, message: Message, decision: Decision, agent_id: str | None
) -> None:
    """The caller stores the message."""
    message.status, message.status_reason = decision
    events.record_for(tx, message, _EVENTS[decision.status], reason=decision.reason)
    if decision.status == "approved":
        message.approved_at, message.agent_id = clock.now(), agent_id
        await threader.attach(message)
        approvals.announce(tx, message)
        if agent_id:
            jobs.enqueue(tx, agent_id, message)
    elif decision == AWAITS_DNS:
        jobs.enqueue(tx, RECHECK_QUEUE, message, clock.after(FIRST_RECHECK_SECONDS))


async def apply_later(tx: Transaction, message: Message, decision: Decision) -> None:
    """For a stored message that has never been approved."""
    await jobs.cancel_for_message(tx, message.key)
    inbox = await directory.inbox(tx, message.inbox_id)
    await apply(
        tx, await Threader.for_batch(tx, [message]), message, decision, inbox.agent_id if inbox else None
    )
    if decision.status == "approved":
        message.seq = tx.next_number()  # so that those who follow new mail see it
    changed = (
        "status",
        "status_reason",
        "approved_at",
        "agent_id",
        "thread_id",
        "parent_id",
        "new_participant",
    )
    await messages.update(tx, message, *changed, "seq", "sender_verified", "auth", "unlinked_references")
