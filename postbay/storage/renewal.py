"""Brings a stored message's rows in line with a new reading of its bytes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from postbay.storage import deletion, messages, recipients, sent, threads
from postbay.storage.messages import Message, Summary
from postbay.storage.threads import Threader
from postbay.storage.transaction import Transaction, marks


@dataclass(slots=True)
class Reading:
    summary: Summary
    sender: str | None
    has_sole_author: bool
    message_id: str | None
    references: list[str]
    attachment_count: int


async def renew(tx: Transaction, readings: dict[int, Reading]) -> int:
    """By message key. Returns how many changed. Rows are read here, since a server may have altered them."""
    changed, unlinked = set(), []
    for old in await messages.by_keys(tx, list(readings)):
        reading = readings[old.key]
        new = _renewed(old, reading)
        if new != old or await recipients.lack_any(tx, old):
            await _save(tx, old, new)
            changed.add(old.key)
        if new.thread_id and (new != old or await _lacks_links(tx, new, reading.references)):
            unlinked.append(new.key)
    thread_ids = {await _relink(tx, key, readings[key].references) for key in unlinked}
    for thread in await threads.resolve(tx, filter(None, thread_ids)):
        await threads.recount(tx, thread.id)
    return len(changed.union(unlinked))


def _renewed(old: Message, reading: Reading) -> Message:
    new = replace(
        old,
        summary=reading.summary,
        sender=reading.sender,
        message_id=reading.message_id,
        parent_reference=reading.references[-1] if reading.references else None,
        attachment_count=reading.attachment_count,
        unlinked_references=[] if old.thread_id else reading.references,
    )
    if new.parent_reference != old.parent_reference and old.direction == "inbound":
        new.parent_id = None
    if new.sender != old.sender or (old.sender_verified and not reading.has_sole_author):
        _withdraw_verification(new)
    return new


def _withdraw_verification(message: Message) -> None:
    """The verdicts were about the From that was read on arrival, and vouch for no other."""
    message.sender_verified = False
    if auth := message.auth:
        dmarc = {**auth["dmarc"], "result": "none"} if auth["dmarc"]["result"] == "pass" else auth["dmarc"]
        message.auth = {**auth, "dmarc": dmarc, "dkim": [{**one, "aligned": False} for one in auth["dkim"]]}


async def _save(tx: Transaction, old: Message, new: Message) -> None:
    if new.message_id != old.message_id and old.thread_id:
        await deletion.unlink(tx, [old])
    derived = ("summary", "sender", "message_id", "parent_reference", "attachment_count")
    await messages.update(tx, new, *derived, "parent_id", "sender_verified")
    await recipients.remove(tx, old)
    await recipients.add(tx, [new])


async def _lacks_links(tx: Transaction, message: Message, named: Sequence[str]) -> bool:
    if not named or sent.was_delivered_here(message):  # such a copy may be kept apart on purpose
        return False
    sql = f"""SELECT count(*) FROM thread_links JOIN threads ON threads.id = thread_links.thread_id
        WHERE thread_links.inbox_id = ? AND message_id IN ({marks(named)})
        AND coalesce(merged_into, id) = ?"""
    return bool(await tx.value(sql, message.inbox_id, *named, message.thread_id) < len(set(named)))


async def _relink(tx: Transaction, key: int, named: list[str]) -> str | None:
    """It brings its own thread along, so threads can only merge. The caller recounts the one returned."""
    (message,) = await messages.by_keys(tx, [key])
    message.unlinked_references = named
    await (await Threader.for_batch(tx, [message])).attach(message)
    await messages.update(tx, message, "thread_id", "parent_id")
    return message.thread_id
