from postbay.auth.resolver import Resolver
from postbay.config.settings import Settings
from postbay.storage.store import Store


async def keep_accounts(settings: Settings, store: Store, resolver: Resolver) -> None:
    pass
