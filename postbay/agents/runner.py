"""Keeps one task for each agent, so that no agent waits for another."""

import asyncio
import importlib

from postbay.agents import definitions
from postbay.agents.answers import Finisher
from postbay.agents.attempts import Attempts
from postbay.agents.destinations import BadDestination, Destinations
from postbay.agents.function import Function, FunctionCaller, import_function
from postbay.agents.pulling import Desk
from postbay.agents.pushing import Handler, Pusher, Workshop
from postbay.auth.resolver import Resolver
from postbay.config.settings import Settings
from postbay.errors import StartupError, StorageUnavailable
from postbay.outbound.outbox import Outbox
from postbay.storage import agents, jobs
from postbay.storage.agents import Agent
from postbay.storage.store import Store
from postbay.storage.wakeups import TopicCache, wait_for_event
from postbay.views.jobs import JobViews
from postbay.views.links import Links
from postbay.worker import PAUSE_SECONDS


class AgentRunner:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        resolver: Resolver | None,
        links: Links,
        outbox: Outbox,
        base_url: str,
    ) -> None:
        self._settings = settings.agents
        self._db = db = store.db
        self._base_url = base_url
        self._functions: dict[str, Function] = {}
        attempts = Attempts(settings.agents.first_retry)
        self._shop = Workshop(
            db,
            attempts,
            JobViews(store, links),
            Finisher(db, attempts, outbox),
            TopicCache(db.wakeups, agents.TOPIC),
            has_other_nodes=settings.storage.database is not None,
        )
        self.desk = Desk(self._shop)
        self.destinations = Destinations(settings.agents.allow_networks, resolver)

    async def declare(self) -> None:
        for entry in self._settings.declared:
            if entry.function:
                function = import_function(entry.name, entry.function, self._settings.import_path)
                self._functions[entry.function] = function
            if entry.url is not None:
                try:
                    self.destinations.checked_host(entry.url.get_secret_value())
                except BadDestination as error:
                    raise StartupError(f"The `url` of the agent {entry.name}: {error}.") from None
        await self._db.write(definitions.declare, self._settings.declared)

    async def run(self) -> None:
        working: dict[tuple[str, bool], asyncio.Task[None]] = {}  # by id, and whether it is paused
        with self._db.wakeups.watch(agents.TOPIC) as changed:
            async with asyncio.TaskGroup() as tasks:
                while True:
                    try:
                        await self._db.write(agents.drop_orphaned_jobs)
                        found = await self._db.read(agents.in_all_workspaces)
                    except StorageUnavailable:
                        await asyncio.sleep(PAUSE_SECONDS)
                        continue
                    wanted = {(agent.id, agent.origin == "dropped"): agent for agent in found}
                    for agent_id, is_paused in working.keys() - wanted.keys():
                        working.pop((agent_id, is_paused)).cancel()
                        if (agent_id, not is_paused) not in wanted:
                            # Mail that was routed to it before it was deleted may still be on its way.
                            self._db.wakeups.listen(jobs.topic(agent_id), changed.set)
                    for key in wanted.keys() - working.keys():
                        working[key] = tasks.create_task(self._work_for(wanted[key]))
                    await wait_for_event(changed, None)

    async def _work_for(self, agent: Agent) -> None:
        if agent.kind == "pull" or agent.origin == "dropped":
            await self.desk.watch_leases(agent.id)
        elif agent.kind == "webhook":
            webhook = await asyncio.to_thread(importlib.import_module, "postbay.agents.webhook")
            await self._push(agent, webhook.WebhookCaller(self._settings, self.destinations))
        elif function := self._functions.get(agent.target):  # else another node declared it
            await self._push(agent, FunctionCaller(function))

    async def _push(self, agent: Agent, handler: Handler) -> None:
        try:
            await Pusher(self._shop, agent, handler, self._base_url).run()
        finally:
            await handler.close()
