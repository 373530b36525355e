"""Each domain's signing key, made when it is first needed."""

import asyncio
from dataclasses import dataclass, field

from postbay.auth import signing
from postbay.storage.database import Database
from postbay.storage.directory import Domain
from postbay.storage.transaction import Transaction

_SELECTOR = "postbay"


@dataclass(frozen=True, slots=True)
class DkimKey:
    selector: str
    private_key: str = field(repr=False)
    record: str

    def record_name(self, domain_name: str) -> str:
        return f"{self.selector}._domainkey.{domain_name}"


async def key_for(db: Database, domain: Domain) -> DkimKey:
    if key := await db.read(_stored, domain.id):
        return key
    return await db.write(_keep_first, domain.id, await asyncio.to_thread(_generate))


async def published_record(db: Database, domain: Domain) -> tuple[str, str]:
    """The name and the value of the TXT record that lets others check the domain's signatures."""
    key = await key_for(db, domain)
    return key.record_name(domain.name), key.record


async def forget(tx: Transaction, domain_id: str) -> None:
    await tx.execute("DELETE FROM dkim_keys WHERE domain_id = ?", domain_id)


def _generate() -> DkimKey:
    private_key = signing.generate_private_key()
    return DkimKey(_SELECTOR, private_key, signing.dns_record(private_key))


async def _stored(tx: Transaction, domain_id: str) -> DkimKey | None:
    row = await tx.row("SELECT selector, private_key, record FROM dkim_keys WHERE domain_id = ?", domain_id)
    return DkimKey(**row) if row else None


async def _keep_first(tx: Transaction, domain_id: str, key: DkimKey) -> DkimKey:
    if earlier := await _stored(tx, domain_id):
        return earlier
    tx.insert(
        "dkim_keys",
        domain_id=domain_id,
        selector=key.selector,
        private_key=key.private_key,
        record=key.record,
    )
    return key
