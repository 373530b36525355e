"""Attachments: described once, and read out of the raw message whenever they are wanted."""

import hashlib
import re
from collections.abc import Iterable, Iterator

from postbay.mail.headers import first_text, ignore_warning, with_readable_lines
from postbay.mail.limits import MAX_FILENAME_CHARS
from postbay.mail.message_ids import first_id
from postbay.mail.mime import Part
from postbay.mail.model import Attachment, Raw, Warn
from postbay.mail.parameters import parse_parameters
from postbay.mail.transfer import decoded_chunks
from postbay.mail.words import decode_words

# Direction overrides are here because they disguise a file's extension.
_UNSAFE_IN_NAME = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_MAX_EXTENSION_CHARS = 20


def attachment_chunks(raw: Raw, attachment: Attachment) -> Iterator[bytes]:
    """The attachment's decoded bytes, in pieces of bounded size."""
    raw = with_readable_lines(raw)
    chunks = decoded_chunks(
        raw, attachment.start, attachment.end, attachment.transfer_encoding, ignore_warning
    )
    if attachment.inner_offset is not None:
        chunks = _sliced(chunks, attachment.inner_offset, attachment.inner_offset + attachment.size_bytes)
    return filter(None, chunks)


def _sliced(chunks: Iterable[bytes], start: int, end: int) -> Iterator[bytes]:
    at = 0
    for chunk in chunks:
        yield chunk[max(start - at, 0) : end - at]
        at += len(chunk)
        if at >= end:
            return


def part_chunks(raw: Raw, part: Part, warn: Warn) -> Iterator[bytes]:
    return decoded_chunks(raw, part.start, part.end, part.transfer_encoding, warn)


def part_prefix(raw: Raw, part: Part, limit: int, warn: Warn) -> bytes:
    """The first `limit` decoded bytes of a part."""
    if not part.transfer_encoding:
        return raw[part.start : min(part.end, part.start + limit)]
    return b"".join(_sliced(part_chunks(raw, part, warn), 0, limit))


def size_and_sha256(chunks: Iterable[bytes]) -> tuple[int, str]:
    size, digest = 0, hashlib.sha256()
    for chunk in chunks:
        size += len(chunk)
        digest.update(chunk)
    return size, digest.hexdigest()


def disposition_of(part: Part, charset: str | None = None) -> tuple[str, str | None]:
    """The part's disposition, and its file name. Raw 8-bit names are read in `charset`."""
    if b"content-disposition" not in part.fields and "name" not in part.parameters:
        return "", None
    disposition, parameters = parse_parameters(first_text(part.fields, b"content-disposition", charset))
    name = parameters.get("filename") or part.parameters.get("name") or parameters.get("name", "")
    if not name.isascii() and not parameters.get("filename"):
        name = parse_parameters(first_text(part.fields, b"content-type", charset))[1].get("name", name)
    return disposition, safe_filename(decode_words(name))


def safe_filename(name: str) -> str | None:
    """Without directories or control characters, and short enough to save."""
    name = _UNSAFE_IN_NAME.sub("", name.replace("\t", " "))
    name = name.replace("\\", "/").rstrip("/ ").rpartition("/")[2].strip()
    if len(name) > MAX_FILENAME_CHARS:
        dot = name.rfind(".", -_MAX_EXTENSION_CHARS)
        extension = name[dot:] if dot >= 0 else ""
        name = name[: MAX_FILENAME_CHARS - len(extension)] + extension
    return name if name.strip(".") else None


def describe(raw: Raw, part: Part, charset: str | None, warn: Warn) -> Attachment:
    disposition, filename = disposition_of(part, charset)
    if filename is None and b"content-location" in part.fields:
        filename = safe_filename(first_text(part.fields, b"content-location", charset).partition("?")[0])
    if filename is None and part.content_type in ("message/rfc822", "message/global"):
        filename = "message.eml"
    content_id = first_id(first_text(part.fields, b"content-id")) if b"content-id" in part.fields else None
    size, sha256 = size_and_sha256(part_chunks(raw, part, warn))
    return Attachment(
        part_index=0,
        filename=filename,
        content_type=part.content_type,
        size_bytes=size,
        sha256=sha256,
        content_id=content_id,
        inline=disposition == "inline" or (not disposition and content_id is not None),
        charset=part.charset,
        start=part.start,
        end=part.end,
        transfer_encoding=part.transfer_encoding,
    )
