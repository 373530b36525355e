"""The record of everything that happened, in commit order."""

from collections.abc import Sequence
from dataclasses import dataclass

from postbay import clock
from postbay.storage.messages import Message
from postbay.storage.scope import Scope
from postbay.storage.transaction import Transaction, json_text, last_number, marks

TOPIC = "events"
REFUSED = "smtp.refused"

_PRUNED_AT_ONCE = 5000


@dataclass(slots=True)
class Event:
    seq: int
    type: str
    workspace_id: str | None
    inbox_id: str | None
    email_id: str | None
    created_at: int
    data: str  # JSON


@dataclass(frozen=True, slots=True)
class EventFilter:
    scope: Scope
    with_unowned: bool = False  # also those of no workspace
    email_id: str | None = None
    types: Sequence[str] = ()  # whole, or the part before the dot

    @property
    def topic(self) -> str:
        return TOPIC if self.with_unowned else f"{TOPIC}:{self.scope.topic}"


def record(
    tx: Transaction,
    event_type: str,
    data: dict[str, object],
    *,
    workspace_id: str | None,
    inbox_id: str | None = None,
    email_id: str | None = None,
) -> None:
    tx.insert(
        "events",
        seq=tx.next_number(),
        type=event_type,
        workspace_id=workspace_id,
        inbox_id=inbox_id,
        email_id=email_id,
        created_at=clock.now(),
        data=json_text(data),
    )
    tx.notify(TOPIC, f"{TOPIC}:{workspace_id}", f"{TOPIC}:{inbox_id}")


def record_for(tx: Transaction, message: Message, event_type: str, **data: object) -> None:
    record(
        tx,
        event_type,
        data,
        workspace_id=message.workspace_id,
        inbox_id=message.inbox_id,
        email_id=message.id,
    )


async def forget_email(tx: Transaction, email_id: str) -> None:
    await tx.execute("DELETE FROM events WHERE email_id = ?", email_id)


async def forget_workspace(tx: Transaction, workspace_id: str) -> None:
    await tx.execute("DELETE FROM events WHERE workspace_id = ?", workspace_id)


async def page(
    tx: Transaction, wanted: EventFilter, beyond: int, limit: int, *, newest_first: bool = False
) -> list[Event]:
    scope = wanted.scope
    conditions = [
        "seq < ?" if newest_first else "seq > ?",
        "(workspace_id = ? OR workspace_id IS NULL)" if wanted.with_unowned else "workspace_id = ?",
    ]
    values: list[object] = [beyond, scope.workspace_id]
    if scope.inbox_ids is not None:
        conditions.append(f"inbox_id IN ({marks(scope.inbox_ids)})")
        values += scope.inbox_ids
    if wanted.email_id:
        conditions.append("email_id = ?")
        values.append(wanted.email_id)
    if list(wanted.types) == [REFUSED]:  # spelled out, for its index
        conditions.append(f"type = '{REFUSED}'")
    elif wanted.types:
        tests = ["type = ?" if "." in name else "type LIKE ?" for name in wanted.types]
        conditions.append(f"({' OR '.join(tests)})")
        values += [name if "." in name else f"{name}.%" for name in wanted.types]
    order = "seq DESC" if newest_first else "seq"
    sql = f"SELECT * FROM events WHERE {' AND '.join(conditions)} ORDER BY {order} LIMIT ?"
    return [Event(**row) for row in await tx.rows(sql, *values, limit)]


async def last_outdated(tx: Transaction, before: int, keep: int, *, of_refusals: bool) -> int:
    """The number up to which events are too old or too many."""
    kind = _kind(of_refusals)
    sql = f"SELECT seq FROM events WHERE {kind} ORDER BY seq DESC LIMIT 1 OFFSET ?"
    surplus: int = await tx.value(sql, keep) or 0
    sql = f"SELECT seq - 1 FROM events WHERE {kind} AND created_at >= ? ORDER BY seq LIMIT 1"
    old: int | None = await tx.value(sql, before)
    return max(surplus, await last_number(tx) if old is None else old)


async def prune(tx: Transaction, last: int, *, of_refusals: bool) -> bool:
    """Removes a batch, and tells whether more may be left."""
    oldest = f"SELECT seq FROM events WHERE {_kind(of_refusals)} AND seq <= ? ORDER BY seq LIMIT ?"
    sql = f"DELETE FROM events WHERE seq IN ({oldest})"
    return await tx.execute(sql, last, _PRUNED_AT_ONCE) == _PRUNED_AT_ONCE


def _kind(of_refusals: bool) -> str:
    """Refusals are counted apart, so that a flood of them cannot push out the rest."""
    return f"type {'=' if of_refusals else '<>'} '{REFUSED}'"
