"""Public keys from DNS (RFC 6376 §3.6.1), and the arithmetic that checks a signature."""

from base64 import b64decode
from dataclasses import dataclass
from functools import lru_cache

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, utils
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from dkim.util import InvalidTagValueList, parse_tag_value

from postbay.auth.answers import Answers
from postbay.auth.exchange import DnsFailure
from postbay.auth.results import DkimCode
from postbay.auth.signature import BadSignature, Signature, Tags

MIN_RSA_BITS = 1024  # RFC 8301
MAX_RSA_BITS = 8192
MAX_EXPONENT_BITS = 64
MAX_RECORD_LENGTH = 4096
MAX_RECORDS = 3

_PADDING = padding.PKCS1v15()
_PREHASHED = utils.Prehashed(hashes.SHA256())

Outcome = tuple[DkimCode, str | None]


@dataclass(frozen=True, slots=True)
class _Key:
    public: RSAPublicKey | Ed25519PublicKey
    key_type: str
    allows_subdomains: bool


class KeyChecks:
    """Checks signatures for one verification, doing each one's arithmetic once."""

    def __init__(self, answers: Answers) -> None:
        self._answers = answers
        self._outcomes: dict[Signature, Outcome] = {}

    def check(self, signature: Signature) -> Outcome:
        if signature not in self._outcomes:
            try:
                records = self._answers.get(signature.key_name, "TXT").records
            except DnsFailure:
                return "temperror", "DNS gave no answer for the key"
            self._outcomes[signature] = _check_with_any(signature, records)
        return self._outcomes[signature]


def _check_with_any(signature: Signature, records: tuple[str, ...]) -> Outcome:
    outcome: Outcome = "permerror", "no key is published"
    for record in records[:MAX_RECORDS]:
        try:
            if len(record) > MAX_RECORD_LENGTH:
                raise BadSignature("the key record is too long")
            _check(signature, _read_key(record))
        except BadSignature as problem:
            if outcome[0] != "fail":
                outcome = problem.result, str(problem)
        else:
            return "pass", None
    return outcome


def _check(signature: Signature, key: _Key) -> None:
    if key.key_type != signature.key_type:
        raise BadSignature("a= contradicts the key's type")
    if signature.for_subdomain and not key.allows_subdomains:
        raise BadSignature("the key may not sign for subdomains")
    try:
        if isinstance(key.public, RSAPublicKey):
            key.public.verify(signature.value, signature.digest, _PADDING, _PREHASHED)
        else:
            key.public.verify(signature.value, signature.digest)
    except InvalidSignature:
        raise BadSignature("a signed header has changed, or the key is another", "fail") from None


@lru_cache(maxsize=2048)
def _read_key(record: str) -> _Key:
    try:
        tags = parse_tag_value(record.encode())
        _check_use(tags)
        key_type = tags.get(b"k", b"rsa").decode()
        return _Key(_load(key_type, b64decode(tags[b"p"])), key_type, b"s" not in _listed(tags, b"t", b""))
    except InvalidTagValueList, KeyError, ValueError, UnsupportedAlgorithm:
        raise BadSignature("the key record is malformed") from None


def _check_use(tags: Tags) -> None:
    if tags.get(b"v", b"DKIM1") != b"DKIM1":
        raise BadSignature("the key record is of an unknown version")
    if not tags[b"p"]:
        raise BadSignature("the key is revoked")
    if b"sha256" not in _listed(tags, b"h", b"sha256"):
        raise BadSignature("the key may not be used with SHA-256")
    if not _listed(tags, b"s", b"*") & {b"*", b"email"}:
        raise BadSignature("the key is not for email")


def _listed(tags: Tags, tag: bytes, default: bytes) -> set[bytes]:
    return {item.strip() for item in tags.get(tag, default).lower().split(b":")}


def _load(key_type: str, data: bytes) -> RSAPublicKey | Ed25519PublicKey:
    if key_type == "ed25519":
        return Ed25519PublicKey.from_public_bytes(data)
    key = serialization.load_der_public_key(data)
    if key_type != "rsa" or not isinstance(key, RSAPublicKey):
        raise BadSignature("the key is of an unknown type")
    if key.key_size < MIN_RSA_BITS:
        raise BadSignature(f"the key is shorter than {MIN_RSA_BITS} bits")
    if key.key_size > MAX_RSA_BITS or key.public_numbers().e.bit_length() > MAX_EXPONENT_BITS:
        raise BadSignature("the key is too large")
    return key
