from postbay.config.settings import Settings
from postbay.storage.store import Store


async def keep_house(settings: Settings, store: Store) -> None:
    pass
