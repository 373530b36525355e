"""Reads one DKIM or ARC signature as far as is possible without its key."""

import hashlib
import re
from base64 import b64decode
from collections.abc import Sequence
from dataclasses import dataclass

import dkim
from dkim.canonicalization import CanonicalizationPolicy, Relaxed
from dkim.util import get_default_logger, parse_tag_value

from postbay.auth.body import Body, single_spaced
from postbay.auth.head import MAX_HEAD_BYTES, Field, Head
from postbay.auth.results import DkimCode
from postbay.mail.domains import ascii_domain
from postbay.mail.model import Raw

Tags = dict[bytes, bytes]

MAX_SIGNATURE_BYTES = 16 * 1024
MAX_SIGNED_NAMES = 512
CLOCK_SKEW_SECONDS = 300

# dkimpy's patterns take quadratic time in a run of white space.
_LONG_BLANK = re.compile(rb"\s{128}")
_SHORT_SIGNATURE_BYTES = 800
_SIGNATURE_VALUE = re.compile(rb"(;\s*b\s*=)[^;]*")
_BODY_LIMIT = re.compile(rb";\s*+l\s*+=\s*+(\d{1,76})")
_KEY_TYPES = {b"rsa-sha256": "rsa", b"ed25519-sha256": "ed25519"}
# A second one of these, put above the signed one, changes what the reader sees, answers or threads.
_SHOWN_ONCE = (
    b"subject reply-to to cc date message-id in-reply-to references "
    b"content-type content-transfer-encoding content-disposition"
).split()


class BadSignature(Exception):
    """The message says why, and holds no text from the mail."""

    def __init__(self, reason: str, result: DkimCode = "permerror") -> None:
        super().__init__(reason)
        self.result = result


@dataclass(slots=True, eq=False)
class Signature:
    """All that is left to check: that the key's owner signed `digest`."""

    domain: str
    selector: str
    key_type: str
    digest: bytes
    value: bytes
    for_subdomain: bool = False  # i= names a subdomain of d=
    gap: str | None = None  # what a third party could have added without breaking it

    @property
    def key_name(self) -> str:
        return f"{self.selector}._domainkey.{self.domain}"


def check_size(field: Field) -> None:
    value = field[1]
    if len(value) > MAX_SIGNATURE_BYTES or (
        len(value) > _SHORT_SIGNATURE_BYTES and _LONG_BLANK.search(value)
    ):
        raise BadSignature("the signature is too long")


def read_tags(field: Field) -> Tags:
    check_size(field)
    tags: Tags = parse_tag_value(field[1])
    return tags


def name_in(tags: Tags, tag: bytes) -> str | None:
    return ascii_domain(tags.get(tag, b"").decode(errors="replace"))


def _canonical_header(fields: Sequence[Field], *, relaxed: bool) -> bytes:
    """RFC 6376 §3.4.1 and §3.4.2, at a fraction of dkimpy's cost."""
    if not relaxed:
        return b"".join(map(b":".join, fields))
    lines = [
        b"%b:%b\r\n" % (name.lower().rstrip(), value.replace(b"\r\n", b"").strip(b" \t"))
        for name, value in fields
    ]
    return single_spaced(b"".join(lines))


def header_digest(fields: Sequence[Field], signature: Field, *, relaxed: bool) -> bytes:
    """The hash of the given fields, in this order, and of the signature without its value (§3.7)."""
    name, value = signature
    unsigned = name, _SIGNATURE_VALUE.sub(lambda tag: tag[1], b";" + value)[1:]
    return hashlib.sha256(
        _canonical_header([*fields, unsigned], relaxed=relaxed).removesuffix(b"\r\n")
    ).digest()


def header_signature(tags: Tags, field: Field, signed: Sequence[Field], canonicalization: bytes) -> Signature:
    domain, selector = name_in(tags, b"d"), name_in(tags, b"s")
    if domain is None or selector is None or "." not in domain:
        raise BadSignature("d= or s= is not a domain name")
    if tags[b"a"] not in _KEY_TYPES:
        raise BadSignature("SHA-1 is no longer accepted (RFC 8301)")
    policy = CanonicalizationPolicy.from_c_value(canonicalization)
    digest = header_digest(signed, field, relaxed=policy.header_algorithm is Relaxed)
    return Signature(domain, selector, _KEY_TYPES[tags[b"a"]], digest, b64decode(tags[b"b"]))


class SignedMessage(dkim.DKIM):  # type: ignore[misc]
    """dkimpy's verifier, over a header read once and a shared body, stopping short of the key."""

    logger = get_default_logger()

    def __init__(self, raw: Raw, now: float) -> None:
        self.head = Head(raw)
        fields = self.head.all(b"dkim-signature") + self.head.all(b"arc-message-signature")
        limits = [int(limit) for _, value in fields for limit in _BODY_LIMIT.findall(b";" + value)]
        self._body = Body(raw, self.head.body_start, limits)
        self._now = now

    def read_dkim(self, field: Field) -> Signature:
        """Raises BadSignature or, on malformed tags, whatever dkimpy raises."""
        check_size(field)
        self.headers = [(b"dkim-signature", field[1])]
        tags, names, _ = self.verify_headerprep()
        if b"from" not in names:
            raise BadSignature("From is not signed")
        signature = self.read_message_signature(tags, names, field, tags.get(b"c", b"simple/simple"))
        if b"i" in tags:
            identity = tags[b"i"].rpartition(b"@")[2]
            signature.for_subdomain = identity.lower() != tags[b"d"].lower()
        return signature

    def read_message_signature(
        self, tags: Tags, names: list[bytes], field: Field, canonicalization: bytes
    ) -> Signature:
        if self.head.too_large:
            raise BadSignature(f"the header is over {MAX_HEAD_BYTES // 1024} KiB")
        if len(names) > MAX_SIGNED_NAMES:
            raise BadSignature("h= lists too many fields")
        if b"x" in tags and int(tags[b"x"]) < self._now - CLOCK_SKEW_SECONDS:
            raise BadSignature("the signature has expired")
        # As in dkimpy, one more From is hashed than was signed, so that an added one breaks the signature.
        signed = self.head.select([*names, b"from"] if b"from" in names else names)
        signature = header_signature(tags, field, signed, canonicalization)
        digest, whole = self._body.digest(
            relaxed=canonicalization.endswith(b"/relaxed"), limit=int(tags[b"l"]) if b"l" in tags else None
        )
        if digest != b64decode(tags[b"bh"]):
            raise BadSignature("the body has changed", "fail")
        signature.gap = self._header_gap(names) if whole else "only part of the body is signed"
        return signature

    def _header_gap(self, names: list[bytes]) -> str | None:
        if self.head.malformed:
            return "the header has a malformed line"
        if b"from" not in names:
            return "From is not signed"
        if b"subject" not in names and self.head.all(b"subject"):
            return "Subject is not signed"
        for name in _SHOWN_ONCE:
            count = len(self.head.all(name))
            if count > 1 and count > names.count(name):
                return f"a second {name.decode().title()} is not signed"
        return None
