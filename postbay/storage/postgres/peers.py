"""Running nodes must have one operator's key. Each shows a mark of its own in its connections' names."""

import asyncio
import hmac

from postbay.errors import StartupError
from postbay.storage import migrations
from postbay.storage.database import Database
from postbay.storage.postgres.link import Link
from postbay.storage.transaction import Transaction

_ATTEMPTS, _PAUSE_SECONDS = 10, 0.2  # the connections of a node that has just stopped may linger
_STRANGER = """SELECT 1 FROM pg_stat_activity
    WHERE datname = current_database() AND application_name LIKE ? AND application_name <> ? LIMIT 1"""


async def join(db: Database, link: Link, operator_key: str) -> None:
    """With two keys, a load balancer would turn some of the operator's requests into 401s."""
    for _ in range(_ATTEMPTS):
        if name := await db.write(_take_name, operator_key):
            link.name = name
            return
        await asyncio.sleep(_PAUSE_SECONDS)
    raise StartupError(
        "A node that is running has another operator's key. Copy its admin.key over the one in this "
        "data_dir. To replace the key, stop every node first."
    )


async def _take_name(tx: Transaction, operator_key: str) -> str | None:
    secret = await migrations.signing_secret(tx)
    store, key = (
        hmac.digest(secret, f"node {text}".encode(), "sha256")[:8].hex() for text in ("", operator_key)
    )
    name = f"postbay {store} {key}"
    if await tx.value(_STRANGER, f"postbay {store} %", name):
        return None
    await tx.value("SELECT set_config('application_name', ?, false)", name)
    return name
