"""ARC (RFC 8617): whether the chain is intact, and whose word on the sender still holds."""

import re
from contextlib import suppress
from dataclasses import dataclass

import dkim

from postbay.auth.head import Field, bare_text
from postbay.auth.keys import KeyChecks
from postbay.auth.results import ArcResult
from postbay.auth.signature import (
    MAX_SIGNATURE_BYTES,
    BadSignature,
    Signature,
    SignedMessage,
    Tags,
    header_signature,
    read_tags,
)
from postbay.mail.domains import ascii_domain

MAX_SETS = 50  # §4.2.1
MAX_WITNESSES = 5
MAX_CHAIN_BYTES = 128 * 1024  # each seal hashes all that came before it

_NAMES = (b"arc-authentication-results", b"arc-message-signature", b"arc-seal")  # as seals cover them
_RESULTS_INSTANCE = re.compile(rb"\s*i\s*=\s*(\d{1,2})\s*;")
_DMARC_RESULT = re.compile(r";\s*+dmarc\s*+=\s*+(\w++)([^;]*+)")
_HEADER_FROM = re.compile(r"\sheader\.from=(\S+)")


@dataclass(frozen=True, slots=True)
class Chain:
    signatures: tuple[Signature, ...]  # the newest message signature and every seal, newest first
    # Each sealer that saw DMARC pass for the From domain, with its signature of the message.
    witnesses: tuple[tuple[str, Signature], ...]


def read_chain(message: SignedMessage, author_domain: str | None) -> Chain | ArcResult:
    """The result itself where no key could change it."""
    kinds = [message.head.all(name) for name in _NAMES]
    if not any(kinds):
        return ArcResult("none")
    try:
        if sum(len(value) for fields in kinds for _, value in fields) > MAX_CHAIN_BYTES:
            raise BadSignature("the chain is too long")
        return _read_sets(message, _sets(*kinds), author_domain)
    except Exception:  # dkimpy lets assorted errors out on malformed tags
        return ArcResult("fail")


def check_chain(chain: Chain | ArcResult, keys: KeyChecks) -> ArcResult:
    if isinstance(chain, ArcResult):
        return chain
    codes = {keys.check(signature)[0] for signature in chain.signatures}
    if codes != {"pass"}:
        return ArcResult("temperror" if codes <= {"pass", "temperror"} else "fail")
    # A later hop may have changed anything. A sealer's word holds only if its own signature still does.
    sealers = [sealer for sealer, signature in chain.witnesses if keys.check(signature)[0] == "pass"]
    return ArcResult("pass", tuple(dict.fromkeys(sealers)))


def _sets(results: list[Field], signatures: list[Field], seals: list[Field]) -> list[tuple[Field, ...]]:
    """Oldest first. The instances must run from 1, each with one field of each kind (§5.2)."""
    if len(seals) > MAX_SETS or not len(results) == len(signatures) == len(seals):
        raise BadSignature("a set is incomplete, or there are too many")
    kinds = [
        {int(found[1]): field for field in results if (found := _RESULTS_INSTANCE.match(field[1]))},
        {int(read_tags(field)[b"i"]): field for field in signatures},
        {int(read_tags(field)[b"i"]): field for field in seals},
    ]
    return [tuple(kind[instance] for kind in kinds) for instance in range(1, len(seals) + 1)]


def _read_sets(message: SignedMessage, sets: list[tuple[Field, ...]], author_domain: str | None) -> Chain:
    fields = [field for arc_set in sets for field in arc_set]
    seals = [_read_seal(fields[: instance * 3], first=instance == 1) for instance in range(1, len(sets) + 1)]
    newest = _read_message_signature(message, sets[-1][1])
    witnesses = []
    for (results, field, _), seal in list(zip(sets, seals, strict=True))[-MAX_WITNESSES:]:
        if author_domain and _saw_dmarc_pass(results, author_domain):
            with suppress(Exception):  # an older signature may be broken in a chain that is sound
                signature = newest if seal is seals[-1] else _read_message_signature(message, field)
                if signature.gap is None:
                    witnesses.append((seal.domain, signature))
    return Chain((newest, *reversed(seals)), tuple(witnesses))


def _valid_tags(field: Field, required: list[bytes]) -> Tags:
    tags = read_tags(field)
    dkim.validate_signature_fields(tags, [b"i", b"a", b"b", b"d", b"s", *required], arc=True)
    return tags


def _read_seal(fields: list[Field], *, first: bool) -> Signature:
    *sealed, seal = fields
    tags = _valid_tags(seal, [b"cv"])
    if b"h" in tags or tags[b"cv"] != (b"none" if first else b"pass"):
        raise BadSignature("the seal is malformed, or reports a broken chain")
    return header_signature(tags, seal, sealed, b"relaxed")


def _read_message_signature(message: SignedMessage, field: Field) -> Signature:
    tags = _valid_tags(field, [b"bh", b"h"])
    names = [name.strip() for name in tags[b"h"].lower().split(b":")]
    if b"arc-seal" in names:
        raise BadSignature("a message signature may not cover a seal")
    return message.read_message_signature(tags, names, field, tags.get(b"c", b"relaxed/relaxed"))


def _saw_dmarc_pass(results: Field, author_domain: str) -> bool:
    if len(results[1]) > MAX_SIGNATURE_BYTES:
        return False
    # Comments and quoted strings repeat the sender's own words, such as its envelope address.
    found = _DMARC_RESULT.findall(bare_text(results[1].decode(errors="replace").lower()))
    return bool(found) and all(
        result == "pass" and [ascii_domain(name) for name in _HEADER_FROM.findall(details)] == [author_domain]
        for result, details in found
    )
