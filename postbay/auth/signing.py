"""DKIM keys for our own domains, and signatures on the mail that they send."""

import time
from base64 import b64encode
from functools import lru_cache
from itertools import batched

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa, utils

from postbay.auth.body import Body
from postbay.auth.head import MAX_HEAD_BYTES, Head
from postbay.auth.signature import header_digest
from postbay.mail.domains import ascii_domain

# Listed once more than they occur, so that none can be added later (RFC 6376 §8.15).
_OVERSIGNED = (
    b"from sender reply-to to cc subject date message-id in-reply-to references "
    b"mime-version content-type content-transfer-encoding"
).split()
_SIGNED_IF_PRESENT = (
    b"auto-submitted content-disposition list-id list-unsubscribe list-unsubscribe-post".split()
)
_FOLD = b"\r\n\t"
_NAMES_PER_LINE = 4
_BASE64_PER_LINE = 72


def generate_private_key() -> str:
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()


def dns_record(private_key_pem: str) -> str:
    """The TXT value to publish at SELECTOR._domainkey.DOMAIN."""
    public_key = _load(private_key_pem).public_key()
    der = public_key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return f"v=DKIM1; k=rsa; p={b64encode(der).decode()}"


def sign(message: bytes, *, domain: str, selector: str, private_key_pem: str) -> bytes:
    """The message with its DKIM-Signature in front."""
    head = Head(message)
    if head.too_large:
        raise ValueError(f"cannot sign a header of over {MAX_HEAD_BYTES} bytes")
    names = [name for name in (*_OVERSIGNED, *_SIGNED_IF_PRESENT) for _ in head.all(name)] + _OVERSIGNED
    name_lines = [b":".join(line) for line in batched(names, _NAMES_PER_LINE, strict=False)]
    body_hash, _ = Body(message, head.body_start).digest(relaxed=True)
    tags = _FOLD.join(
        [
            b" v=1; a=rsa-sha256; c=relaxed/relaxed; t=%d;" % time.time(),
            b"d=%b; s=%b;" % (_dns_name(domain), _dns_name(selector)),
            b"h=%b;" % (b":" + _FOLD).join(name_lines),
            b"bh=%b;" % b64encode(body_hash),
            b"b=",
        ]
    )
    digest = header_digest(head.select(names), (b"DKIM-Signature", tags), relaxed=True)
    value = b64encode(
        _load(private_key_pem).sign(digest, padding.PKCS1v15(), utils.Prehashed(hashes.SHA256()))
    )
    folded = _FOLD.join(value[at : at + _BASE64_PER_LINE] for at in range(0, len(value), _BASE64_PER_LINE))
    return b"".join([b"DKIM-Signature:", tags, folded, b"\r\n", message])


def _dns_name(name: str) -> bytes:
    if encoded := ascii_domain(name):
        return encoded.encode()
    raise ValueError(f"{name!r} cannot be part of a DKIM key's name in DNS")


@lru_cache(maxsize=256)
def _load(private_key_pem: str) -> rsa.RSAPrivateKey:
    key = serialization.load_pem_private_key(private_key_pem.encode(), password=None)
    if not isinstance(key, rsa.RSAPrivateKey):
        raise ValueError("a DKIM signing key must be an RSA key")
    return key
