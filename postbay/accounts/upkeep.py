"""Checks domains' DNS records in the background, and keeps events and replays within their bounds."""

import asyncio

from postbay import clock
from postbay.accounts import dns_records
from postbay.auth.resolver import Resolver
from postbay.config.events import EventsSettings
from postbay.config.settings import Settings
from postbay.storage import directory, events, replays
from postbay.storage.database import Database
from postbay.storage.store import Store

_LONGEST_DNS_PAUSE = 6 * 3600 * clock.SECOND
_DOMAINS_PER_ROUND = 50


async def keep_accounts(settings: Settings, store: Store, resolver: Resolver) -> None:
    db = store.db
    while True:
        await asyncio.sleep(settings.api.upkeep_interval)
        await _prune_events(db, settings.events)
        outdated = clock.after(-3600 * settings.api.idempotency_hours)
        while await db.read(replays.any_before, outdated):
            await db.write(replays.prune, outdated)
        due = await db.read(directory.domains_to_check, _LONGEST_DNS_PAUSE, _DOMAINS_PER_ROUND)
        await asyncio.gather(*(dns_records.verify(settings, db, domain, resolver) for domain in due))


async def _prune_events(db: Database, bounds: EventsSettings) -> None:
    before = clock.after(-86_400 * bounds.max_age_days)
    for keep, of_refusals in (bounds.max_refusals, True), (bounds.max_count, False):
        last = await db.read(events.last_outdated, before, keep, of_refusals=of_refusals)
        while await db.write(events.prune, last, of_refusals=of_refusals):
            pass
