"""The one transaction that finds a replay, passes the gates and queues the mail."""

from dataclasses import dataclass, replace

from postbay import clock
from postbay.errors import RequestError, invalid, not_found
from postbay.inbound.commit import Receipt
from postbay.outbound.gates import Gates, Passage
from postbay.storage import blobs, correspondence, directory, events, jobs, messages, recipients, sent
from postbay.storage.blobs import Blob
from postbay.storage.messages import Message
from postbay.storage.sent import Details, Origin, Outcome, Sent
from postbay.storage.threads import Threader
from postbay.storage.transaction import Transaction

DELIVERY_QUEUE = "deliveries"
_REPLAY_SECONDS = 300


@dataclass(slots=True)
class Submission:
    blob: Blob
    message: Message
    details: Details
    origin: Origin
    parent: Message | None
    if_latest: str | None
    unreachable: str | None  # why a recipient has no route

    # Set by the transaction.
    answer: Sent | RequestError | None = None


async def submit(tx: Transaction, gates: Gates, submission: Submission) -> Receipt:
    """Sets `answer`: the new email, the one that this repeats, or an error that left nothing stored."""
    try:
        submission.answer = await _queue(tx, gates, submission)
    except RequestError as error:
        submission.answer = error
    is_new = isinstance(submission.answer, Sent) and submission.answer.message is submission.message
    return Receipt([], [submission.message] if is_new else [], blob_was_known=not is_new)


async def _queue(tx: Transaction, gates: Gates, submission: Submission) -> Sent:
    origin, message = submission.origin, submission.message
    if origin.idempotency_key and (earlier := await _with_same_key(tx, origin)):
        return earlier
    alike = await sent.latest_alike(tx, origin.fingerprint, clock.after(-_REPLAY_SECONDS))
    if alike and not origin.idempotency_key and alike.status not in sent.NEVER_SENT:
        return alike
    parent = await _current(tx, submission.parent, submission.if_latest) if submission.parent else None
    passage = await gates.check(
        tx, message, parent, any_recipient=submission.details.any_recipient, by_agent=origin.by_agent
    )
    if submission.unreachable and not passage.gates:
        if not origin.by_agent:
            raise invalid(submission.unreachable, "no_route")
        passage.refuse("route", "no_route", submission.unreachable)
    if alike and passage.gates and alike.details.gates == passage.gates and not origin.by_agent:
        return alike  # a caller that keeps trying leaves one record
    return await _store(tx, submission, parent, passage)


async def _with_same_key(tx: Transaction, origin: Origin) -> Sent | None:
    found = await sent.by_idempotency_key(tx, origin.idempotency_key or "")
    if found is None:
        return None
    earlier, fingerprint = found
    # An agent that is run again may word its answer differently.
    if earlier is None or (fingerprint != origin.fingerprint and not origin.by_agent):
        problem = "This idempotency key was used for a different email. Use a new key for each email."
        raise RequestError(409, "idempotency_conflict", problem)
    return earlier


async def _current(tx: Transaction, parent: Message, if_latest: str | None) -> Message:
    current = await messages.by_key(tx, parent.key)
    if current is None:
        raise not_found("email")
    if if_latest is None:
        return current
    latest = await correspondence.latest_in_thread(tx, current.thread_id)
    if not any(if_latest.lower() == one.id or if_latest.strip("<>") == one.message_id for one in latest):
        problem = (
            f"The conversation has moved on to {latest[0].id}. Read it with conversations_get, then answer."
        )
        raise RequestError(422, "conversation_moved_on", problem, latest_message_id=latest[0].id)
    return current


async def _store(tx: Transaction, submission: Submission, parent: Message | None, passage: Passage) -> Sent:
    message, details, origin = submission.message, submission.details, submission.origin
    first = Outcome("scheduled" if (details.scheduled_at or 0) > clock.now() else "queued")
    if passage.gates:
        first = Outcome("gate_denied", error_code="gate_denied", error_message=passage.gates[0].message)
        if not origin.by_agent:  # the same request may pass later
            origin = replace(origin, idempotency_key=None)
    details.gates, details.outcomes = passage.gates, dict.fromkeys(message.rcpt_to, first)
    message.key = message.created_at = clock.now()
    message.status, message.status_reason = first.status, first.error_message
    if parent:
        message.key = max(message.key, parent.key + 1)  # another node's clock may be ahead
        message.thread_id, message.parent_id = parent.thread_id, parent.id
    await messages.make_keys_unique(tx, [message])
    await (await Threader.for_batch(tx, [message])).attach(message)
    stored = Sent(message, details)
    blobs.add(tx, submission.blob)
    messages.add(tx, message)
    await recipients.add(tx, [message])
    sent.add(tx, stored, origin, passage.stranger_count)
    await directory.add_usage(tx, message.workspace_id, message.size_bytes)
    events.record_for(tx, message, f"sent.{first.status}", gates=passage.gates, in_reply_to=message.parent_id)
    if not passage.gates:
        jobs.enqueue(
            tx, DELIVERY_QUEUE, message, details.scheduled_at if first.status == "scheduled" else None
        )
    return stored


async def cancel(tx: Transaction, scheduled: Sent, why: str | None = None) -> None:
    scheduled.details.canceled_at = clock.now()
    outcome = Outcome("canceled", error_code="sender_gone" if why else None, error_message=why)
    await sent.record(tx, scheduled, dict.fromkeys(scheduled.details.outcomes, outcome))
    await sent.release_caps(tx, scheduled.message.key)
    await jobs.cancel_for_message(tx, scheduled.message.key)
