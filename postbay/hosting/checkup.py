"""Everything that `postbay doctor` looks at."""

import asyncio
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ByteSize

from postbay.accounts.dns_records import DnsRecord, needed_records
from postbay.config.settings import Settings, load_settings
from postbay.errors import StartupError, StorageUnavailable
from postbay.hosting.audit import Finding, audit_domain, audit_host, zone_line
from postbay.hosting.certificate import check_certificate
from postbay.hosting.listeners import check_listeners
from postbay.mail.domains import is_for_local_use
from postbay.ports import is_loopback
from postbay.storage import directory
from postbay.storage.directory import Domain
from postbay.storage.store import has_been_used, open_store
from postbay.storage.transaction import Transaction

_COMFORTABLE_BYTES = 1_000_000_000


@dataclass(slots=True)
class _StoreFacts:
    is_low_on_space: bool = False
    records: list[tuple[str, dict[str, DnsRecord]]] = field(default_factory=list)  # by domain and purpose


def examine(config_file: Path | None) -> Iterator[Finding]:
    settings = load_settings(config_file)
    try:
        facts = asyncio.run(_read_store(settings))
    except (StartupError, StorageUnavailable, OSError) as error:
        facts = _StoreFacts()
        place = "[storage]" if settings.storage.database else "data_dir"
        yield Finding("fault", "Store", str(error), f"Run this as the server's user, or correct {place}.")
    else:
        yield _disk(settings.data_dir, facts)
        if settings.storage.database:
            yield Finding("ok", "Store", "PostgreSQL and S3 both take writes")
    yield from check_listeners(settings, config_file)
    yield from check_certificate(settings)
    yield from _dns(settings, facts)
    yield _sending(settings)


async def _read_store(settings: Settings) -> _StoreFacts:
    """Makes no store: whoever runs this may not be the user who should own it."""
    if has_been_used(settings.data_dir):
        return await _facts_of(settings, settings.data_dir)
    if not settings.storage.database:
        return _StoreFacts()
    with TemporaryDirectory() as stand_in:  # a node that has not run yet
        return replace(await _facts_of(settings, Path(stand_in)), is_low_on_space=False)


async def _facts_of(settings: Settings, data_dir: Path) -> _StoreFacts:
    async with open_store(data_dir, settings.storage) as store:
        await store.files.check()
        facts = _StoreFacts(store.is_low_on_space())
        for domain in await store.db.read(_every_domain):
            records = await needed_records(settings, store.db, domain)
            facts.records.append((domain.name, {record.purpose: record for record in records}))
        return facts


async def _every_domain(tx: Transaction) -> list[Domain]:
    workspaces = await directory.workspaces(tx, 0, 2**31)
    return [domain for workspace in workspaces for domain in await directory.domains(tx, workspace.id)]


def _disk(data_dir: Path, facts: _StoreFacts) -> Finding:
    existing = next(folder for folder in (data_dir, *data_dir.parents) if folder.exists())
    free = shutil.disk_usage(existing).free
    said = f"{ByteSize(free).human_readable(decimal=True)} free for {data_dir}"
    fix = "Free some space, or move data_dir to a larger disk."
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        return Finding("fault", "Disk", f"cannot write in {existing}", "Change its owner, or data_dir.")
    if facts.is_low_on_space:
        return Finding("fault", "Disk", f"{said}: below storage.min_free_space, so SMTP answers 452", fix)
    return Finding("warning", "Disk", said, fix) if free < _COMFORTABLE_BYTES else Finding("ok", "Disk", said)


def _dns(settings: Settings, facts: _StoreFacts) -> Iterator[Finding]:
    stored = {name for name, records in facts.records if "proof" not in records}
    domains = [*facts.records, *((name, {}) for name in settings.domains if name not in stored)]
    if not domains:
        yield Finding("warning", "Domains", "there are none", "Name one in the domains setting.")
    public = []
    for name, records in domains:
        if is_for_local_use(name):
            yield Finding("ok", f"DNS of {name}", "a name for local use, which needs no records")
        else:
            public.append((name, records))
    if public and (is_loopback(settings.hostname) or "." not in settings.hostname):
        fix = f"Set hostname (or POSTBAY_HOSTNAME) to this server's public name, such as mx.{public[0][0]}."
        yield Finding("fault", "Host name", f"no MX record can name {settings.hostname}", fix)
    elif public:
        smtp = settings.smtp
        ipv6 = bool(smtp.trusted_proxies) or any(":" in address.host for address in smtp.listen)
        yield from audit_host(settings.hostname, nameservers=settings.dns.nameservers, ipv6=ipv6)
        for name, records in public:
            yield from _domain(settings, name, records)


def _domain(settings: Settings, name: str, records: dict[str, DnsRecord]) -> Iterator[Finding]:
    if proof := records.get("proof"):
        line = zone_line(proof.name, proof.type, proof.value)
        fix = f"Have its workspace publish this, then verify the domain: {line}"
        yield Finding("warning", f"Ownership of {name}", "not proven, so its mail is refused", fix)
        return
    key = records.get("dkim")
    yield from audit_domain(
        name,
        hostname=settings.hostname,
        nameservers=settings.dns.nameservers or None,
        dkim=(key.name, key.value) if key else None,
    )
    if not key:
        fix = "Start the server once, then run this again."
        yield Finding("warning", f"DKIM of {name}", "not checked: the domain is not in the store yet", fix)


def _sending(settings: Settings) -> Finding:
    relay = settings.outbound.relay_server
    if relay is None:
        way = "straight to each recipient's MX" if settings.outbound.direct else "to managed domains only"
        return Finding("ok", "Sending", f"no relay: mail goes {way}")
    from postbay.outbound.remote import check_relay

    subject = f"Relay {relay.host}:{relay.port}"
    if fault := asyncio.run(check_relay(settings)):
        return Finding("fault", subject, fault, "Check the host, port, user and password in outbound.relay.")
    return Finding("ok", subject, "it takes our connection; no mail was sent")
