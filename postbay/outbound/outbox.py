from postbay.auth.resolver import Resolver
from postbay.config.settings import Settings
from postbay.inbound.intake import Intake
from postbay.storage.store import Store


class Outbox:
    def __init__(
        self, settings: Settings, store: Store, intake: Intake, resolver: Resolver, *, capture: bool
    ) -> None:
        pass

    async def run(self) -> None:
        pass
