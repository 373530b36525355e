"""Finds a message by anyone in its To, Cc or envelope."""

from collections.abc import Sequence

from postbay.storage.messages import Message
from postbay.storage.transaction import Transaction, marks


async def add(tx: Transaction, copies: Sequence[Message]) -> None:
    """For the copies of one message, which all have the same To and Cc."""
    shared = set(copies[0].addressees) if len(copies) > 1 else set()
    if shared:  # every copy with every addressee: the database pairs them without holding the pairs
        addresses, keys = ",".join(["(?)"] * len(shared)), ",".join(f"({copy.key:d})" for copy in copies)
        await tx.execute(
            f"""INSERT INTO recipients (address, message_key) SELECT addresses.column1, keys.column1
            FROM (VALUES {addresses}) AS addresses CROSS JOIN (VALUES {keys}) AS keys""",
            *sorted(shared),
        )
    for copy in copies:
        for address in copy.recipients - shared:
            tx.insert("recipients", address=address, message_key=copy.key)


async def remove(tx: Transaction, message: Message) -> None:
    addresses = message.recipients
    await tx.execute(f"DELETE {_rows_of(addresses)}", message.key, *addresses)


async def lack_any(tx: Transaction, message: Message) -> bool:
    addresses = message.recipients
    found: int = await tx.value(f"SELECT count(*) {_rows_of(addresses)}", message.key, *addresses)
    return found < len(addresses)


def _rows_of(addresses: set[str]) -> str:
    return f"FROM recipients WHERE message_key = ? AND address IN ({marks(addresses)})"
