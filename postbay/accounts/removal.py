"""Deleting domains and workspaces."""

from postbay.storage import agents, directory, dkim_keys, events, holdings, keys
from postbay.storage.database import Database
from postbay.storage.directory import Domain
from postbay.storage.transaction import Transaction


async def delete_domain(tx: Transaction, domain: Domain) -> None:
    """With its inboxes. Their mail stays."""
    await keys.revoke_confined_to(tx, await directory.remove_domain(tx, domain))
    await dkim_keys.forget(tx, domain.id)
    events.record(tx, "domain.deleted", {"name": domain.name}, workspace_id=domain.workspace_id)


async def delete_workspace(db: Database, workspace_id: str) -> None:
    """Its row goes last, so a deletion that was cut short can be asked for again."""
    await holdings.delete_mail(db, "workspace_id", workspace_id)
    await db.write(_forget_workspace, workspace_id)


async def close_workspace(tx: Transaction, workspace_id: str) -> None:
    """Afterwards it takes no mail and no requests but the operator's."""
    await keys.revoke_all(tx, workspace_id)
    for domain in await directory.domains(tx, workspace_id):
        await delete_domain(tx, domain)
    for state in await agents.states(tx, workspace_id):
        if agent := await agents.agent(tx, state.id):
            await agents.delete(tx, agent)


async def _forget_workspace(tx: Transaction, workspace_id: str) -> None:
    await close_workspace(tx, workspace_id)
    await events.forget_workspace(tx, workspace_id)
    await directory.remove_workspace(tx, workspace_id)
