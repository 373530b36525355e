"""All the work on a message's bytes, so that what remains needs only DNS."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from postbay.auth.arc import Chain, read_chain
from postbay.auth.authors import Authors, read_authors
from postbay.auth.head import Field
from postbay.auth.results import ArcResult, DkimCode, DkimResult
from postbay.auth.signature import BadSignature, Signature, SignedMessage, name_in, read_tags
from postbay.auth.suffixes import registered_domain
from postbay.mail.model import Raw

MAX_CHECKED_SIGNATURES = 10


@dataclass(frozen=True, slots=True)
class Evidence:
    authors: Authors
    dkim: tuple[Signature | DkimResult, ...]  # a result where no key could change it
    unchecked: tuple[DkimResult, ...]
    arc: Chain | ArcResult


def gather_evidence(
    raw: Raw, author_addresses: Sequence[str], *, received_at: float | None = None
) -> Evidence:
    """Never raises, and keeps no reference to `raw`.

    `author_addresses` are those of every From header, as the user will be shown them. When checking
    stored mail again, give `received_at` (Unix time): signatures expire against it.
    """
    message = SignedMessage(raw, received_at or time.time())
    authors = read_authors(message.head, author_addresses)
    fields = message.head.all(b"dkim-signature")
    if len(fields) > MAX_CHECKED_SIGNATURES:
        fields = _nearest_first(fields, authors)
    return Evidence(
        authors,
        tuple(_read(message, field) for field in fields[:MAX_CHECKED_SIGNATURES]),
        tuple(_unchecked(field, authors) for field in fields[MAX_CHECKED_SIGNATURES:]),
        read_chain(message, authors.sole_domain),
    )


def _nearest_first(fields: list[Field], authors: Authors) -> list[Field]:
    """A From domain's own signatures, then its relatives', then the rest."""
    relatives = tuple(f".{registered_domain(domain)}" for domain in authors.domains)

    def distance(field: Field) -> tuple[bool, bool]:
        domain, _ = _signer(field)
        return domain not in authors.domains, not f".{domain}".endswith(relatives)

    return sorted(fields, key=distance)


def _unchecked(field: Field, authors: Authors) -> DkimResult:
    domain, selector = _signer(field)
    reason = f"only {MAX_CHECKED_SIGNATURES} signatures are checked"
    return DkimResult("policy", domain, selector, domain in authors.domains, reason)


def _read(message: SignedMessage, field: Field) -> Signature | DkimResult:
    try:
        return message.read_dkim(field)
    except BadSignature as problem:
        return _settled(field, problem.result, str(problem))
    except Exception:  # dkimpy lets assorted errors out, and they quote the mail
        return _settled(field, "permerror", "the signature is malformed or out of date")


def _settled(field: Field, result: DkimCode, reason: str) -> DkimResult:
    domain, selector = _signer(field)
    return DkimResult(result, domain, selector, aligned=False, reason=reason)


def _signer(field: Field) -> tuple[str | None, str | None]:
    try:
        tags = read_tags(field)
    except Exception:  # as above
        return None, None
    return name_in(tags, b"d"), name_in(tags, b"s")
