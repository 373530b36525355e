"""Making and deleting inboxes."""

import secrets
from typing import Any

from postbay import clock
from postbay.errors import invalid
from postbay.storage import directory, events, keys
from postbay.storage.directory import Domain, Inbox
from postbay.storage.transaction import Transaction


async def place_of(
    tx: Transaction, workspace_id: str, address: str | None, domain_name: str | None = None
) -> tuple[Domain, str]:
    """The domain and the whole address, for an address that may lack its domain or be left to us."""
    local_part, _, named = (address or secrets.token_hex(8)).partition("@")
    if named and domain_name and named != domain_name:
        raise invalid("`address` and `domain` name different domains. Leave out `domain`.")
    if name := named or domain_name:
        domain = await directory.domain(tx, workspace_id, name)
    else:
        domain = next((one for one in await directory.domains(tx, workspace_id) if one.verified_at), None)
    if domain is None:
        lacking = f"no domain {name}" if name else "no verified domain"
        raise invalid(
            f"This workspace has {lacking}. Add it with domains_create or the `domains` setting.",
            "unknown_domain",
        )
    return domain, f"{local_part}@{domain.name}"


def create(tx: Transaction, domain: Domain, address: str, **settings: Any) -> Inbox:
    inbox = directory.add_inbox(tx, domain, address, **settings)
    record(tx, inbox, "inbox.created")
    return inbox


async def delete(tx: Transaction, inbox: Inbox) -> None:
    await directory.change(tx, inbox, deleted_at=clock.now())
    await keys.revoke_confined_to(tx, [inbox.id])
    record(tx, inbox, "inbox.deleted")


def record(tx: Transaction, inbox: Inbox, event_type: str) -> None:
    events.record(
        tx, event_type, {"address": inbox.address}, workspace_id=inbox.workspace_id, inbox_id=inbox.id
    )
