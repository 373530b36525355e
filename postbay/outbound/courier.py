"""Works through the delivery queue. One job takes a message to all who have yet to get it."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Literal
from weakref import WeakValueDictionary

from postbay import clock
from postbay.auth.resolver import Resolver
from postbay.config.settings import Settings
from postbay.errors import StorageUnavailable
from postbay.inbound.intake import Intake
from postbay.mail.domains import address_key, domain_of
from postbay.outbound import outcomes, queueing, remote
from postbay.outbound.local import LocalDelivery
from postbay.outbound.outcomes import Outcomes
from postbay.storage import directory, jobs, sent
from postbay.storage.jobs import Job
from postbay.storage.messages import Message
from postbay.storage.sent import Outcome, Sent
from postbay.storage.store import Store
from postbay.storage.transaction import Transaction
from postbay.worker import Worker

log = logging.getLogger(__name__)

RouteName = Literal["capture", "relay", "direct", "none"]

LEASE_SECONDS = 15  # renewed while a delivery lasts, so that a killed server's jobs soon come back
_LONGEST_PAUSE_SECONDS = 3600
_JOBS_AT_ONCE = 500
_SESSIONS_PER_DESTINATION = 10
_LARGE_AT_ONCE = 4
_LARGE_BYTES = 1_000_000
_LOCAL, _RELAY = "(local)", "(relay)"  # every other destination is a domain
_LOCALHOST = "localhost"
_NO_ROUTE = (
    "{} is not a managed domain, and no route leads out. Set outbound.relay, or outbound.direct = true."
)


class Courier:
    def __init__(
        self, settings: Settings, store: Store, intake: Intake, resolver: Resolver, *, capture: bool
    ) -> None:
        self._settings = settings
        self._store = store
        self._db = store.db
        self._router = intake.router
        self._resolver = resolver
        self._relay = settings.outbound.relay_server
        self._local = LocalDelivery(settings.hostname, store, intake, resolver)
        self._sessions: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._large = asyncio.Semaphore(_LARGE_AT_ONCE)
        self.route: RouteName = (
            "capture"
            if capture
            else "relay"
            if self._relay
            else "direct"
            if settings.outbound.direct
            else "none"
        )

    async def run(self) -> None:
        await Worker(
            self._db,
            queueing.DELIVERY_QUEUE,
            self._run_job,
            concurrency=_JOBS_AT_ONCE,
            lease_seconds=LEASE_SECONDS,
        ).run()

    async def qualified(self, recipients: list[str], domain: str) -> list[str]:
        """On a developer's machine with no route, `you@localhost` means `you@` the sender's domain."""
        if self.route != "none" or self._settings.hostname != _LOCALHOST:
            return recipients
        found: dict[str, str] = {}
        for address in recipients:
            if domain_of(address) == _LOCALHOST and not (await self._router.owners(address))[0]:
                address = address.removesuffix(_LOCALHOST) + domain
            found.setdefault(address_key(address), address)
        return list(found.values())

    async def why_unreachable(self, recipients: Sequence[str]) -> str | None:
        if self.route != "none":
            return None
        domains = [one for one in await self._by_destination(recipients) if one != _LOCAL]
        return _NO_ROUTE.format(domains[0]) if domains else None

    async def _by_destination(self, recipients: Sequence[str]) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for address in recipients:
            is_local = self.route == "capture" or (await self._router.owners(address))[0]
            groups[_LOCAL if is_local else _RELAY if self._relay else domain_of(address) or ""].append(
                address
            )
        return groups

    async def _run_job(self, job: Job) -> None:
        email = await self._db.read(sent.by_key, job.message_key)
        if email and email.status == "scheduled":
            email = await self._db.write(_release, job.message_key)
        groups = await self._by_destination(email.recipients_in("queued", "deferred")) if email else {}
        if not email or not groups:
            await self._db.write(jobs.finish, job)
            return
        left = set(groups)

        async def deliver(destination: str) -> None:
            found = await self._attempt(email.message, destination, groups[destination])
            left.remove(destination)
            await self._db.write(self._settle, job, found, is_last=not left)

        async with asyncio.TaskGroup() as tasks:
            deliveries = [tasks.create_task(deliver(destination)) for destination in groups]
            while (await asyncio.wait(deliveries, timeout=LEASE_SECONDS / 3))[1]:
                with suppress(StorageUnavailable):
                    await self._db.write(jobs.extend, job, LEASE_SECONDS)

    async def _attempt(self, message: Message, destination: str, recipients: list[str]) -> Outcomes:
        sessions = self._sessions.setdefault(destination, asyncio.Semaphore(_SESSIONS_PER_DESTINATION))
        try:
            async with sessions, self._large if message.size_bytes > _LARGE_BYTES else nullcontext():
                found = await self._deliver(message, destination, recipients)
        except Exception:
            log.exception("Delivery of %s failed and will be tried again", message.id)
            found = dict.fromkeys(
                recipients, outcomes.deferred("local_error", "Postbay failed; see its log.")
            )
        for address, outcome in found.items():
            said = outcome.error_message or outcome.smtp_response_text
            log.info("%s %s to=<%s> %s", outcome.status, message.id, address, said)
        return found

    async def _deliver(self, message: Message, destination: str, recipients: list[str]) -> Outcomes:
        if destination == _LOCAL:
            return await self._local.deliver(message, recipients)
        if self.route == "none":  # it was queued under other settings
            return dict.fromkeys(recipients, outcomes.deferred("no_route", _NO_ROUTE.format(destination)))
        mail_from, summary = message.envelope["mail_from"], message.summary
        named = [
            mail_from,
            message.sender or "",
            *message.addressees,
            *(one["address"] for one in summary["reply_to"]),
        ]
        async with self._store.reader.raw(message) as raw:
            parcel = remote.Parcel(mail_from, bytes(raw), not "".join(named).isascii())
        if self._relay:
            return await remote.by_relay(self._settings.hostname, self._relay, parcel, recipients)
        return await remote.directly(self._settings, self._resolver, destination, parcel, recipients)

    async def _settle(self, tx: Transaction, job: Job, found: Outcomes, *, is_last: bool) -> None:
        settings = self._settings.outbound
        email = await sent.by_key(tx, job.message_key)
        if email is None:
            return
        due = max(email.message.created_at, email.details.scheduled_at or 0)
        seconds_left = settings.give_up_after - (clock.now() - due) / clock.SECOND
        # A bounce may have come first. It stands, unless it is about a copy that no server took.
        untaken = [one for one, outcome in found.items() if outcome.status == "deferred"]
        waiting = email.recipients_in("queued", "deferred")
        waiting += [one for one in email.recipients_in("bounced") if one in untaken]
        found = {
            one: found[one] if seconds_left > 0 else _final(found[one]) for one in waiting if one in found
        }
        await sent.record(tx, email, found)
        if is_last and email.status in sent.UNDER_WAY:
            pause = settings.retry_after * 2 ** min(job.attempts - 1, 30)
            longest = max(settings.retry_after, _LONGEST_PAUSE_SECONDS)
            await jobs.retry(tx, job, min(pause, longest, seconds_left))
        elif is_last:
            await jobs.finish(tx, job)


def _final(outcome: Outcome) -> Outcome:
    if outcome.status != "deferred":
        return outcome
    problem = f"Postbay gave up (outbound.give_up_after). {outcome.error_message}"
    return replace(outcome, status="bounced", error_code="expired", error_message=problem)


async def _release(tx: Transaction, key: int) -> Sent | None:
    """From here on, a scheduled email cannot be canceled."""
    email = await sent.by_key(tx, key)
    if email and email.status == "scheduled":
        inbox = await directory.inbox(tx, email.message.inbox_id)
        if inbox and inbox.is_live:
            await sent.record(tx, email, dict.fromkeys(email.details.outcomes, Outcome("queued")))
        else:
            await queueing.cancel(tx, email, "Its inbox expired or was deleted before it was due.")
    return email
