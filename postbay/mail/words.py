"""Header values as text: raw 8-bit bytes, encoded words (RFC 2047) and control characters."""

import binascii
import re

from postbay.mail.charsets import decode_text
from postbay.mail.transfer import decode_base64

_ENCODED_WORD = re.compile(r"=\?([^?\s]{0,80})\?([bq])\?((?:[^?]++|\?(?![=?]|[bq]\?)|\?(?=\?=))*+)\?=", re.I)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]+")


def field_text(value: bytes, charset: str | None = None) -> str:
    """A field's value on one line. Bytes that are not UTF-8 are read in the message's `charset`."""
    value = value.replace(b"\n", b"")
    try:
        text = value.decode()
    except UnicodeDecodeError:
        text = decode_text(value, _header_charset(charset))
    if text.isprintable():
        return text.strip()
    if "\x1b$" in text:
        text = decode_text(value, "iso-2022-jp")
    return one_line(text)


def _header_charset(charset: str | None) -> str | None:
    """A header is ASCII with additions, even where the body is in UTF-16."""
    return None if charset and charset.startswith(("utf", "ucs", "unicode")) else charset


def one_line(text: str) -> str:
    return (text if text.isprintable() else _CONTROL.sub(" ", text.replace("\0", ""))).strip()


def decode_words(text: str) -> str:
    if "=?" not in text:
        return text
    # The split gives plain text, then a charset, encoding, payload and plain text for each word.
    items = _ENCODED_WORD.split(text)
    decoded = [items[0]]
    run: list[bytes] = []
    for at in range(1, len(items), 4):
        charset, encoding, payload, after = items[at : at + 4]
        run.append(_payload_bytes(encoding, payload))
        joins_next = at + 4 < len(items) and not after.strip()
        # One character may span two words, so neighbours are joined before the charset applies.
        if joins_next and items[at + 4].lower() == charset.lower():
            continue
        decoded.append(decode_text(b"".join(run), charset.partition("*")[0]))
        run.clear()
        if not joins_next:
            decoded.append(after)
    return one_line("".join(decoded))


def _payload_bytes(encoding: str, payload: str) -> bytes:
    data = payload.encode()
    return decode_base64(data) if encoding in "bB" else binascii.a2b_qp(data, header=True)
