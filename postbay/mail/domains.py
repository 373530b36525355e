"""One spelling for each domain and address, so that they can be compared."""

import hashlib
import re
from functools import lru_cache

import idna

_LABEL = r"[a-z0-9_](?:[a-z0-9_-]{0,61}[a-z0-9_])?"
_DOMAIN = re.compile(rf"{_LABEL}(?:\.{_LABEL})*")
_NEEDLESS_QUOTES = re.compile(r'"([^\s"\\()<>@,;:\[\]]++)"')
_MAX_DOMAIN_LENGTH = 253
_MAX_SPELLING_LENGTH = 1024
_MAX_KEY_BYTES = 2000  # an entry of a PostgreSQL index holds 2,700
# RFC 6761, RFC 6762, and the name that ICANN keeps for private use.
_LOCAL_NAMES = ("test", "localhost", "local", "internal")


def is_for_local_use(domain: str) -> bool:
    """Public DNS has no records for it."""
    return domain.rpartition(".")[2] in _LOCAL_NAMES


def ascii_domain(domain: str) -> str | None:
    """The lower-case A-label form (RFC 5890), or None when this is not a domain name."""
    return _ascii_domain(domain) if len(domain) <= _MAX_SPELLING_LENGTH else None


@lru_cache(maxsize=4096)  # a message names the same few domains a dozen times
def _ascii_domain(domain: str) -> str | None:
    domain = domain.removesuffix(".")
    if not domain.isascii():
        try:
            domain = idna.encode(domain, uts46=True).decode()
        except UnicodeError:
            return None
    domain = domain.lower()
    return domain if len(domain) <= _MAX_DOMAIN_LENGTH and _DOMAIN.fullmatch(domain) else None


def domain_of(address: str) -> str | None:
    _, at, domain = address.rpartition("@")
    return ascii_domain(domain) if at else None


@lru_cache(maxsize=4096)  # each copy of a message asks for all of its To and Cc
def address_key(address: str) -> str:
    """The form in which addresses are compared: lower case, with the domain in ASCII."""
    local_part, at, domain = address.rpartition("@")
    if needless := _NEEDLESS_QUOTES.fullmatch(local_part):  # they make no other mailbox (RFC 5321 §4.1.2)
        local_part = needless[1]
    return bounded_key(f"{local_part.lower()}{at}{ascii_domain(domain) or domain.lower()}")


def bounded_key(text: str) -> str:
    """An address or id too long to index keeps its end, behind a hash of the whole."""
    if len(text) <= _MAX_KEY_BYTES // 4 or len(whole := text.encode(errors="replace")) <= _MAX_KEY_BYTES:
        return text
    return f"{hashlib.sha256(whole).hexdigest()}.{text[-_MAX_DOMAIN_LENGTH - 2 :]}"
