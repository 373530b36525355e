"""Which parts are the message's body, and their text."""

import io
import re
from dataclasses import dataclass, field, replace
from html import escape

from postbay.mail.attachments import disposition_of, part_prefix
from postbay.mail.charsets import decode_text
from postbay.mail.flowed import unflow
from postbay.mail.headers import first_text
from postbay.mail.limits import MAX_BODY_BYTES
from postbay.mail.message_ids import first_id
from postbay.mail.mime import Part
from postbay.mail.model import Raw, Warn
from postbay.mail.reading.html_text import may_be_stub
from postbay.mail.transfer import WORDS

_META_CHARSET = re.compile(rb"""<meta\s[^<>]{0,200}?charset\s{0,9}=\s{0,9}["']?([\w-]{1,40})""", re.I)
_BASE64_LINES = re.compile(rb"(?:[\r\n]*+[A-Za-z0-9+/]{4}[A-Za-z0-9+/=]*+[ \t]*+(?:\r?\n|\Z|(?<== )))*+")
_MAX_FOOTER_SEARCH = 1024 * 1024


@dataclass(slots=True)
class Layout:
    """Every leaf of the tree is in one of these lists at least."""

    text: list[Part] = field(default_factory=list)
    html: list[Part] = field(default_factory=list)
    files: list[Part] = field(default_factory=list)


def lay_out(root: Part) -> Layout:
    layout = Layout()
    _place(root, layout, is_first=True)
    return layout


def _place(part: Part, layout: Layout, is_first: bool) -> None:
    if not part.children:
        _place_leaf(part, layout, is_first)
    elif part.content_type == "multipart/alternative":
        _place_alternatives(part, layout, is_first)
    elif part.content_type == "multipart/related":
        _place_related(part, layout, is_first)
    else:
        _place_sequence(part, layout, is_first)


def _place_sequence(part: Part, layout: Layout, is_first: bool) -> None:
    """Where some pieces are only HTML and others only plain, the HTML takes both, so that one is whole."""
    pieces = [Layout() for _ in part.children]
    for child, piece in zip(part.children, pieces, strict=True):
        _place(child, piece, is_first and child is part.children[0])
    only_html = [bool(piece.html and not piece.text) for piece in pieces]
    takes_both = any(only_html)
    for piece, html_follows in zip(pieces, [*only_html[1:], False], strict=True):
        layout.text += piece.text
        layout.files += piece.files
        # Plain text straight before HTML is the same message twice, under the wrong multipart.
        layout.html += piece.html or (piece.text if takes_both and not html_follows else [])


def _place_leaf(part: Part, layout: Layout, is_first: bool) -> None:
    if part.content_type not in ("text/plain", "text/html"):
        layout.files.append(part)
        return
    disposition, filename = disposition_of(part)
    # Named text that opens the message is both what the reader sees and a file.
    if disposition == "attachment" or filename:
        layout.files.append(part)
    if disposition != "attachment" and (is_first or not filename):
        (layout.text if part.content_type == "text/plain" else layout.html).append(part)


def _place_alternatives(part: Part, layout: Layout, is_first: bool) -> None:
    """The last version of each kind is the best (RFC 2046 section 5.1.4). Others become files."""
    best = Layout()
    for child in part.children:
        version = Layout()
        _place(child, version, is_first)
        layout.files += version.files
        for chosen, offered in ((best.text, version.text), (best.html, version.html)):
            if offered and (not chosen or any(map(_has_content, offered))):
                layout.files += filter(_has_content, chosen)
                chosen[:] = offered
    layout.text += best.text
    layout.html += best.html


def _has_content(part: Part) -> bool:
    return part.end - part.start > len(b"\r\n")


def _place_related(part: Part, layout: Layout, is_first: bool) -> None:
    """The root is the body, and what it can refer to are files (RFC 2387)."""
    root = part.children[0]
    if start := first_id(part.parameters.get("start", "")):
        named = (each for each in part.children if first_id(first_text(each.fields, b"content-id")) == start)
        root = next(named, root)
    elif not root.children and not root.content_type.startswith("text/"):
        root = next(
            (each for each in part.children if each.children or each.content_type == "text/html"), root
        )
    for child in part.children:
        is_resource = b"content-id" in child.fields or b"content-location" in child.fields
        if child is not root and is_resource and not child.children:
            layout.files.append(child)
        else:
            _place(child, layout, is_first and child is root)


def read_bodies(raw: Raw, layout: Layout, warn: Warn, with_spare_html: bool) -> tuple[str | None, str | None]:
    """The plain text and the HTML. A part that does not fit whole is added to the layout's files."""
    room = MAX_BODY_BYTES

    def read(parts: list[Part], reserved: int) -> str | None:
        nonlocal room
        pieces = []
        for part in parts:
            allowed = room - reserved
            data = _body_bytes(raw, part, allowed + 1, warn) if allowed else b"?"
            if len(data) > allowed:
                warn(f"The body is longer than {MAX_BODY_BYTES} bytes; the whole of it is an attachment.")
                layout.files.append(part)
                data = data[:allowed]
            room -= len(data)
            text = _body_text(data, part)
            if parts is layout.html and part.content_type == "text/plain":
                text = f"<pre>{escape(text, quote=False)}</pre>" if text.strip() else ""
            pieces.append(text)
        return _joined(pieces)

    if not layout.html:
        return read(layout.text, reserved=0), None
    text = read(layout.text, reserved=MAX_BODY_BYTES // 2)
    return text, read(layout.html, reserved=0) if with_spare_html or may_be_stub(text) else None


def _body_bytes(raw: Raw, part: Part, limit: int, warn: Warn) -> bytes:
    damage: list[str] = []
    data = part_prefix(raw, part, limit, damage.append)
    for warning in damage:
        warn(warning)
    if damage and part.transfer_encoding == "base64" and part.end - part.start <= _MAX_FOOTER_SEARCH:
        # A list's footer, or the whole body, may be plain text under a base64 label.
        source = raw[part.start : part.end]
        encoded = _BASE64_LINES.match(source)
        length = encoded.end() if encoded else 0
        if WORDS.search(source, length):
            return part_prefix(raw, replace(part, end=part.start + length), limit, warn) + source[length:]
    return data


def _body_text(data: bytes, part: Part) -> str:
    charset = part.charset
    if part.content_type == "text/html":
        return html_text(data, charset)
    text = with_line_feeds(decode_text(data, charset))
    if part.parameters.get("format", "").lower() == "flowed":
        return unflow(text, delete_space=part.parameters.get("delsp", "").lower() == "yes")
    return text


def html_text(data: bytes, charset: str | None) -> str:
    """HTML source as text. Without a label, the document's own is used."""
    if charset in (None, "us-ascii") and (meta := _META_CHARSET.search(data, 0, 4096)):
        # A label that could be read as ASCII is not UTF-16, whatever it says.
        charset = None if meta[1].lower().startswith((b"utf", b"unicode")) else meta[1].decode()
    return with_line_feeds(decode_text(data, charset))


def with_line_feeds(text: str) -> str:
    return (
        io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True) if "\r" in text else text
    )


def _joined(pieces: list[str]) -> str | None:
    if len(pieces) < 2:
        return pieces[0] if pieces else None
    *earlier, last = [piece for piece in pieces if piece] or [""]
    return "".join(piece if piece.endswith("\n") else piece + "\n" for piece in earlier) + last
