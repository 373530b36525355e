"""New agents, from the API or the configuration."""

import base64
import secrets
from collections.abc import Sequence

from postbay import clock
from postbay.config.agents import DeclaredAgent
from postbay.errors import StartupError
from postbay.storage import agents, directory, jobs
from postbay.storage.agents import Agent, Kind
from postbay.storage.transaction import Transaction

_SECRET_PREFIX = "whsec_"
_LEAST_SECRET_BYTES = 24  # as Standard Webhooks asks
_USUAL_ATTEMPTS = 30  # about three days
_USUAL_TIMEOUTS = {"webhook": 30, "function": 30, "pull": 300}
_USUAL_CONCURRENCY = {"webhook": 100, "function": 8, "pull": 100}


def new_secret() -> str:
    return _SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def new_agent(
    workspace_id: str,
    name: str,
    kind: Kind,
    *,
    target: str | None,
    timeout: float | None,
    max_attempts: int | None,
    concurrency: int | None,
    permissions: Sequence[str],
) -> Agent:
    return Agent(
        id=clock.new_id(),
        workspace_id=workspace_id,
        name=name,
        kind=kind,
        target=target or "",
        secret=new_secret(),
        timeout_ms=round(1000 * (timeout or _USUAL_TIMEOUTS[kind])),
        max_attempts=max_attempts or _USUAL_ATTEMPTS,
        concurrency=concurrency or _USUAL_CONCURRENCY[kind],
        permissions=sorted(set(permissions)),
        origin="api",
        created_at=clock.now(),
    )


async def change(tx: Transaction, old: Agent, new: Agent) -> None:
    """A new address or secret is probably the cure, so what is waiting for a retry is tried now."""
    await agents.save(tx, new)
    if (old.target, old.secret) != (new.target, new.secret):
        await jobs.hurry(tx, new.id)


async def declare(tx: Transaction, declared: Sequence[DeclaredAgent]) -> None:
    """An agent that has left the configuration is paused, and keeps its jobs."""
    left = {(one.workspace_id, one.name): one for one in await agents.ever_declared(tx)}
    seen = set()
    for entry in declared:
        agent = await _from_entry(tx, entry)
        if (key := (agent.workspace_id, agent.name)) in seen:
            raise StartupError(f"Two agents in [[agents.declared]] are named {agent.name}. Rename one.")
        seen.add(key)
        if old := left.pop(key, None):
            agent.id, agent.created_at, agent.last_error = old.id, old.created_at, old.last_error
            agent.secret = agent.secret if entry.secret else old.secret
            await change(tx, old, agent)
        else:
            agents.add(tx, agent)
    for agent in left.values():
        agent.origin = "dropped"
        await agents.save(tx, agent)


async def _from_entry(tx: Transaction, entry: DeclaredAgent) -> Agent:
    workspace = await directory.workspace(tx, entry.workspace)
    if workspace is None:
        raise StartupError(f"The agent {entry.name} names no known workspace. Correct its `workspace`.")
    agent = new_agent(
        workspace.id,
        entry.name,
        entry.kind,
        target=entry.url.get_secret_value() if entry.url else entry.function,
        timeout=entry.timeout,
        max_attempts=entry.max_attempts,
        concurrency=entry.concurrency,
        permissions=entry.permissions,
    )
    agent.origin = "config"
    if entry.secret is not None:
        agent.secret = entry.secret.get_secret_value()
        if not _is_secret(agent.secret):
            raise StartupError(
                f"The `secret` of the agent {entry.name} must be {_SECRET_PREFIX} and at least "
                f"{_LEAST_SECRET_BYTES} bytes in base64, such as the output of `openssl rand -base64 32`."
            )
    return agent


def _is_secret(secret: str) -> bool:
    try:
        return (
            len(base64.b64decode(secret.removeprefix(_SECRET_PREFIX), validate=True)) >= _LEAST_SECRET_BYTES
        )
    except ValueError:
        return False
