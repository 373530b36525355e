"""An inbox's policy, as the API and the configuration take it."""

from functools import cached_property
from typing import Annotated

from pydantic import AfterValidator, Field

from postbay.config.values import DomainName
from postbay.inputs import Input
from postbay.mail.domains import address_key, ascii_domain

MAX_LIST_ENTRIES = 10_000


def address_or_domain(entry: str) -> str:
    local_part, _, domain = entry.strip().rpartition("@")
    name = ascii_domain(domain)
    if (
        name is None
        or (local_part and not local_part.isprintable())
        or " " in local_part
        or "<" in local_part
    ):
        raise ValueError(f"{entry!r} is neither an address nor a domain")
    return name if local_part in ("", "*") else address_key(entry.strip())


def _list_entry(entry: str) -> str:
    """A domain includes its subdomains, with or without `*.`."""
    return address_or_domain(entry.strip().removeprefix("*.").replace("@*.", "@"))


Senders = Annotated[
    list[Annotated[str, Field(max_length=320), AfterValidator(_list_entry)]],
    Field(max_length=MAX_LIST_ENTRIES),
]


class Policy(Input):
    """Which mail an inbox takes. The rules apply in this order."""

    block: Senders = []
    """Reject mail from these addresses and domains (subdomains included)."""
    trusted_arc_sealers: Annotated[list[DomainName], Field(max_length=100)] = []
    """Forwarders whose ARC seal excuses a DMARC failure."""
    require_verified: bool = False
    """Reject mail unless `sender_verified`."""
    allow: Senders = []
    """If set, only verified senders with these addresses and domains are approved."""
    hold_for_review: bool = False
    """Mail that `allow` does not match waits for a person, instead of being approved or rejected."""
    refuse_at_smtp: bool = False
    """Answer 550 instead of storing mail as rejected."""

    def stored(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    @cached_property
    def blocked(self) -> frozenset[str]:
        return frozenset(self.block)

    @cached_property
    def allowed(self) -> frozenset[str]:
        return frozenset(self.allow)
