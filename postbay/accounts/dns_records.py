"""The DNS records that a domain needs, and whether they are published."""

import asyncio
from dataclasses import dataclass, replace
from typing import Literal

from postbay import clock
from postbay.auth.dmarc_record import parse_record
from postbay.auth.resolver import DnsFailure, Resolver
from postbay.config.settings import Settings
from postbay.mail.domains import ascii_domain
from postbay.storage import directory, dkim_keys, events
from postbay.storage.database import Database
from postbay.storage.directory import Domain
from postbay.storage.transaction import Transaction

Purpose = Literal["proof", "mx", "spf", "dkim", "dmarc"]

_MAX_MX_HOSTS = 10


@dataclass(frozen=True, slots=True)
class DnsRecord:
    purpose: Purpose
    type: Literal["MX", "TXT"]
    name: str
    value: str
    seen: bool | None = None  # None: not checked yet


async def needed_records(settings: Settings, db: Database, domain: Domain) -> list[DnsRecord]:
    """As the last check saw them. The proof is needed only until it has been seen."""
    name = domain.name
    proof = DnsRecord("proof", "TXT", f"_postbay.{name}", f"postbay-verification={domain.id}")
    records = [
        *([] if domain.verified_at else [proof]),
        DnsRecord("mx", "MX", name, f"10 {settings.hostname}."),
        DnsRecord("spf", "TXT", name, "v=spf1 mx -all"),
        DnsRecord("dkim", "TXT", *await dkim_keys.published_record(db, domain)),
        DnsRecord("dmarc", "TXT", f"_dmarc.{name}", "v=DMARC1; p=reject"),
    ]
    if domain.checked_at is None:
        return records
    return [replace(record, seen=record.purpose in domain.seen.split()) for record in records]


async def check_records(
    settings: Settings, db: Database, domain: Domain, resolver: Resolver
) -> list[DnsRecord]:
    """Asks DNS afresh, and stores nothing. Where it gives no answer, the last result stands."""
    records = await needed_records(settings, db, domain)
    return await asyncio.gather(*(_checked(resolver, record) for record in records))


async def verify(settings: Settings, db: Database, domain: Domain, resolver: Resolver) -> Domain | None:
    """Checks, and stores what was seen. None when the domain was deleted meanwhile."""
    records = await check_records(settings, db, domain, resolver)
    return await db.write(_keep, domain, [record.purpose for record in records if record.seen])


async def prove(tx: Transaction, domain: Domain) -> None:
    await directory.change(tx, domain, verified_at=clock.now())
    events.record(tx, "domain.verified", {"name": domain.name}, workspace_id=domain.workspace_id)


async def _keep(tx: Transaction, checked: Domain, seen: list[Purpose]) -> Domain | None:
    domain = await directory.domain(tx, checked.workspace_id, checked.id)
    if domain is not None:
        await directory.change(tx, domain, checked_at=clock.now(), seen=" ".join(seen))
        if "proof" in seen and not await directory.proven_domain(tx, domain.name):
            await prove(tx, domain)
    return domain


async def _look_up(resolver: Resolver, name: str, record_type: str) -> tuple[str, ...]:
    """Past the cache, which would remember a record as missing just after its owner has published it."""
    if ascii_domain(name) is None:
        return ()
    answer = await asyncio.shield(resolver.look_up((name, record_type)))
    if answer is None:
        raise DnsFailure
    return answer.records


async def _checked(resolver: Resolver, record: DnsRecord) -> DnsRecord:
    try:
        published = await _look_up(resolver, record.name, record.type)
        if record.purpose == "mx":
            return replace(record, seen=await _names_us(resolver, published, record.value))
    except DnsFailure:
        return record
    return replace(record, seen=any(_serves(record, text) for text in published))


def _serves(record: DnsRecord, text: str) -> bool:
    """An owner's own SPF or DMARC record will do: `postbay doctor` judges those."""
    if record.purpose == "spf":
        return text.lower().split()[:1] == ["v=spf1"]
    if record.purpose == "dmarc":
        return parse_record(text) is not None
    if record.purpose == "dkim":  # whatever its other tags and its spacing
        return record.value.partition("p=")[2] in "".join(text.split())
    return text.strip(' "') == record.value


async def _names_us(resolver: Resolver, published: tuple[str, ...], wanted: str) -> bool:
    """By our name, or by another with the same address."""
    own, *hosts = [text.split()[-1].rstrip(".").lower() for text in (wanted, *published[:_MAX_MX_HOSTS])]
    if own in hosts or not hosts:
        return own in hosts
    for family in "A", "AAAA":
        ours, *theirs = await asyncio.gather(*(_look_up(resolver, host, family) for host in (own, *hosts)))
        if any(set(ours).intersection(addresses) for addresses in theirs):
            return True
    return False
