"""Puts approved messages into threads by their Message-IDs, in any order of arrival (RFC 5322 §3.6.4)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import batched

from pydantic_core import from_json

from postbay import clock
from postbay.storage import messages, sent
from postbay.storage.messages import Message
from postbay.storage.transaction import Row, Transaction, json_text, marks

_IDS_PER_QUERY = 500
_MESSAGES_PER_QUERY = 20
_SUGGESTED = " "  # marks a first reference that no header gave: no Message-ID holds a space


@dataclass(slots=True)
class Thread:
    id: str
    workspace_id: str
    inbox_id: str
    message_count: int
    first_key: int
    last_key: int
    participants: list[str]

    def include(self, message_count: int, first_key: int, last_key: int, people: Iterable[str]) -> None:
        if message_count:
            self.first_key = min(self.first_key, first_key) if self.message_count else first_key
            self.last_key = max(self.last_key, last_key) if self.message_count else last_key
        self.message_count += message_count
        self.participants = list(dict.fromkeys([*self.participants, *people]))

    def include_message(self, message: Message) -> None:
        self.include(1, message.key, message.key, _people_in(message))


def _people_in(message: Message) -> list[str]:
    sender = [message.sender] if message.sender else []
    return sender + ([] if message.status == "gate_denied" else message.addressees)


def from_row(row: Row) -> Thread:
    return Thread(
        id=row["id"],
        workspace_id=row["workspace_id"],
        inbox_id=row["inbox_id"],
        message_count=row["message_count"],
        first_key=row["first_key"],
        last_key=row["last_key"],
        participants=from_json(row["participants"]),
    )


async def resolve(tx: Transaction, thread_ids: Iterable[str]) -> list[Thread]:
    """The threads that these ids stand for today."""
    ids = list(thread_ids)
    current = f"SELECT coalesce(merged_into, id) FROM threads WHERE id IN ({marks(ids)})"
    return [from_row(row) for row in await tx.rows(f"SELECT * FROM threads WHERE id IN ({current})", *ids)]


@dataclass(slots=True)
class _Link:
    thread_id: str
    owner_id: str | None


class Threader:
    """For one batch of messages in one transaction."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._links: dict[tuple[str, str], _Link] = {}

    @classmethod
    async def for_batch(cls, tx: Transaction, batch: Sequence[Message]) -> Threader:
        threader = cls(tx)
        by_inbox: dict[str, set[str]] = {}
        for message in batch:
            by_inbox.setdefault(message.inbox_id, set()).update(_ids_in(message))
        for inbox_id, ids in by_inbox.items():
            await threader._load(inbox_id, list(ids))
        return threader

    async def attach(self, message: Message) -> None:
        """Sets the message's thread, parent and `new_participant`. The caller stores the message."""
        if message.unlinked_references and message.unlinked_references[0].startswith(_SUGGESTED):
            await self._weigh_suggestion(message)
        own = self._link(message, message.message_id)
        named = [self._link(message, reference) for reference in message.unlinked_references]
        thread_ids = {link.thread_id for link in named if link}
        parent = self._link(message, message.parent_reference)
        if own and own.owner_id and sent.was_delivered_here(message):
            thread_ids -= await self._holding_original(own.owner_id, thread_ids)
            parent = parent if parent and parent.thread_id in thread_ids else None
        if own and own.owner_id is None:  # its replies came first. An id that is only shared joins nothing.
            thread_ids.add(own.thread_id)
        if parent:
            message.parent_id = message.parent_id or parent.owner_id
        if message.thread_id:
            thread_ids.add(message.thread_id)
        thread = await self._join(message, thread_ids) if thread_ids else self._begin(message)
        message.thread_id = thread.id
        if own and own.owner_id is None:
            await self._claim(message, own)
        for message_id in _ids_in(message):
            if not self._link(message, message_id):
                owner_id = message.id if message_id == message.message_id else None
                self._links[message.inbox_id, message_id] = _Link(thread.id, owner_id)
                link(self._tx, message_id, message.inbox_id, thread.id, owner_id)
        message.unlinked_references = []

    async def _holding_original(self, owner_id: str, thread_ids: set[str]) -> set[str]:
        """An inbox that gets a copy of its own email gets it as the recipient, in another conversation."""
        current = "(SELECT thread_id FROM messages WHERE id = ? AND direction = 'outbound')"
        sql = f"SELECT id FROM threads WHERE id IN ({marks(thread_ids)}) AND coalesce(merged_into, id)"
        return {row[0] for row in await self._tx.rows(f"{sql} = {current}", *thread_ids, owner_id)}

    async def _weigh_suggestion(self, message: Message) -> None:
        suggested, *message.unlinked_references = (one.lstrip() for one in message.unlinked_references)
        await self._load(message.inbox_id, [suggested])
        named = self._link(message, message.parent_reference)
        if not (named and named.owner_id) and (parent := self._link(message, suggested)):
            message.thread_id, message.parent_id = parent.thread_id, parent.owner_id

    def _link(self, message: Message, message_id: str | None) -> _Link | None:
        return self._links.get((message.inbox_id, message_id)) if message_id else None

    async def _load(self, inbox_id: str, ids: list[str]) -> None:
        for some in batched(ids, _IDS_PER_QUERY, strict=False):
            sql = "SELECT message_id, thread_id, owner_id FROM thread_links WHERE inbox_id = ? AND message_id"
            for row in await self._tx.rows(f"{sql} IN ({marks(some)})", inbox_id, *some):
                self._links[inbox_id, row[0]] = _Link(row[1], row[2])

    def _begin(self, message: Message) -> Thread:
        thread = Thread(clock.new_id(), message.workspace_id, message.inbox_id, 0, 0, 0, [])
        thread.include_message(message)
        self._tx.insert(
            "threads",
            id=thread.id,
            workspace_id=thread.workspace_id,
            inbox_id=thread.inbox_id,
            message_count=1,
            first_key=message.key,
            last_key=message.key,
            participants=json_text(thread.participants),
        )
        return thread

    async def _join(self, message: Message, thread_ids: set[str]) -> Thread:
        found = await resolve(self._tx, thread_ids)
        if not found:  # all of its mail has been purged
            return self._begin(message)
        thread = await merge(self._tx, found)
        # A thread's first message, arriving after its replies, is usually known from their To.
        message.new_participant = message.direction == "inbound" and message.sender not in thread.participants
        thread.include_message(message)
        await _save(self._tx, thread)
        return thread

    async def _claim(self, message: Message, own: _Link) -> None:
        own.owner_id = message.id
        sql = "UPDATE thread_links SET owner_id = ? WHERE message_id = ? AND inbox_id = ?"
        await self._tx.execute(sql, message.id, message.message_id, message.inbox_id)
        sql = "UPDATE messages SET parent_id = ? WHERE thread_id = ? AND parent_reference = ?"
        await self._tx.execute(sql, message.id, message.thread_id, message.message_id)


def suggest_parent(message: Message, message_id: str | None) -> None:
    """It counts unless the headers name a parent that is here. It is kept while the message is held."""
    if message_id:
        named = [one for one in message.unlinked_references if not one.startswith(_SUGGESTED)]
        message.unlinked_references = [_SUGGESTED + message_id, *named]


def _ids_in(message: Message) -> list[str]:
    return [*message.unlinked_references, *filter(None, [message.message_id])]


def link(tx: Transaction, message_id: str, inbox_id: str, thread_id: str, owner_id: str | None) -> None:
    tx.insert(
        "thread_links", message_id=message_id, inbox_id=inbox_id, thread_id=thread_id, owner_id=owner_id
    )


async def merge(tx: Transaction, threads: Sequence[Thread]) -> Thread:
    """The longest keeps its id, so few rows move. The caller saves it."""
    kept, *others = sorted(threads, key=lambda thread: (-thread.message_count, thread.first_key))
    for other in others:
        kept.include(other.message_count, other.first_key, other.last_key, other.participants)
        await tx.execute("UPDATE messages SET thread_id = ? WHERE thread_id = ?", kept.id, other.id)
        sql = "UPDATE threads SET merged_into = ?, message_count = 0, participants = '[]' WHERE"
        await tx.execute(f"{sql} id = ? OR merged_into = ?", kept.id, other.id, other.id)
    return kept


async def recount(tx: Transaction, thread_id: str) -> None:
    """From all of its messages, after they were read anew."""
    for thread in await resolve(tx, [thread_id]):
        thread.message_count, thread.participants = 0, []
        for message in await messages.select(
            tx, "thread_id = ? AND deleted_at IS NULL ORDER BY key", thread.id
        ):
            thread.include_message(message)
        await _save(tx, thread)


async def leave_out(tx: Transaction, thread_id: str, deleted: Sequence[Message]) -> None:
    """Nothing of these is left to see. Of the other messages, only as many are read as it takes."""
    for thread in await resolve(tx, [thread_id]):
        thread.message_count -= len(deleted)
        end = "SELECT key FROM messages WHERE thread_id = ? AND deleted_at IS NULL ORDER BY key"
        thread.first_key = await tx.value(f"{end} LIMIT 1", thread.id) or thread.first_key
        thread.last_key = await tx.value(f"{end} DESC LIMIT 1", thread.id) or thread.last_key
        people = {person for message in deleted for person in _people_in(message)}
        gone: set[str] = set()
        for some in batched(people, _IDS_PER_QUERY, strict=False):
            gone |= await _absent_from(tx, thread, set(some))
        thread.participants = [person for person in thread.participants if person not in gone]
        await _save(tx, thread)


async def _absent_from(tx: Transaction, thread: Thread, people: set[str]) -> set[str]:
    after = thread.first_key - 1
    while people and thread.message_count:
        # `recipients` also holds the envelope's, who are no participants, so each match is read.
        written_to = f"SELECT 1 FROM recipients WHERE message_key = key AND address IN ({marks(people)})"
        named = f"(sender IN ({marks(people)}) OR EXISTS ({written_to}))"
        condition = f"thread_id = ? AND key > ? AND deleted_at IS NULL AND {named} ORDER BY key LIMIT ?"
        page = await messages.select(tx, condition, thread.id, after, *people, *people, _MESSAGES_PER_QUERY)
        people = people.difference(*map(_people_in, page))
        if len(page) < _MESSAGES_PER_QUERY:
            break
        after = page[-1].key
    return people


async def _save(tx: Transaction, thread: Thread) -> None:
    await tx.execute(
        "UPDATE threads SET message_count = ?, first_key = ?, last_key = ?, participants = ? WHERE id = ?",
        thread.message_count,
        thread.first_key,
        thread.last_key,
        json_text(thread.participants),
        thread.id,
    )
