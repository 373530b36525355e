"""Brings the store up to date with the domains and inboxes in the configuration."""

from collections.abc import Sequence

from postbay.accounts import inboxes
from postbay.config.inboxes import InboxSettings
from postbay.config.settings import Settings
from postbay.errors import RequestError, StartupError
from postbay.storage import agents, directory
from postbay.storage.store import Store
from postbay.storage.transaction import Transaction


async def declare_domains(settings: Settings, store: Store) -> None:
    await store.db.write(directory.ensure_domains, settings.domains)


async def declare_inboxes(settings: Settings, store: Store) -> None:
    if settings.inboxes:
        await store.db.write(_declare, settings.inboxes)


async def _declare(tx: Transaction, tables: Sequence[InboxSettings]) -> None:
    first = await directory.workspace(tx, None)
    assert first is not None
    done = set()
    for table in tables:
        try:
            domain, address = await inboxes.place_of(tx, first.id, table.address)
        except RequestError:
            raise _fault(table, "add its domain to the `domains` setting") from None
        if address in done:
            raise _fault(table, "it is there twice")
        done.add(address)
        agent = await agents.agent_named(tx, first.id, table.agent) if table.agent else None
        if table.agent and agent is None:
            raise _fault(table, f"no agent is named {table.agent!r}")
        columns = {
            "agent_id": agent.id if agent else None,
            "policy": table.policy.stored(),
            "retention_days": table.retention_days,
            "expires_at": None,
        }
        if inbox := await directory.live_inbox_at(tx, domain, address):
            await directory.change(tx, inbox, **columns)
        else:
            inboxes.create(tx, domain, address, **columns)


def _fault(table: InboxSettings, problem: str) -> StartupError:
    return StartupError(f"Fix the [[inboxes]] table for {table.address}: {problem}.")
