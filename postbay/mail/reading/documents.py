"""Reads attachments as text."""

import asyncio
import contextlib
import math
import os
import re
import sys
from pathlib import Path
from typing import Literal

from postbay.mail.charsets import decode_text
from postbay.mail.model import Mailbox
from postbay.mail.parse import parse
from postbay.mail.reading.html_text import plain_text
from postbay.mail.reading.layout import lay_out
from postbay.mail.reading.markup import words
from postbay.mail.reading.tidy import without_controls

Kind = Literal["text", "html", "pdf", "image", "message", "binary"]

_PDF_CHILD = str(Path(__file__).with_name("pdf_child.py"))
_REFUSED = 3  # the child's exit status when its output is a reason

_TYPES: dict[Kind, frozenset[str]] = {
    "pdf": words("application/pdf application/x-pdf application/acrobat text/pdf"),
    "html": words("text/html application/xhtml+xml"),
    "message": words("message/rfc822 message/global"),
    "text": words(
        "application/json application/xml application/csv application/yaml application/x-yaml "
        "application/x-ndjson application/ics application/sql application/javascript application/x-sh "
        "application/toml application/pgp-signature application/pgp-keys image/svg+xml"
    ),
}
_EXTENSIONS: dict[Kind, frozenset[str]] = {
    "pdf": words("pdf"),
    "html": words("html htm xhtml"),
    "message": words("eml"),
    "image": words("png jpg jpeg gif webp bmp tif tiff heic avif"),
    "text": words(
        "txt text log csv tsv md rst json jsonl ndjson xml svg yaml yml toml ini conf cfg ics vcf "
        "diff patch sql py js ts css sh c h cpp java go rs rb php tex srt vtt asc pem"
    ),
}
_META_CHARSET = re.compile(rb"<meta[^<>]{0,200}charset\s*=\s*[\"']?([\w-]{1,40})", re.IGNORECASE)


class Unreadable(Exception):
    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


def attachment_kind(content_type: str, filename: str | None) -> Kind:
    """The file name decides when the type says nothing that we can read."""
    media_type = content_type.partition(";")[0].strip().lower()
    _, dot, extension = (filename or "").strip().lower().rpartition(".")
    named = next((kind for kind, known in _EXTENSIONS.items() if dot and extension in known), None)
    for kind, known in _TYPES.items():
        if media_type in known:
            return kind
    if media_type.startswith("image/"):
        return "pdf" if named == "pdf" else "image"
    if media_type.startswith(("text/", "message/")) or media_type.endswith(("+json", "+xml")):
        # text/plain is also what a part without a type gets.
        return named if named and media_type == "text/plain" else "text"
    return named or "binary"


class DocumentReader:
    def __init__(
        self,
        *,
        max_children: int = 2,
        pdf_seconds: float = 30,
        pdf_memory_bytes: int = 512 << 20,
        pdf_chars: int = 5_000_000,
    ) -> None:
        self._children = asyncio.Semaphore(max_children)
        self._seconds = pdf_seconds
        self._limits = [str(limit) for limit in (math.ceil(pdf_seconds) + 1, pdf_memory_bytes, pdf_chars)]

    async def text(self, data: bytes, kind: Kind, charset: str | None) -> str:
        if kind == "pdf":
            return _clean(await self._pdf_text(data))
        if kind in ("image", "binary"):
            raise Unreadable("This kind of file has no text.")
        return await asyncio.to_thread(_text, data, kind, charset)

    async def _pdf_text(self, data: bytes) -> str:
        async with self._children:
            child = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", _PDF_CHILD, *self._limits),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                env={"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},  # and none of our secrets
            )
            try:
                async with asyncio.timeout(self._seconds):
                    output, _ = await child.communicate(data)
            except TimeoutError:
                raise Unreadable(f"The PDF takes more than {self._seconds:g} seconds to read.") from None
            finally:
                if child.returncode is None:
                    with contextlib.suppress(ProcessLookupError):
                        child.kill()
                    await child.communicate()
        if child.returncode == _REFUSED:
            raise Unreadable(output.decode())
        if child.returncode:
            raise Unreadable("The PDF is over the limit on time or memory for reading it.")
        return output.decode()


def _text(data: bytes, kind: Kind, charset: str | None) -> str:
    if kind == "message":
        return _message_text(data)
    if kind == "html" and not charset and (declared := _META_CHARSET.search(data, 0, 4096)):
        charset = declared[1].decode()
    text = _clean(decode_text(data, charset))
    if kind == "text":
        return text
    page = lay_out(text)
    if page.incomplete:
        return f"{page.text}\n\n[The rest is over the limit on the size of HTML.]"
    return page.text


def _clean(text: str) -> str:
    return without_controls(text.replace("\r\n", "\n").replace("\r", "\n").replace("\f", "\n"))


def _message_text(data: bytes) -> str:
    mail = parse(data)
    fields = {
        "From": _listed(mail.authors),
        "To": _listed(mail.to),
        "Cc": _listed(mail.cc),
        "Date": mail.sent_at and mail.sent_at.isoformat(),
        "Subject": mail.subject,
        "Attachments": ", ".join(each.filename or each.content_type for each in mail.attachments),
    }
    header = "\n".join(f"{name}: {value}" for name, value in fields.items() if value)
    return _clean(f"{header}\n\n{plain_text(mail.body_text, mail.body_html)}".strip())


def _listed(mailboxes: list[Mailbox]) -> str:
    return ", ".join(f"{each.name} <{each.address}>" if each.name else each.address for each in mailboxes)
