"""Finds the inbox for an envelope recipient."""

from dataclasses import dataclass

from postbay.inbound.envelope import Refused, Route
from postbay.mail.domains import address_key
from postbay.storage import directory
from postbay.storage.database import Database
from postbay.storage.directory import Domain, Inbox
from postbay.storage.transaction import Transaction
from postbay.storage.wakeups import TopicCache

_POSTMASTER = "postmaster"


@dataclass(frozen=True, slots=True)
class _Place:
    """What the directory holds for an address."""

    domain: Domain | None = None
    inbox: Inbox | None = None
    has_quota: bool = False


class Router:
    def __init__(self, db: Database, *, any_domain: bool) -> None:
        """With `any_domain`, mail for domains that are not ours goes to the first domain's catch-all."""
        self._db = db
        self._any_domain = any_domain
        self._places: TopicCache[_Place] = TopicCache(db.wakeups, directory.TOPIC)

    async def route(self, address: str) -> Route:
        local_part, domain_name = _split(address)
        place = await self._place(local_part, domain_name)
        if place.domain is None:
            fix = "to receive its mail, add it to the `domains` setting"
            raise Refused("unknown_domain", f"{domain_name} is not a managed domain; {fix}")
        inbox = place.inbox
        if inbox is None or not inbox.is_live:
            if local_part.lower() != _POSTMASTER:  # RFC 5321 §4.5.1
                state = "does not exist" if inbox is None else "has expired or was deleted"
                raise Refused("unknown_inbox", f"the inbox for {address} {state}")
            inbox = await self._db.write(_postmaster_inbox, place.domain)
        is_exact = inbox.address.rpartition("@")[0] == local_part.lower()
        return Route(inbox, None if is_exact else local_part.partition("+")[2] or None, place.has_quota)

    async def owners(self, address: str) -> tuple[str | None, str | None]:
        """The workspace and the inbox that an address belongs to, whether or not it takes mail."""
        place = await self._place(*_split(address))
        return place.domain.workspace_id if place.domain else None, place.inbox.id if place.inbox else None

    async def holder(self, address: str) -> tuple[Domain, Inbox] | None:
        """The live inbox that an address on one of our own domains belongs to."""
        local_part, domain_name = _split(address)
        place = await self._place(local_part, domain_name)
        if place.domain and place.domain.name == domain_name and place.inbox and place.inbox.is_live:
            return place.domain, place.inbox
        return None

    async def _place(self, local_part: str, domain_name: str | None) -> _Place:
        key = (local_part.lower(), domain_name)
        return await self._places.get(key, lambda: self._db.read(self._look_up, *key))

    async def _look_up(self, tx: Transaction, local_part: str, domain_name: str | None) -> _Place:
        names = [local_part, local_part.partition("+")[0], "*"]
        domain = await directory.proven_domain(tx, domain_name)
        if domain is None and self._any_domain:
            domain, names = await directory.proven_domain(tx, None), ["*"]
        if domain is None:
            return _Place()
        addresses = [f"{name}@{domain.name}" for name in names]
        inboxes = await directory.inboxes_at(tx, domain, addresses)
        workspace = await directory.workspace(tx, domain.workspace_id)
        inbox = next((inboxes[address] for address in addresses if address in inboxes), None)
        return _Place(domain, inbox, bool(workspace and workspace.quota_bytes is not None))


def _split(address: str) -> tuple[str, str | None]:
    """Only `postmaster` comes without a domain."""
    local_part, at, _ = address.rpartition("@")
    if not at:
        return address, None
    if local_part.startswith('"'):  # quoting does not make another mailbox (RFC 5321 §4.1.2)
        local_part = local_part[1:-1].replace("\\", "")
    return local_part, address_key(address).rpartition("@")[2]


async def _postmaster_inbox(tx: Transaction, domain: Domain) -> Inbox:
    address = f"{_POSTMASTER}@{domain.name}"
    inbox = (await directory.inboxes_at(tx, domain, [address])).get(address)
    return inbox if inbox and inbox.is_live else directory.add_inbox(tx, domain, address)
