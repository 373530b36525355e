from postbay.config.settings import Settings
from postbay.storage import directory
from postbay.storage.store import Store


async def declare_domains(settings: Settings, store: Store) -> None:
    await store.db.write(directory.ensure_domains, settings.domains)


async def declare_inboxes(settings: Settings, store: Store) -> None:
    pass
