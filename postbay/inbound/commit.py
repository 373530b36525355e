"""Writes a batch of arrivals in one transaction."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from postbay.inbound import decisions, returns
from postbay.inbound.content import Content
from postbay.inbound.policy import AWAITS_DNS, Decision
from postbay.mail.domains import address_key
from postbay.storage import blobs, directory, events, messages, recipients
from postbay.storage.messages import Message
from postbay.storage.threads import Threader
from postbay.storage.transaction import Transaction


@dataclass(slots=True)
class Copy:
    """A message as one inbox gets it."""

    message: Message
    decision: Decision
    agent_id: str | None
    tags: Mapping[str, str | None] = field(default_factory=dict)  # of each recipient


@dataclass(slots=True)
class Arrival:
    content: Content
    copies: list[Copy]


@dataclass(slots=True)
class Receipt:
    messages: list[Message]  # for each copy, the new message or the one that it repeats
    new: list[Message]
    blob_was_known: bool


def same_delivery(message: Message, others: Sequence[Message]) -> list[Message]:
    """Of messages with the same bytes, those that this one could be a sender's retry of."""
    if message.message_id is None:
        return []
    mail_from = message.envelope["mail_from"]
    return [
        other
        for other in others
        if other.inbox_id == message.inbox_id and other.envelope["mail_from"] == mail_from
    ]


async def commit_arrivals(tx: Transaction, arrivals: list[Arrival]) -> list[Receipt]:
    # A failed batch is run again in parts, so the arrivals themselves must stay as they are.
    batch = [[replace(copy.message) for copy in arrival.copies] for arrival in arrivals]
    everything = [message for copies in batch for message in copies]
    known = set(await blobs.locations(tx, [arrival.content.blob.sha256 for arrival in arrivals]))
    stored: dict[tuple[str, str], list[Message]] = defaultdict(list)
    for message in await messages.received_with_bytes(tx, known):
        stored[message.sha256, message.inbox_id].append(message)
    await messages.make_keys_unique(tx, everything)
    threader = await Threader.for_batch(tx, everything)
    receipts, usage = [], Counter[str]()
    for arrival, copies in zip(arrivals, batch, strict=True):
        blob = arrival.content.blob
        receipt = Receipt([], [], blob.sha256 in known)
        if not receipt.blob_was_known:
            blobs.add(tx, blob)
            known.add(blob.sha256)
        for copy, message in zip(arrival.copies, copies, strict=True):
            in_inbox = stored[blob.sha256, message.inbox_id]
            if earlier := _drop_repeated_recipients(message, copy, in_inbox):
                receipt.messages.append(earlier)
                continue
            events.record_for(tx, message, "email.received")
            if arrival.content.returned:
                await returns.apply(tx, message, arrival.content.returned, copy.decision)
            await decisions.apply(tx, threader, message, copy.decision, copy.agent_id)
            messages.add(tx, message)
            in_inbox.append(message)
            usage[message.workspace_id] += message.size_bytes
            receipt.messages.append(message)
            receipt.new.append(message)
        await recipients.add(tx, receipt.new)
        receipts.append(receipt)
    for workspace_id, size_bytes in usage.items():
        await directory.add_usage(tx, workspace_id, size_bytes)
    return receipts


def _drop_repeated_recipients(message: Message, copy: Copy, stored: list[Message]) -> Message | None:
    """Returns the earlier message when no recipient is left."""
    for earlier in same_delivery(message, stored):
        if _may_fare_better(message, copy.decision, earlier):
            continue
        served = set(map(address_key, earlier.rcpt_to))
        left = [address for address in message.rcpt_to if address_key(address) not in served]
        if not left:
            return earlier
        if left != message.rcpt_to:
            message.envelope = {**message.envelope, "rcpt_to": left, "tag": copy.tags.get(left[0])}
    return None


def _may_fare_better(message: Message, decision: Decision, earlier: Message) -> bool:
    """Then it is new, or a forger who sent the same bytes first would keep the real mail out."""
    if earlier.approved_at is not None or decision.status == "rejected":
        return False
    if decision.status == "approved" or earlier.status == "rejected":
        return True
    is_undecided = (earlier.status, earlier.status_reason) == AWAITS_DNS
    return is_undecided and earlier.envelope["client_ip"] != message.envelope["client_ip"]
