"""Whether mail can reach a workspace, and what stands in its way."""

import asyncio
from collections import Counter
from collections.abc import Iterator

from postbay.accounts import dns_records
from postbay.auth.resolver import Resolver
from postbay.config.settings import Settings
from postbay.mail.domains import is_for_local_use
from postbay.storage import agents, directory, holdings
from postbay.storage.agents import AgentState
from postbay.storage.directory import Domain
from postbay.storage.scope import Scope
from postbay.storage.store import Store
from postbay.storage.transaction import Transaction
from postbay.views.account import DomainReadiness, InboundAction, InboundCounts, InboundStatus

_CHECKED_AT_ONCE = 10
_MAX_ACTIONS = 20


async def inbound_status(settings: Settings, store: Store, resolver: Resolver, scope: Scope) -> InboundStatus:
    db = store.db
    counts = await db.read(directory.inbox_counts, scope)
    domains = await db.read(directory.domains, scope.workspace_id)
    if scope.inbox_ids is not None:
        domains = [domain for domain in domains if domain.id in counts]
    unchecked = [one for one in domains if not one.checked_at and not is_for_local_use(one.name)][
        :_CHECKED_AT_ONCE
    ]
    checked = await asyncio.gather(*(dns_records.verify(settings, db, one, resolver) for one in unchecked))
    fresh = {domain.id: domain for domain in checked if domain}
    shown = [_readiness(fresh.get(one.id, one), *counts.get(one.id, (0, 0))) for one in domains]
    emails, states = await db.read(holdings.count_by_status, scope), await db.read(_agent_states, scope)
    blockers = list(_storage_actions(store, await db.read(directory.workspace, scope.workspace_id)))
    receiving = [] if blockers else [domain.name for domain in shown if domain.receiving_ready]
    actions = [*blockers, *_domain_actions(shown), *_mail_actions(emails, states)][:_MAX_ACTIONS]
    return InboundStatus(
        ready=bool(receiving),
        summary=_summary(receiving, actions),
        domains=shown,
        counts=InboundCounts(domains=len(shown), inboxes=sum(one.inboxes for one in shown), emails=emails),
        agents=Counter(str(one.state) for one in states),
        next_actions=actions,
    )


def _readiness(domain: Domain, inboxes: int, with_agent: int) -> DomainReadiness:
    seen, is_proven = set(domain.seen.split()), domain.verified_at is not None
    receives = is_proven and inboxes > 0 and ("mx" in seen or is_for_local_use(domain.name))
    return DomainReadiness(
        id=domain.id,
        name=domain.name,
        ownership_verified=is_proven,
        receiving_ready=receives,
        processing_ready=receives and with_agent > 0,
        outbound_verified=is_proven and {"spf", "dkim"} <= seen,
        inboxes=inboxes,
    )


async def _agent_states(tx: Transaction, scope: Scope) -> list[AgentState]:
    if scope.inbox_ids is None:
        return await agents.states(tx, scope.workspace_id)
    return [
        await agents.state_of(tx, one, scope.inbox_ids) for one in await agents.page(tx, scope, 1000, None)
    ]


def _action(kind: str, message: str, command: str | None = None) -> InboundAction:
    return InboundAction(kind=kind, message=message, command=command and f"postbay {command}")


def _storage_actions(store: Store, workspace: directory.Workspace | None) -> Iterator[InboundAction]:
    if store.is_low_on_space():
        yield _action("free_disk", "The disk is nearly full, so SMTP answers 452. Free some space.")
    if workspace and workspace.quota_bytes is not None and workspace.used_bytes >= workspace.quota_bytes:
        message = "The storage quota is used up, so SMTP answers 452. Delete mail, or have the quota raised."
        yield _action("raise_quota", message, f"workspaces update {workspace.id} --quota-bytes SIZE")


def _domain_actions(domains: list[DomainReadiness]) -> Iterator[InboundAction]:
    if not domains:
        yield _action("add_domain", "Add a domain to receive mail for.", "domains create --name DOMAIN")
    for domain in domains:
        name, verify = domain.name, f"domains verify {domain.id}"
        if not domain.ownership_verified:
            yield _action("verify_domain", f"Publish the TXT record that proves {name} is yours.", verify)
        elif not domain.inboxes:
            yield _action("create_inbox", f"{name} has no inbox.", f"inboxes create --address support@{name}")
        elif not domain.receiving_ready:
            yield _action("publish_mx", f"Publish an MX record for {name} that names this server.", verify)


def _mail_actions(emails: dict[str, int], states: list[AgentState]) -> Iterator[InboundAction]:
    for agent in states:
        if agent.state in ("failing", "paused"):
            yield _action("fix_agent", f"The agent {agent.name} is {agent.state}.", f"agents get {agent.id}")
    for status, kind, what in ("received", "review_mail", "Held"), ("failed", "reprocess_mail", "Failed"):
        if count := emails.get(status):
            yield _action(kind, f"{what} emails need a look: {count}.", f"emails list --status {status}")


def _summary(receiving: list[str], actions: list[InboundAction]) -> str:
    names = ", ".join(receiving[:5]) + (f" and {len(receiving) - 5} more" if receiving[5:] else "")
    state = f"Ready to receive mail for {names}." if receiving else "Not ready to receive mail."
    return f"{state} {actions[0].message}" if actions else state
