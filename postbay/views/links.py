"""Signed links to a message or attachment. They need no key, and they expire."""

import base64
import hmac
import secrets
from dataclasses import astuple, dataclass

from pydantic_core import from_json, to_json

from postbay import clock
from postbay.errors import RequestError

PATH = "/files/"


@dataclass(frozen=True, slots=True)
class Grant:
    email_id: str  # never its key, which imported mail can take again after a purge
    part_index: int | None  # None: the whole message
    expires_at: int
    nonce: str | None  # set when the link works once
    key_id: str | None  # the link ends with the key that asked for it


class Signer:
    """Tokens that carry their own data. One made for a purpose is no good for another."""

    def __init__(self, secret: bytes, purpose: str) -> None:
        self._secret = hmac.digest(secret, purpose.encode(), "sha256")

    def sign(self, data: object) -> str:
        payload = base64.urlsafe_b64encode(to_json(data)).rstrip(b"=").decode()
        return f"{payload}.{self._signature(payload)}"

    def read(self, token: str) -> list[object] | None:
        payload, _, signature = token.partition(".")
        if not token.isascii() or not hmac.compare_digest(signature, self._signature(payload)):
            return None
        data: list[object] = from_json(base64.urlsafe_b64decode(payload + "=="))
        return data

    def _signature(self, payload: str) -> str:
        return hmac.digest(self._secret, payload.encode(), "sha256")[:16].hex()


class Links:
    def __init__(self, secret: bytes) -> None:
        self._signer = Signer(secret, "links")

    def issue(
        self,
        base_url: str,
        email_id: str,
        part_index: int | None,
        *,
        seconds: float,
        once: bool = False,
        key_id: str | None = None,
    ) -> tuple[str, int]:
        """The link, and when it expires."""
        grant = Grant(
            email_id, part_index, clock.after(seconds), secrets.token_hex(8) if once else None, key_id
        )
        return f"{base_url}{PATH}{self._signer.sign(astuple(grant))}", grant.expires_at

    def check(self, token: str) -> Grant:
        data = self._signer.read(token)
        if data is None:
            raise RequestError(
                403, "invalid_link", "This link is incomplete or was altered. Ask for a new one."
            )
        grant = Grant(*data)  # type: ignore[arg-type]
        if grant.expires_at < clock.now():
            raise RequestError(410, "link_expired", "This link has expired. Ask for a new one.")
        return grant
