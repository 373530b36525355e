"""DKIM body hashes (RFC 6376 §3.4.3, §3.4.4), in linear time and bounded memory."""

import hashlib
import re
from collections.abc import Iterable, Iterator

from postbay.mail.model import Raw

CHUNK_BYTES = 64 * 1024
_CRLF = b"\r\n"
# The literal comes first, so that the engine skips from one line end to the next.
_BARE_LF = re.compile(rb"\n(?<!\r\n)")
_SPACES = re.compile(rb"  +")


def with_crlf(text: bytes) -> bytes:
    """Signers see a bare LF as the CRLF that it stands for (RFC 6376 §5.3)."""
    if _BARE_LF.search(text):
        return text.replace(_CRLF, b"\n").replace(b"\n", _CRLF)
    return text


def single_spaced(text: bytes) -> bytes:
    text = text.replace(b"\t", b" ")
    return _SPACES.sub(b" ", text) if text.find(b"  ") >= 0 else text


def _content_length(text: bytes) -> int:
    """The length of the text without the CRLFs that end it."""
    if not text.endswith(_CRLF):
        return len(text)
    end = len(text.rstrip(_CRLF))
    return max(end, text.rfind(b"\r\r", end) + 1)


def canonical_body(chunks: Iterable[bytes], *, relaxed: bool) -> Iterator[bytes]:
    """The canonical form, in pieces. The last chunk must end a line."""
    unfinished = b""  # a space or CR whose fate depends on what follows
    line_ends = 0  # held back, since those that end the body are dropped
    empty = True
    for chunk in chunks:
        text = with_crlf(unfinished + chunk)
        if relaxed and (b" " in text or b"\t" in text):  # base64 has neither
            text = single_spaced(text).replace(b" \r\n", _CRLF)
        settled = text.removesuffix(b"\r").removesuffix(b" ")
        unfinished = text[len(settled) :]
        length = _content_length(settled)
        if length:
            while line_ends:
                released = min(line_ends, CHUNK_BYTES)
                yield _CRLF * released
                line_ends -= released
            yield settled[:length]
            empty = False
        line_ends += (len(settled) - length) // 2
    if not (empty and relaxed):
        yield _CRLF


class Body:
    """Reads a message's body once for each canonical form, however many signatures cover it."""

    def __init__(self, raw: Raw, start: int, limits: Iterable[int] = ()) -> None:
        """`limits` holds every l= that `digest` may be asked for."""
        self._raw = raw
        self._start = start
        self._limits = set(limits)
        self._digests: dict[bool, dict[int | None, bytes]] = {}

    def digest(self, *, relaxed: bool, limit: int | None = None) -> tuple[bytes, bool]:
        """The SHA-256 of the first `limit` canonical bytes, and whether they are the whole body."""
        if relaxed not in self._digests:
            self._digests[relaxed] = self._hash(relaxed)
        digests = self._digests[relaxed]
        digest = digests.get(limit, digests[None])
        return digest, digest == digests[None]

    def _hash(self, relaxed: bool) -> dict[int | None, bytes]:
        digests: dict[int | None, bytes] = {}
        limits = sorted(self._limits, reverse=True)
        hasher = hashlib.sha256()
        length = 0
        for piece in canonical_body(self._chunks(), relaxed=relaxed):
            hashed = 0
            while limits and limits[-1] < length + len(piece):
                limit = limits.pop()
                hasher.update(piece[hashed : limit - length])
                hashed = limit - length
                digests[limit] = hasher.digest()
            hasher.update(piece[hashed:])
            length += len(piece)
        digests[None] = hasher.digest()
        return digests

    def _chunks(self) -> Iterator[bytes]:
        for offset in range(self._start, len(self._raw), CHUNK_BYTES):
            yield self._raw[offset : offset + CHUNK_BYTES]
        if self._raw[-1:] != b"\n":
            yield _CRLF
