"""Writes a message (RFC 5322, RFC 2045). Bodies are always 7-bit, so that no relay has cause to alter them.

The standard library's EmailMessage is not used: it decodes encoded words in the values that it is given,
by which a caller's text could hold a line break.
"""

import binascii
import mimetypes
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from email.header import Header
from email.utils import format_datetime
from urllib.parse import quote

import pybase64

from postbay import clock
from postbay.mail.model import Mailbox
from postbay.outbound.drafts import FileToSend

_LINE_CHARS = 76
_PLAIN = re.compile(r"(?:[!-~]{1,900}+(?: |\Z))*+")  # words that each fit a line
_PLAIN_NAME = re.compile(r"[A-Za-z0-9 ]+")
_NEEDS_ENCODING = re.compile(rb"[^\t\n -~]|^[^\n]{999}", re.M)
_FILENAME_CHARS_PER_LINE = 20
_ENCODED_AT_ONCE = 57 * 4096  # whole lines of base64, and few enough that other threads get their turn


@dataclass(slots=True, kw_only=True)
class Letter:
    sender: Mailbox
    to: list[Mailbox]
    cc: list[Mailbox]
    reply_to: list[Mailbox]
    subject: str
    date: int
    message_id: str
    in_reply_to: str | None
    references: list[str]
    by_agent: bool
    text: str | None
    html: str | None
    files: Sequence[FileToSend]


def compose(letter: Letter) -> bytes:
    fields = {
        "From": _mailboxes([letter.sender]),
        "To": _mailboxes(letter.to) or "undisclosed-recipients:;",
        "Cc": _mailboxes(letter.cc),
        "Reply-To": _mailboxes(letter.reply_to),
        "Subject": _subject(letter.subject),
        "Date": format_datetime(clock.to_datetime(letter.date)),
        "Message-ID": f"<{letter.message_id}>",
        "In-Reply-To": letter.in_reply_to and f"<{letter.in_reply_to}>",
        "References": _folded([f"<{reference}>" for reference in letter.references]),
        "MIME-Version": "1.0",
    }
    if letter.by_agent:
        fields |= {"Auto-Submitted": "auto-replied", "X-Postbay-Agent": "yes"}  # RFC 3834 §3.1.7
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value)
    return b"".join([head.encode(), *_body(letter)])


def _folded(words: Sequence[str]) -> str:
    lines: list[str] = []
    for word in words:
        if lines and len(lines[-1]) + len(word) < _LINE_CHARS - len("References: "):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return "\r\n ".join(lines)


def _is_plain(text: str) -> bool:
    return bool(_PLAIN.fullmatch(text)) and "=?" not in text


def _encoded_words(text: str) -> str:
    return Header(" ".join(text.splitlines()), "utf-8", header_name="Reply-To").encode(linesep="\r\n")


def _subject(text: str) -> str:
    return _folded(text.split(" ")) if _is_plain(text) else _encoded_words(text)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _mailboxes(mailboxes: Sequence[Mailbox]) -> str:
    return ",\r\n ".join(
        f"{_name(one.name)} <{one.address}>" if one.name else one.address for one in mailboxes
    )


def _name(name: str) -> str:
    name = name[:400]  # so that it fits a line, even when every character is escaped
    if not _is_plain(name):
        return _encoded_words(name)
    return name if _PLAIN_NAME.fullmatch(name) else _quoted(name)


# A part is a list of pieces, beginning with its header and ending with a line break.
_Part = list[bytes]


def _body(letter: Letter) -> _Part:
    shown = [file for file in letter.files if file.content_id and letter.html]
    attached = [file for file in letter.files if not (file.content_id and letter.html)]
    texts = [_text("plain", letter.text or "")] if letter.text or not letter.html else []
    if letter.html:
        pictures = [_file(file, "inline") for file in shown]
        texts.append(_multipart('related; type="text/html"', [_text("html", letter.html), *pictures]))
    return _multipart(
        "mixed", [_multipart("alternative", texts), *(_file(one, "attachment") for one in attached)]
    )


def _multipart(subtype: str, parts: list[_Part]) -> _Part:
    if len(parts) == 1:
        return parts[0]
    boundary = f"=_{secrets.token_hex(16)}"
    pieces = [f'Content-Type: multipart/{subtype};\r\n boundary="{boundary}"\r\n'.encode()]
    for part in parts:
        pieces += [f"\r\n--{boundary}\r\n".encode(), *part]
    return [*pieces, f"\r\n--{boundary}--\r\n".encode()]


def _text(subtype: str, text: str) -> _Part:
    data = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").encode(errors="replace") + b"\n"
    encoding = "quoted-printable" if _NEEDS_ENCODING.search(data) else "7bit"
    if encoding != "7bit":
        data = binascii.b2a_qp(data)
    head = f"Content-Type: text/{subtype}; charset=utf-8\r\nContent-Transfer-Encoding: {encoding}\r\n\r\n"
    return [head.encode(), data.replace(b"\n", b"\r\n")]


def _file(file: FileToSend, disposition: str) -> _Part:
    content = file.content()
    head = [
        f"Content-Type: {_content_type(file, content)}",
        f"Content-Disposition: {disposition};\r\n {_filename(file.filename)}",
        *([f"Content-ID: <{file.content_id}>"] if file.content_id else []),
        "Content-Transfer-Encoding: base64\r\n\r\n",
    ]
    pieces = (content[at : at + _ENCODED_AT_ONCE] for at in range(0, len(content), _ENCODED_AT_ONCE))
    return [
        "\r\n".join(head).encode(),
        *(pybase64.encodebytes(one).replace(b"\n", b"\r\n") for one in pieces),
    ]


def _content_type(file: FileToSend, content: bytes) -> str:
    guessed, compression = mimetypes.guess_type("file." + file.filename.rpartition(".")[2])
    named = file.content_type or (None if compression else guessed) or ""
    lower = named.lower()
    if not named or lower.startswith(("multipart/", "message/")):  # may not be base64 (RFC 2045 §6.4)
        return "application/octet-stream"
    if lower.startswith("text/") and "charset" not in lower and not content.isascii():
        return f"{named}; charset=utf-8" if content.decode(errors="ignore").encode() == content else named
    return named


def _filename(name: str) -> str:
    if _is_plain(name):
        return f"filename={_quoted(name)}"
    starts = range(0, len(name), _FILENAME_CHARS_PER_LINE)
    first, *rest = (quote(name[at : at + _FILENAME_CHARS_PER_LINE], safe="") for at in starts)
    if not rest:
        return f"filename*=utf-8''{first}"
    sections = enumerate([f"utf-8''{first}", *rest])  # RFC 2231 §4.1
    return ";\r\n ".join(f"filename*{number}*={section}" for number, section in sections)
