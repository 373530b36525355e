"""Making, listing, changing and deleting agents."""

from dataclasses import asdict, replace
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from postbay.agents import definitions
from postbay.agents.destinations import BadDestination
from postbay.api import permissions
from postbay.api.arguments import Arguments, ById, Line, Paged, make_cursor, read_cursor
from postbay.api.operation import Call, operation
from postbay.config.agents import AgentName, AgentTimeout, Attempts, Concurrency
from postbay.errors import RequestError, invalid, not_found
from postbay.storage import agents, events
from postbay.storage.agents import Agent
from postbay.storage.scope import Scope
from postbay.storage.transaction import Transaction
from postbay.views.agent import AgentView
from postbay.views.base import Page

_CURSOR = "agents"


class _Options(Arguments):
    url: Annotated[str, Field(min_length=1, max_length=4000)] | None = None
    """Where a webhook's jobs are posted."""
    timeout: AgentTimeout | None = None
    """Seconds for one attempt: 30 by default, or 300 for a pull agent's lease."""
    max_attempts: Attempts | None = None
    """30 by default, which take about three days."""
    concurrency: Concurrency | None = None
    """A webhook's requests in flight at once: 100 by default."""
    permissions: Annotated[list[Line], Field(max_length=100)] | None = None
    """For its replies, such as send.any_recipient."""


class CreateAgent(_Options):
    name: AgentName
    kind: Literal["webhook", "pull"] = "webhook"
    """A webhook is sent each job; a pull agent asks with jobs_claim."""

    @model_validator(mode="before")
    @classmethod
    def _not_a_function(cls, values: object) -> object:
        if isinstance(values, dict) and values.get("kind") == "function":
            raise ValueError(
                "a function agent can be declared only in the configuration, in [[agents.declared]]"
            )
        return values

    @model_validator(mode="after")
    def _has_url(self) -> Self:
        if self.kind == "webhook" and self.url is None:
            raise ValueError("a webhook agent needs a url; for one without, give the kind pull")
        return self


class UpdateAgent(_Options, ById):
    name: AgentName | None = None
    rotate_secret: bool = False
    """Replace the signing secret, and return the new one."""


class AgentPage(Page):
    items: list[AgentView]


async def visible_agent(tx: Transaction, scope: Scope, agent_id: str) -> Agent:
    if (agent := await agents.visible(tx, scope, agent_id)) is None:
        raise not_found("agent")
    return agent


async def _view(tx: Transaction, call: Call, agent: Agent, *, with_secret: bool = False) -> AgentView:
    url = agent.target if agent.kind == "webhook" else None
    if url and not with_secret and (call.caller.is_confined or not call.caller.may("agents.update")):
        parts = urlsplit(url)
        url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    fields = asdict(await agents.state_of(tx, agent, call.scope.inbox_ids)) | {
        "url": url,
        "function": agent.target if agent.kind == "function" else None,
        "timeout": agent.timeout,
        "max_attempts": agent.max_attempts,
        "concurrency": agent.concurrency,
        "permissions": agent.permissions,
        "declared": agent.origin == "config",
        "created_at": agent.created_at,
    }
    return AgentView.model_validate(fields | {"secret": agent.secret} if with_secret else fields)


def _require_whole_workspace(call: Call) -> None:
    if call.caller.is_confined:
        raise RequestError(
            403, "forbidden", "An agent can serve any inbox, so a confined key cannot manage it."
        )


async def _check_url(call: Call, kind: str, url: str | None) -> None:
    if url is None:
        return
    if kind != "webhook":
        raise invalid("url: only a webhook agent has one.")
    try:
        await call.services.agents.destinations.check(url)
    except BadDestination as error:
        raise invalid(f"url: {error}.") from None


async def _changeable(tx: Transaction, call: Call, agent_id: str) -> Agent:
    agent = await visible_agent(tx, call.scope, agent_id)
    _require_whole_workspace(call)
    if agent.origin == "config":
        raise invalid("This agent is declared in the configuration. Change it there.", "declared_agent")
    return agent


def _record(tx: Transaction, event_type: str, agent: Agent, **data: object) -> None:
    events.record(
        tx, event_type, {"agent_id": agent.id, "name": agent.name, **data}, workspace_id=agent.workspace_id
    )


@operation("POST", "/agents", "agents.create", "admin", status=201)
async def agents_create(call: Call, arguments: CreateAgent) -> AgentView:
    """Make an agent to process mail, then give its id to an inbox. Its signing secret is shown only now."""
    _require_whole_workspace(call)
    permissions.check_grant(call.caller, arguments.permissions or [])
    await _check_url(call, arguments.kind, arguments.url)
    agent = definitions.new_agent(
        call.scope.workspace_id,
        arguments.name,
        arguments.kind,
        target=arguments.url,
        timeout=arguments.timeout,
        max_attempts=arguments.max_attempts,
        concurrency=arguments.concurrency,
        permissions=arguments.permissions or [],
    )

    async def create(tx: Transaction) -> AgentView:
        agents.add(tx, agent)
        _record(tx, "agent.created", agent)
        return await _view(tx, call, agent, with_secret=True)

    return await call.db.write(create)


@operation("GET", "/agents", "agents.list", "read")
async def agents_list(call: Call, arguments: Paged) -> AgentPage:
    """List agents, newest first, each with its state, waiting jobs and last error."""
    before = read_cursor(arguments.cursor, _CURSOR)[0] if arguments.cursor else None

    async def read(tx: Transaction) -> AgentPage:
        found = await agents.page(tx, call.scope, arguments.limit + 1, before)
        cursor = make_cursor(_CURSOR, found[-2].created_at) if len(found) > arguments.limit else None
        return AgentPage(
            items=[await _view(tx, call, one) for one in found[: arguments.limit]], cursor=cursor
        )

    return await call.db.read(read)


@operation("GET", "/agents/{id}", "agents.show", "read")
async def agents_get(call: Call, arguments: ById) -> AgentView:
    """Read one agent, with its state, waiting jobs and last error."""
    agent = await call.db.read(visible_agent, call.scope, arguments.id)
    return await call.db.read(_view, call, agent)


@operation("PATCH", "/agents/{id}", "agents.update", "admin")
async def agents_update(call: Call, arguments: UpdateAgent) -> AgentView:
    """Change an agent. Waiting jobs stay, and a new url or secret has them tried again at once."""
    await _check_url(call, (await call.db.read(_changeable, call, arguments.id)).kind, arguments.url)
    changes = arguments.model_dump(include={"name", "max_attempts", "concurrency"}, exclude_none=True)
    if arguments.url:
        changes["target"] = arguments.url
    if arguments.timeout:
        changes["timeout_ms"] = round(1000 * arguments.timeout)
    if arguments.permissions is not None:
        changes["permissions"] = sorted(set(arguments.permissions))
    if arguments.rotate_secret:
        changes["secret"] = definitions.new_secret()

    async def update(tx: Transaction) -> AgentView:
        old = await _changeable(tx, call, arguments.id)
        new = replace(old, **changes)
        permissions.check_grant(call.caller, new.permissions)  # whoever sets the URL writes the replies
        await definitions.change(tx, old, new)
        _record(tx, "agent.updated", new)
        return await _view(tx, call, new, with_secret=arguments.rotate_secret)

    return await call.db.write(update)


@operation("DELETE", "/agents/{id}", "agents.delete", "admin", status=204)
async def agents_delete(call: Call, arguments: ById) -> None:
    """Delete an agent. Its inboxes are left with none, and its unfinished emails rest at approved."""

    async def delete(tx: Transaction) -> None:
        agent = await _changeable(tx, call, arguments.id)
        _record(tx, "agent.deleted", agent, unfinished_emails=await agents.delete(tx, agent))

    await call.db.write(delete)
