"""The token in our Reply-To, which ties an answer to a sent email when its headers do not.

It is written `support+TOKEN@`, after any tag of the user's, or as the whole local part where that would
be too long.
"""

import base64
import hmac
import re
import secrets
from dataclasses import replace

from postbay.inbound.envelope import Route
from postbay.inbound.routing import Router
from postbay.mail.domains import domain_of
from postbay.storage import sent
from postbay.storage.database import Database

TOKEN_PATTERN = "pb[a-z2-7]{24}"

_IN_ADDRESS = re.compile(rf"(?:\A|\+)({TOKEN_PATTERN})(@[^@]+)\Z", re.I | re.A)
_NONCE_BYTES = 8
_SIGNATURE_BYTES = 7
_MAX_LOCAL_PART_BYTES = 64  # RFC 5321 §4.5.3.1.1


def with_token(address: str, token: str) -> str:
    local_part, _, domain = address.rpartition("@")
    tagged = f"{local_part}+{token}"
    fits = len(tagged.encode()) <= _MAX_LOCAL_PART_BYTES and not local_part.startswith('"')
    return f"{tagged if fits else token}@{domain}"


class ReplyTokens:
    def __init__(self, db: Database, router: Router, secret: bytes) -> None:
        self._db = db
        self._router = router
        self._secret = hmac.digest(secret, b"reply tokens", "sha256")

    def new(self) -> str:
        return self._signed(secrets.token_bytes(_NONCE_BYTES))

    async def route(self, address: str) -> Route:
        """A token that is forged, or is another inbox's, is a part of the address like any other."""
        if found := await self.read(address):
            plain, original = found
            if (await self._router.owners(plain))[1] == original.message.inbox_id:
                return replace(await self._router.route(plain), answers=original.message.message_id)
        return await self._router.route(address)

    async def read(self, address: str) -> tuple[str, sent.Sent] | None:
        """The address without its token, and the sent email that the token stands for."""
        match = _IN_ADDRESS.search(address)
        if not match or not self._is_ours(token := match[1].lower()):
            return None
        if not (original := await self._db.read(sent.by_token, token)):
            return None
        plain = (
            address[: match.start()] + match[2] if match.start() else original.message.envelope["mail_from"]
        )
        return (plain, original) if domain_of(plain) == domain_of(address) else None

    def _is_ours(self, token: str) -> bool:
        nonce = base64.b32decode(token[2:], casefold=True)[:_NONCE_BYTES]
        return hmac.compare_digest(token, self._signed(nonce))

    def _signed(self, nonce: bytes) -> str:
        signature = hmac.digest(self._secret, nonce, "sha256")[:_SIGNATURE_BYTES]
        return "pb" + base64.b32encode(nonce + signature).decode().lower()
