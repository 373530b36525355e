"""Transfer encodings (RFC 2045 section 6), undone a bounded piece at a time."""

import binascii
import re
from collections.abc import Iterable, Iterator

import pybase64

from postbay.mail.limits import CHUNK_BYTES
from postbay.mail.model import Raw, Warn

WORDS = re.compile(rb" (?<=\S ) *+\S")  # a space within a line, which base64 never has

_BASE64_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_NOT_BASE64 = bytes(set(range(256)) - set(_BASE64_ALPHABET))
_BASE64_OR_SPACE = _BASE64_ALPHABET + b" \t\r\n"
_PADDING = re.compile(rb"==*")
_END_OF_BASE64 = re.compile(rb"=[ \r\n]")
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]{1,80}+(?=\r?\n)")
_UU_BEGIN = re.compile(rb"begin [0-7]{3,4} [^\n]{0,998}\n")
_SHORTEST_FULL_LINE = 40


def decoded_chunks(raw: Raw, start: int, end: int, encoding: str, warn: Warn) -> Iterator[bytes]:
    pieces = _pieces(raw, start, end)
    if encoding == "base64":
        return _decode_base64(pieces, warn)
    if encoding == "quoted-printable":
        return map(_decode_quoted_printable, pieces)
    if "uue" in encoding and (begin := _UU_BEGIN.search(raw[start : min(end, start + 4096)])):
        return _decode_uu(_pieces(raw, start + begin.end(), end), warn)
    return pieces


def _pieces(raw: Raw, start: int, end: int) -> Iterator[bytes]:
    """Slices that end with a line where possible, and never inside an `=XX` escape."""
    while end - start > CHUNK_BYTES:
        stop = start + CHUNK_BYTES
        if (line_end := raw.rfind(b"\n", start, stop)) >= 0:
            stop = line_end + 1
        elif (escape := raw.find(b"=", stop - 2, stop)) >= 0:
            stop = escape
        yield raw[start:stop]
        start = stop
    if start < end:
        yield raw[start:end]


def _most_lines(data: bytes) -> int:
    """Repairs are made for as many lines as an encoder would write, not for a flood of tiny ones."""
    return len(data) // _SHORTEST_FULL_LINE + 16


def _decode_quoted_printable(data: bytes) -> bytes:
    decoded = binascii.a2b_qp(data)
    if b"=" in decoded and _PADDED_SOFT_BREAK.search(decoded):
        # Relays may pad a line after its soft break.
        return binascii.a2b_qp(_PADDED_SOFT_BREAK.sub(b"=", data, _most_lines(data)))
    return decoded


def _decode_base64(pieces: Iterable[bytes], warn: Warn) -> Iterator[bytes]:
    held = b""  # the start of a group of four that the next piece completes
    for piece in pieces:
        if not held and (decoded := _decode_regular_base64(piece)) is not None:
            yield decoded
            continue
        piece, is_last = _without_footer(held + piece, warn)
        decoded, held = _salvage_base64(piece)
        yield decoded
        if is_last:
            break
    if len(held) == 1:
        warn("A base64 part is cut short.")
    if held:
        yield _decode_unpadded_base64(held)


def _decode_regular_base64(piece: bytes) -> bytes | None:
    """Lines of one width. The lenient decoder is eight times quicker, and the length shows any damage."""
    piece = piece.rstrip()
    padding = piece[-2:].count(b"=")
    if piece.find(b"=", 0, len(piece) - padding) >= 0:
        return None
    letters = len(piece) - padding
    if width := piece.find(b"\n") + 1:
        letters -= (len(piece) - 1) // width * (2 if piece[:width].endswith(b"\r\n") else 1)
    try:
        decoded = pybase64.b64decode(piece)
    except binascii.Error:
        return None
    return decoded if len(decoded) == letters * 3 // 4 else None


def _without_footer(piece: bytes, warn: Warn) -> tuple[bytes, bool]:
    """Lists and virus scanners append plain text to base64, which is no part of the file."""
    end = _END_OF_BASE64.search(piece)
    rest = piece[end.start() :] if end else b""
    if end and (rest.translate(None, _BASE64_OR_SPACE) or (b" " in rest and WORDS.search(rest))):
        warn("A base64 part is followed by other text.")
        return piece[: end.end()], True
    if piece.translate(None, _BASE64_OR_SPACE):
        warn("A base64 part holds characters that are not base64.")
    return piece, False


def _salvage_base64(piece: bytes) -> tuple[bytes, bytes]:
    """Skip stray characters, and start afresh after padding: some senders pad every line."""
    letters = piece.translate(None, _NOT_BASE64)
    *padded, rest = _PADDING.split(letters, maxsplit=_most_lines(piece))
    rest = rest.translate(None, b"=")
    whole = len(rest) - len(rest) % 4
    return b"".join(map(_decode_unpadded_base64, [*padded, rest[:whole]])), rest[whole:]


def _decode_unpadded_base64(letters: bytes) -> bytes:
    return binascii.a2b_base64((letters[:-1] if len(letters) % 4 == 1 else letters) + b"==")


def decode_base64(data: bytes) -> bytes:
    """A short value, however damaged."""
    decoded, held = _salvage_base64(data)
    return decoded + _decode_unpadded_base64(held)


def _decode_uu(pieces: Iterable[bytes], warn: Warn) -> Iterator[bytes]:
    for piece in pieces:
        decoded = []
        for line in piece.splitlines():
            length = (line[0] - 32) & 63 if line and line != b"end" else 0
            try:
                # Some encoders add a check character, which is cut off here.
                decoded.append(binascii.a2b_uu(line[: 1 + (length * 4 + 2) // 3]) if length else b"")
            except binascii.Error:
                warn("A uuencoded part is damaged.")
                length = 0
            if length < _SHORTEST_FULL_LINE or len(line) < _SHORTEST_FULL_LINE // 2:
                yield b"".join(decoded)
                return
        yield b"".join(decoded)
