"""The record of everything that happened, in commit order."""

from postbay import clock
from postbay.storage.messages import Message
from postbay.storage.transaction import Transaction, json_text

TOPIC = "events"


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
    tx.notify(TOPIC)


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
