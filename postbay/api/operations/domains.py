"""The domains that a workspace receives mail for."""

from dataclasses import asdict
from typing import Literal

from postbay.accounts import dns_records, inboxes, removal
from postbay.api.arguments import Arguments, ById, Paged
from postbay.api.operation import Call, operation
from postbay.api.operations.directory_pages import oldest_first
from postbay.api.operations.inboxes import delete_with_mail
from postbay.config.values import DomainName
from postbay.errors import RequestError, invalid, not_found
from postbay.storage import directory, events
from postbay.storage.transaction import Transaction
from postbay.views.base import Page, Time, View

MAX_UNPROVEN = 100


class CreateDomain(Arguments):
    name: DomainName
    catch_all: bool = False
    """Also make the inbox `*@domain`, which takes mail for every address."""


class DeleteDomain(ById):
    delete_mail: bool = False
    """Also delete its inboxes' mail, which otherwise stays readable."""


class DnsRecord(View):
    purpose: dns_records.Purpose
    type: Literal["MX", "TXT"]
    name: str
    value: str
    seen: bool | None
    """At the last check; null before the first."""


class Domain(View):
    id: str
    name: str
    ownership_verified: bool
    """Until it is, the domain neither receives nor sends."""
    verified_at: Time | None
    checked_at: Time | None
    created_at: Time
    records: list[DnsRecord]
    existing: bool | None = None


class DomainPage(Page):
    items: list[Domain]


async def _view(call: Call, domain: directory.Domain, **more: bool) -> Domain:
    records = await dns_records.needed_records(call.services.settings, call.db, domain)
    shown = {"ownership_verified": domain.verified_at is not None, "records": list(map(asdict, records))}
    return Domain.model_validate(asdict(domain) | shown | more)


async def _visible_domain(tx: Transaction, call: Call, domain_id: str) -> directory.Domain:
    if domain := await directory.domain(tx, call.scope.workspace_id, domain_id):
        return domain
    raise not_found("domain")


def _taken(name: str) -> RequestError:
    return invalid(f"{name} belongs to another workspace, and must be deleted there first.", "domain_taken")


async def _claim(tx: Transaction, workspace_id: str, arguments: CreateDomain) -> directory.Domain:
    if sum(not one.verified_at for one in await directory.domains(tx, workspace_id)) >= MAX_UNPROVEN:
        raise invalid(f"{MAX_UNPROVEN} domains await their proof. Verify or delete some.", "too_many_domains")
    domain = directory.add_domain(tx, workspace_id, arguments.name, proven=False)
    events.record(tx, "domain.created", {"name": domain.name}, workspace_id=workspace_id)
    if arguments.catch_all:
        inboxes.create(tx, domain, f"*@{domain.name}")
    return domain


@operation("POST", "/domains", "domains.create", "admin", status=201)
async def domains_create(call: Call, arguments: CreateDomain) -> Domain:
    """Add a domain, and get the DNS records to publish. Then call domains_verify.

    The operator's domains count at once; any other only when its `proof` record is seen.
    """

    async def create(tx: Transaction) -> tuple[directory.Domain, bool]:
        existing = await directory.domain(tx, call.scope.workspace_id, arguments.name)
        domain = existing or await _claim(tx, call.scope.workspace_id, arguments)
        if call.caller.is_operator and not domain.verified_at:
            if await directory.proven_domain(tx, domain.name):
                raise _taken(domain.name)
            await dns_records.prove(tx, domain)
        return domain, existing is not None

    domain, existing = await call.db.write(create)
    return await _view(call, domain, existing=existing)


@operation("GET", "/domains", "domains.list", "read")
async def domains_list(call: Call, arguments: Paged) -> DomainPage:
    """List the workspace's domains, oldest first."""
    workspace_id = call.scope.workspace_id
    found, cursor = await oldest_first(
        call, "domains", arguments, lambda tx, after, limit: directory.domains(tx, workspace_id, after, limit)
    )
    return DomainPage(items=[await _view(call, domain) for domain in found], cursor=cursor)


@operation("GET", "/domains/{id}", "domains.show", "read")
async def domains_get(call: Call, arguments: ById) -> Domain:
    """Read one domain: the DNS records that it needs, and which of them the last check saw."""
    return await _view(call, await call.db.read(_visible_domain, call, arguments.id))


@operation("POST", "/domains/{id}/verify", "domains.verify", "admin")
async def domains_verify(call: Call, arguments: ById) -> Domain:
    """Look up the domain's DNS records now. Once its proof is seen, the domain counts."""
    claimed = await call.db.read(_visible_domain, call, arguments.id)
    domain = await dns_records.verify(call.services.settings, call.db, claimed, call.services.resolver)
    if domain is None:
        raise not_found("domain")
    if "proof" in domain.seen.split() and not domain.verified_at:
        raise _taken(domain.name)
    return await _view(call, domain)


@operation("DELETE", "/domains/{id}", "domains.delete", "admin", status=204)
async def domains_delete(call: Call, arguments: DeleteDomain) -> None:
    """Delete a domain and its inboxes. New mail is refused; stored mail stays unless `delete_mail`."""

    async def check(tx: Transaction) -> directory.Domain:
        domain = await _visible_domain(tx, call, arguments.id)
        if domain.verified_at and domain.name in call.services.settings.domains:
            raise invalid("Take this domain out of the `domains` setting and restart first.", "invalid_state")
        return domain

    async def delete(tx: Transaction) -> None:
        await removal.delete_domain(tx, await check(tx))

    await call.db.read(check)
    await delete_with_mail(call, arguments.delete_mail, "domain_id", arguments.id, delete)
