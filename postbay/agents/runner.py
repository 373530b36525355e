from postbay.auth.resolver import Resolver
from postbay.config.settings import Settings
from postbay.outbound.outbox import Outbox
from postbay.storage.store import Store
from postbay.views.links import Links


class AgentRunner:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        resolver: Resolver,
        links: Links,
        outbox: Outbox,
        base_url: str,
    ) -> None:
        pass

    async def declare(self) -> None:
        pass

    async def run(self) -> None:
        pass
