"""The [[inboxes]] tables."""

import re
import unicodedata
from typing import Annotated

from pydantic import AfterValidator, Field

from postbay.config.policy import Policy
from postbay.config.values import Section
from postbay.mail.domains import address_key, domain_of

_ATOM = r'[^\s"(),.:;<>@\[\\\]]+'
_LOCAL_PART = re.compile(rf"{_ATOM}(?:\.{_ATOM})*")  # RFC 5321 §4.1.2, with the UTF-8 of RFC 6531
_MAX_LOCAL_PART_BYTES = 64


def _inbox_address(typed: str) -> str:
    address = unicodedata.normalize("NFC", typed.strip())
    local_part = address.rpartition("@")[0] if "@" in address else address
    if (
        not local_part.isprintable()
        or len(local_part.encode()) > _MAX_LOCAL_PART_BYTES
        or not _LOCAL_PART.fullmatch(local_part)
        or ("@" in address and domain_of(address) is None)
    ):
        raise ValueError(
            f'{typed!r} is not an address; write it like "support@example.com" or "*@example.com"'
        )
    return address_key(address) if "@" in address else address.lower()


InboxAddress = Annotated[str, Field(max_length=320), AfterValidator(_inbox_address)]
RetentionDays = Annotated[int, Field(ge=1, le=36_500)]


class InboxSettings(Section):
    address: InboxAddress
    """Such as `support@example.com`, or `*@example.com` for the catch-all."""
    agent: str | None = None
    """The name of the agent that processes its mail."""
    policy: Policy = Policy()
    """Which mail it takes."""
    retention_days: RetentionDays | None = None
    """Its mail is deleted after this many days."""
