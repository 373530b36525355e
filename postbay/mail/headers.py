"""Where a header ends, and the fields in it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from postbay.mail.limits import CHUNK_BYTES, MAX_BODY_BYTES, MAX_HEADER_BYTES
from postbay.mail.model import Raw, Warn
from postbay.mail.parameters import parse_parameters
from postbay.mail.words import decode_words, field_text

# The values of each wanted field, under its name in lower case.
Fields = dict[bytes, list[bytes]]

_NAME = rb"[!-9;-~]++[ \t]*+:"
_VALUE = rb"(.*+(?:\n[ \t].*+)*+)"
_FIELD = re.compile(rb"\n([!-9;-~]++)[ \t]*+:" + _VALUE)
_FRONT_MATTER = re.compile(rb"(?:\xef\xbb\xbf)?(?:>?From (?![ \t]*:)[^\n]*\n)?(?:[\r\n]+(?=%s))?" % _NAME)
# A boundary ends a header that lacks its blank line. In the message's own header, a line that a
# signature check takes for a field must stay one, or unsigned text could pass into the body.
_HEADER_END = re.compile(rb"\n(?:\r?\n|(?=--)(?!%s))" % _NAME)
_PART_HEADER_END = re.compile(rb"\n(?:\r?\n|(?=--))")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_STRAY_LINE = re.compile(rb"\n(?![ \t]|%s)" % _NAME)
_UNINDENTED_PARAMETER = re.compile(rb"\n(?=(?:boundary|charset|(?:file)?name)[*0-9]{0,5}=)", re.I)
_UP_TO_LAST_KNOWN_FIELD = re.compile(
    rb".*\n(?:from|to|cc|subject|date|sender|references|received|mime-version|message-id|"
    rb"(?:in-)?reply-to|return-path|(?:content|list|x|dkim|auto)-[!-9;-~]{1,200}+)[ \t]*+:",
    re.I | re.S,
)
_LATE_FROM = re.compile(rb"\nfrom[ \t]{0,998}+:" + _VALUE, re.I)
_MAX_LATE_FROM_BYTES = 4096
_MAX_LATE_FROMS = 20


def field_finder(*names: str) -> re.Pattern[bytes]:
    """A pattern for `Header.fields`. Skipping the unwanted fields in C is what makes parsing quick."""
    initials = "".join({name[0] for name in names})
    return re.compile(rf"\n(?=[{initials}])({'|'.join(names)})[ \t]*+:".encode() + _VALUE, re.I)


@dataclass(slots=True)
class Header:
    block: bytes  # each line has LF before it and no CR after it
    body_start: int
    ends_with_blank_line: bool
    searched_bytes: int = 0

    def fields(self, finder: re.Pattern[bytes]) -> Fields:
        found: Fields = {}
        for name, value in finder.findall(self.block):
            found.setdefault(name.lower(), []).append(value)
        return found


def first_text(fields: Fields, name: bytes, charset: str | None = None) -> str:
    values = fields.get(name)
    return field_text(values[0], charset) if values else ""


def ignore_warning(warning: str) -> None:
    """For reading again what `parse` has already reported on."""


def with_readable_lines(raw: Raw) -> Raw:
    """Classic Mac OS ends lines with CR alone. Such mail is read from a copy, with the same offsets."""
    if len(raw) > MAX_BODY_BYTES or raw.find(b"\n", 0, len(raw) - 1) >= 0:
        return raw
    return raw[:].removesuffix(b"\n").replace(b"\r", b"\n")


def message_start(raw: Raw) -> int:
    """Past a byte-order mark, an mbox "From " line and blank lines before the first field."""
    front_matter = _FRONT_MATTER.match(raw[:1000])
    return front_matter.end() if front_matter else 0


def read_header(raw: Raw, start: int, warn: Warn, of_part: bool = False) -> Header:
    opening = raw[start : start + 2]
    if opening == b"\r\n" or opening[:1] == b"\n":
        return Header(b"", start + opening.index(b"\n") + 1, True)
    if not opening or (of_part and opening == b"--"):
        return Header(b"", start, False)
    end, body_start = _header_end(raw, start, _PART_HEADER_END if of_part else _HEADER_END, warn)
    lines = b"\n" + raw[start:end].removesuffix(b"\n").removesuffix(b"\r")
    searched_bytes = body_start - start
    if _STRAY_LINE.search(lines):
        lines, length = _without_body_lines(lines, warn)
        if length is not None:
            end = body_start = start + length
    return Header(lines.replace(b"\r\n", b"\n"), body_start, body_start > end + 1, searched_bytes)


def _header_end(raw: Raw, start: int, ending: re.Pattern[bytes], warn: Warn) -> tuple[int, int]:
    """Where the fields stop and where the body starts."""
    limit = start + MAX_HEADER_BYTES
    if found := ending.search(raw, start, limit):
        return found.span()
    if len(raw) <= limit:
        return len(raw), len(raw)
    warn(f"A header is longer than {MAX_HEADER_BYTES} bytes; the fields after that were not read.")
    last_line_end = raw.rfind(b"\n", start, limit)
    return max(last_line_end, start), _after_blank_line(raw, limit - 2)


def _after_blank_line(raw: Raw, start: int) -> int:
    for at in range(start, len(raw), CHUNK_BYTES):
        if found := _BLANK_LINE.search(raw, at, at + CHUNK_BYTES + 2):
            return found.end()
    return len(raw)


def _without_body_lines(lines: bytes, warn: Warn) -> tuple[bytes, int | None]:
    """A line that is no field starts the body, unless a well-known field follows it."""
    known = _UP_TO_LAST_KNOWN_FIELD.match(lines)
    length = None
    for stray in _STRAY_LINE.finditer(lines, known.end() if known else 0):
        if not _UNINDENTED_PARAMETER.match(lines, stray.start()):
            length = stray.start()
            lines = lines[:length].removesuffix(b"\r")
            break
    if lines:
        warn("A header holds a line that is not a field.")
    return _UNINDENTED_PARAMETER.sub(b"\n ", lines), length


def hidden_from_values(raw: Raw, start: int, header: Header) -> Iterator[bytes]:
    """From fields that other programs may see: after a bare CR, or after the point where we stopped."""
    if b"\r" in header.block:
        after_returns = header.block.replace(b"\n", b"\0").replace(b"\r", b"\n")
        for value in _LATE_FROM.findall(after_returns)[:_MAX_LATE_FROMS]:
            yield value.partition(b"\0")[0]
    was_cut = header.body_start - start > MAX_HEADER_BYTES
    if was_cut or (header.block and not header.ends_with_blank_line):
        at = raw.rfind(b"\n", start, start + MAX_HEADER_BYTES) if was_cut else header.body_start - 1
        yield from _from_values(raw, max(at, 0))


def _from_values(raw: Raw, start: int) -> list[bytes]:
    end = _after_blank_line(raw, start)
    values: list[bytes] = []
    for at in range(start, end, CHUNK_BYTES):
        window = raw[at : min(end, at + CHUNK_BYTES + _MAX_LATE_FROM_BYTES)]
        if b"\nfrom" in window.lower():
            found = _LATE_FROM.finditer(window)
            values += (field[1][:_MAX_LATE_FROM_BYTES] for field in found if field.start() < CHUNK_BYTES)
        if len(values) >= _MAX_LATE_FROMS:
            break
    return values[:_MAX_LATE_FROMS]


def header_pairs(raw: Raw) -> list[tuple[str, str]]:
    """The message's fields in order, unfolded and decoded."""
    raw = with_readable_lines(raw)
    fields = _FIELD.findall(read_header(raw, message_start(raw), ignore_warning).block)
    content_type = next((value for name, value in fields if name.lower() == b"content-type"), b"")
    charset = parse_parameters(field_text(content_type))[1].get("charset", "").lower()
    return [(name.decode(), decode_words(field_text(value, charset))) for name, value in fields]
