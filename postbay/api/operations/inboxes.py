"""Inboxes: addresses that take mail, each with a policy and perhaps an agent."""

from dataclasses import asdict
from typing import Annotated, Any

from pydantic import Field

from postbay import clock
from postbay.accounts import inboxes
from postbay.api import permissions
from postbay.api.access import Caller
from postbay.api.arguments import Arguments, ById, Id, Paged
from postbay.api.operation import Call, operation
from postbay.api.operations.directory_pages import oldest_first
from postbay.api.operations.email_filters import since_cursor
from postbay.api.operations.keys import issue_key
from postbay.config.inboxes import InboxAddress, RetentionDays
from postbay.config.policy import Policy
from postbay.config.values import DomainName
from postbay.errors import RequestError, invalid, not_found
from postbay.inbound.policy import stored_policy
from postbay.storage import agents, directory, holdings
from postbay.storage.database import Work
from postbay.storage.scope import Scope
from postbay.storage.transaction import Transaction
from postbay.views.base import Page, Time, View
from postbay.views.sent import CanSendTo

_TEN_YEARS = 10 * 366 * 86_400


class InboxOptions(Arguments):
    agent_id: Id | None = None
    """The agent that processes its mail."""
    policy: Policy | None = None
    """Which mail it takes. By default, all but forgeries that the sender's domain disowns."""
    expires_in: Annotated[float, Field(gt=0, le=_TEN_YEARS)] | None = None
    """Seconds from now until it stops taking mail."""
    retention_days: RetentionDays | None = None
    """Delete its mail after this many days."""


class CreateInbox(InboxOptions):
    address: InboxAddress | None = None
    """Such as `support@example.com`, `support` or `*@example.com`. Left out: a new random address."""
    domain: DomainName | None = None
    """For an address without one. By default, the workspace's first."""
    with_key: bool = False
    """Also return an `api_key` that can read, wait, reply and send in this inbox only."""


class UpdateInbox(InboxOptions, ById):
    pass


class ListInboxes(Paged):
    address: InboxAddress | None = None
    """The whole address."""
    domain_id: Id | None = None
    agent_id: Id | None = None
    include_expired: bool = False


class DeleteInbox(ById):
    delete_mail: bool = False
    """Also delete its mail, which otherwise stays readable."""


class Inbox(View):
    id: str
    address: str
    domain_id: str
    agent_id: str | None
    policy: Policy
    retention_days: int | None
    expires_at: Time | None
    expired: bool
    created_at: Time


class NewInbox(Inbox):
    existing: bool
    """The address had an inbox already, which is returned unchanged."""
    cursor: str
    """Pass it to emails_wait as `since`."""
    api_key: str | None = None
    key_id: str | None = None
    can_send_to: CanSendTo | None = None


class InboxPage(Page):
    items: list[Inbox]


def _fields(inbox: directory.Inbox) -> dict[str, Any]:
    return asdict(inbox) | {"policy": stored_policy(inbox.policy).model_dump(), "expired": not inbox.is_live}


async def _visible_inbox(tx: Transaction, scope: Scope, inbox_id: str) -> directory.Inbox:
    inbox = await directory.inbox(tx, inbox_id)
    if inbox is None or inbox.deleted_at or not scope.sees(inbox.workspace_id, inbox.id):
        raise not_found("inbox")
    return inbox


async def _columns(
    tx: Transaction, caller: Caller, options: InboxOptions, retention_days: int | None = None
) -> dict[str, Any]:
    """Of the options that were given. Null stands for the default."""
    if options.agent_id:
        agent = await agents.agent(tx, options.agent_id)
        if agent is None or agent.workspace_id != caller.scope.workspace_id:
            raise not_found("agent")
    if options.retention_days not in (None, retention_days):
        _require_deletion(caller)
    columns = {
        "agent_id": ("agent_id", options.agent_id),
        "policy": ("policy", (options.policy or Policy()).stored()),
        "expires_in": ("expires_at", options.expires_in and clock.after(options.expires_in)),
        "retention_days": ("retention_days", options.retention_days),
    }
    return dict(column for name, column in columns.items() if name in options.model_fields_set)


def _require_deletion(caller: Caller) -> None:
    if not caller.may("emails.delete"):
        raise RequestError(403, "forbidden", "This would delete mail, and this key lacks emails.delete.")


async def delete_with_mail(
    call: Call, delete_mail: bool, column: str, value: str, delete: Work[None]
) -> None:
    """The mail goes first, so that a deletion cut short can be asked for again; then what came meanwhile."""
    if delete_mail:
        _require_deletion(call.caller)
        await holdings.delete_mail(call.db, column, value)
    await call.db.write(delete)
    if delete_mail:
        await holdings.delete_mail(call.db, column, value)


@operation("POST", "/inboxes", "inboxes.create", "write", status=201, everyday=True)
async def inboxes_create(call: Call, arguments: CreateInbox) -> NewInbox:
    """Make an email address that receives mail at once. With no arguments, a new random one.

    To wait for its mail, pass its `id` as `inbox_id` and its `cursor` as `since` to emails_wait.
    """
    caller = call.caller
    granted = permissions.for_inbox_key(caller)

    async def create(tx: Transaction) -> NewInbox:
        domain, address = await inboxes.place_of(
            tx, call.scope.workspace_id, arguments.address, arguments.domain
        )
        columns = await _columns(tx, caller, arguments)
        existing = await directory.live_inbox_at(tx, domain, address)
        inbox = existing or inboxes.create(tx, domain, address, **columns)
        made = NewInbox(**_fields(inbox), existing=existing is not None, cursor=since_cursor(tx.counter))
        if arguments.with_key and not existing:
            key, made.api_key = issue_key(tx, caller, address, granted, (inbox.id,), caller.expires_at)
            made.key_id = key.id
        return made

    made = await call.db.write(create)
    if made.api_key:
        made.can_send_to = await call.services.outbox.can_send_to(call.scope.within([made.id]), granted)
    return made


@operation("GET", "/inboxes", "inboxes.list", "read", everyday=True)
async def inboxes_list(call: Call, arguments: ListInboxes) -> InboxPage:
    """List the inboxes and their addresses, oldest first."""
    filters = arguments.model_dump(include={"address", "domain_id", "agent_id", "include_expired"})
    found, cursor = await oldest_first(
        call,
        "inboxes",
        arguments,
        lambda tx, after, limit: directory.inboxes(tx, call.scope, after=after, limit=limit, **filters),
    )
    return InboxPage(items=[Inbox(**_fields(inbox)) for inbox in found], cursor=cursor)


@operation("GET", "/inboxes/{id}", "inboxes.show", "read", everyday=True)
async def inboxes_get(call: Call, arguments: ById) -> Inbox:
    """Read one inbox: its address, agent, policy and expiry."""
    return Inbox(**_fields(await call.db.read(_visible_inbox, call.scope, arguments.id)))


@operation("PATCH", "/inboxes/{id}", "inboxes.update", "write", everyday=True)
async def inboxes_update(call: Call, arguments: UpdateInbox) -> Inbox:
    """Change an inbox. What is left out stays, null clears it, and `policy` is replaced whole."""

    async def update(tx: Transaction) -> directory.Inbox:
        inbox = await _visible_inbox(tx, call.scope, arguments.id)
        if not inbox.is_live:
            raise invalid("This inbox has expired. Make a new one with inboxes_create.", "invalid_state")
        changes_agent = "agent_id" in arguments.model_fields_set and arguments.agent_id != inbox.agent_id
        if call.caller.is_confined and (changes_agent or "expires_in" in arguments.model_fields_set):
            raise RequestError(
                403, "forbidden", "A key confined to inboxes cannot change their agent or expiry."
            )
        await directory.change(tx, inbox, **await _columns(tx, call.caller, arguments, inbox.retention_days))
        inboxes.record(tx, inbox, "inbox.updated")
        return inbox

    return Inbox(**_fields(await call.db.write(update)))


@operation("DELETE", "/inboxes/{id}", "inboxes.delete", "write", status=204, everyday=True)
async def inboxes_delete(call: Call, arguments: DeleteInbox) -> None:
    """Delete an inbox. Its address refuses new mail; stored mail stays unless `delete_mail`."""

    async def delete(tx: Transaction) -> None:
        await inboxes.delete(tx, await _visible_inbox(tx, call.scope, arguments.id))

    await call.db.read(_visible_inbox, call.scope, arguments.id)
    await delete_with_mail(call, arguments.delete_mail, "id", arguments.id, delete)
