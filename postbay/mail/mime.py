"""The MIME tree (RFC 2046), found by byte offset in one pass."""

import re
from dataclasses import dataclass

from postbay.mail.headers import Fields, field_finder, first_text, read_header
from postbay.mail.limits import (
    CHUNK_BYTES,
    MAX_DEPTH,
    MAX_FALSE_BOUNDARIES,
    MAX_PART_HEADER_BYTES,
    MAX_PARTS,
)
from postbay.mail.model import Raw, Warn
from postbay.mail.parameters import parse_parameters

CONTENT_FIELDS = "content-(?:type|transfer-encoding|disposition|id|location)"

_PART_FIELDS = field_finder(CONTENT_FIELDS)
MEDIA_TYPE = re.compile(r"[a-z0-9][a-z0-9!#$&^_.+-]{0,126}/[a-z0-9][a-z0-9!#$&^_.+-]{0,126}")
_ENCODING = re.compile(r"base-?64|quoted.?printable|uue")
_ENCODINGS = {"b": "base64", "q": "quoted-printable", "u": "uuencode"}
_APPARENT_BOUNDARY = re.compile(rb"\n--([!-~][ -~]{0,200}?)[ \t]{0,80}\r?\ncontent-", re.I)
_MAX_BOUNDARY_LINE = 1000
_MAX_PREAMBLE_TO_GUESS = 4096


@dataclass(slots=True)
class Part:
    fields: Fields
    content_type: str
    parameters: dict[str, str]
    transfer_encoding: str  # "" when the bytes stand for themselves
    start: int  # of the body
    end: int
    children: list[Part]

    @property
    def charset(self) -> str | None:
        return self.parameters.get("charset", "")[:80].lower() or None

    def leaves(self) -> list[Part]:
        return [leaf for child in self.children for leaf in child.leaves()] if self.children else [self]


@dataclass(slots=True)
class _Delimiter:
    start: int  # of the line end before it, which belongs to it
    end: int
    depth: int  # of the multipart that it belongs to
    closes: bool


def read_tree(raw: Raw, fields: Fields, body_start: int, warn: Warn) -> Part:
    root = _new_part(fields, body_start, len(raw), "text/plain")
    if root.content_type.startswith("multipart/"):
        _Walk(raw, warn).read_body(root)
    return root


def _new_part(fields: Fields, start: int, end: int, default_type: str) -> Part:
    content_type, parameters = parse_parameters(first_text(fields, b"content-type"))
    if not MEDIA_TYPE.fullmatch(content_type):
        is_binary = content_type.startswith(("application", "image", "audio", "video"))
        content_type = "application/octet-stream" if is_binary else default_type
        if "boundary" in parameters:
            content_type = "multipart/mixed"
    encoding = _ENCODING.search(first_text(fields, b"content-transfer-encoding").lower())
    return Part(
        fields, content_type, parameters, _ENCODINGS[encoding[0][0]] if encoding else "", start, end, []
    )


def _common_start(one: bytes, other: bytes) -> bytes:
    length = next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), len(other))
    return one[:length]


class _Walk:
    """Looks for every open boundary at once, so deep nesting costs no more than none."""

    def __init__(self, raw: Raw, warn: Warn) -> None:
        self._raw = raw
        self._warn = warn
        self._depths: dict[bytes, int] = {}  # of the open boundaries
        self._depth = 0
        self._line_start = b""  # what the lines of all open boundaries begin with
        self._parts = 0
        self._header_bytes = 0
        self._false_boundaries = 0

    def read_body(self, part: Part) -> _Delimiter | None:
        """Fill in the part's end and children. Returns the delimiter that ended it."""
        if not part.content_type.startswith("multipart/"):
            delimiter = self._next_delimiter(part.start)
        elif self._depth < MAX_DEPTH:
            delimiter = self._read_multipart(part)
        else:
            self._warn(f"Parts are nested more than {MAX_DEPTH} deep; the deeper ones are one attachment.")
            delimiter = self._next_delimiter(part.start)
        part.end = max(part.start, delimiter.start) if delimiter else len(self._raw)
        return delimiter

    def _read_multipart(self, part: Part) -> _Delimiter | None:
        boundary = self._boundary_of(part)
        outer = self._depths, self._line_start
        self._depth += 1
        self._depths = {**self._depths, boundary: self._depth}
        line = b"\n--" + boundary
        self._line_start = _common_start(self._line_start, line) if self._line_start else line
        delimiter = self._read_children(part)
        is_closed = delimiter is not None and delimiter.depth == self._depth
        self._depths, self._line_start = outer
        self._depth -= 1
        if not part.children:
            self._warn("A multipart has no parts; its content was read as text.")
            part.content_type = "text/plain"
        elif not is_closed:
            self._warn("A multipart has no closing boundary; the message may be cut short.")
        return self._next_delimiter(delimiter.end) if delimiter and is_closed else delimiter

    def _boundary_of(self, part: Part) -> bytes:
        """The declared boundary, unless the body plainly uses another."""
        declared = part.parameters.get("boundary", "").rstrip().encode()[:_MAX_BOUNDARY_LINE]
        opening = b"\n" + self._raw[part.start : part.start + _MAX_PREAMBLE_TO_GUESS]
        if declared and b"\n--" + declared in opening:
            return declared
        apparent = _APPARENT_BOUNDARY.search(opening)
        if not apparent or apparent[1] in self._depths:
            return declared or b"\n"  # which no line holds
        self._warn("A multipart does not use the boundary that it declares.")
        return apparent[1]

    def _read_children(self, part: Part) -> _Delimiter | None:
        default_type = "message/rfc822" if part.content_type == "multipart/digest" else "text/plain"
        delimiter = self._next_delimiter(part.start)
        while delimiter and delimiter.depth == self._depth and not delimiter.closes:
            start = delimiter.end
            if self._is_past_a_limit():
                rest = Part({}, "application/octet-stream", {}, "", start, len(self._raw), [])
                part.children.append(rest)
                return None
            header = read_header(self._raw, start, self._warn, of_part=True)
            self._parts += 1
            self._header_bytes += header.searched_bytes
            child = _new_part(header.fields(_PART_FIELDS), header.body_start, 0, default_type)
            delimiter = self.read_body(child)
            if child.fields or child.end > child.start:
                part.children.append(child)
        return delimiter

    def _is_past_a_limit(self) -> bool:
        if self._parts >= MAX_PARTS:
            self._warn(f"The message has more than {MAX_PARTS} parts; the rest are one attachment.")
        elif self._header_bytes > MAX_PART_HEADER_BYTES:
            self._warn(
                f"The parts' headers exceed {MAX_PART_HEADER_BYTES} bytes; the rest are one attachment."
            )
        else:
            return False
        return True

    def _next_delimiter(self, start: int) -> _Delimiter | None:
        """The first delimiter on or after the line that begins at `start`."""
        at = max(start - 1, 0)
        while self._depths and (at := self._find_line_start(at)) >= 0:
            if delimiter := self._delimiter_at(at):
                return delimiter
            self._false_boundaries += 1
            if self._false_boundaries > MAX_FALSE_BOUNDARIES:
                self._warn(
                    f"More than {MAX_FALSE_BOUNDARIES} lines resemble a boundary; the rest is one part."
                )
                break
            at += 3
        return None

    def _find_line_start(self, start: int) -> int:
        raw = self._raw
        for at in range(start, len(raw), CHUNK_BYTES):
            stop = at + CHUNK_BYTES + len(self._line_start) - 1
            # The search for one byte is many times quicker, and base64 has no dashes.
            dash = raw.find(b"-", at + 1, stop)
            if dash >= 0 and (found := raw.find(self._line_start, dash - 1, stop)) >= 0:
                return found
        return -1

    def _delimiter_at(self, at: int) -> _Delimiter | None:
        line, line_end, _ = self._raw[at + 3 : at + 3 + _MAX_BOUNDARY_LINE].partition(b"\n")
        name = line.rstrip()
        closes = name not in self._depths
        depth = self._depths.get(name.removesuffix(b"--") if closes else name)
        if depth is None:
            return None
        start = at - 1 if self._raw[at - 1] == ord("\r") else at
        return _Delimiter(start, at + 3 + len(line) + len(line_end), depth, closes)
