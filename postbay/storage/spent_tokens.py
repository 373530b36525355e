"""Makes a one-time token work once, on whichever node it is shown."""

from postbay import clock
from postbay.storage.transaction import Transaction

_CLOCK_SKEW = 3600 * clock.SECOND


async def spend(tx: Transaction, nonce: str, expires_at: int) -> bool:
    """False when it was spent before."""
    await tx.execute("DELETE FROM spent_tokens WHERE expires_at < ?", clock.now() - _CLOCK_SKEW)
    sql = "INSERT INTO spent_tokens (nonce, expires_at) VALUES (?, ?) ON CONFLICT DO NOTHING"
    return await tx.execute(sql, nonce, expires_at) > 0
