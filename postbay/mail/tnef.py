"""winmail.dat (MS-OXTNEF): the body and the files in it, read in one pass over its decoded bytes."""

import mimetypes
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from postbay.mail.attachments import safe_filename, size_and_sha256
from postbay.mail.bodies import html_text, with_line_feeds
from postbay.mail.charsets import decode_text
from postbay.mail.limits import MAX_BODY_BYTES, MAX_PARTS, MAX_TNEF_RECORDS, MAX_VALUE_CHARS
from postbay.mail.message_ids import first_id
from postbay.mail.mime import MEDIA_TYPE
from postbay.mail.model import Attachment, Warn
from postbay.mail.rtf import decompress_rtf, rtf_content, wraps_html
from postbay.mail.words import one_line

_SIGNATURE = 0x223E9F78

# Attributes
_BODY, _FILE_DATA, _FILE_TITLE = 0x800C, 0x800F, 0x8010
_NEW_FILE, _MESSAGE_PROPERTIES, _FILE_PROPERTIES, _CODE_PAGE = 0x9002, 0x9003, 0x9005, 0x9007

# Properties
_TEXT, _RTF, _HTML, _HTML_CODE_PAGE = 0x1000, 0x1009, 0x1013, 0x3FDE
_DISPLAY_NAME, _DATA, _SHORT_NAME, _LONG_NAME = 0x3001, 0x3701, 0x3704, 0x3707
_MEDIA_TYPE, _CONTENT_ID = 0x370E, 0x3712
_FIRST_NAMED_PROPERTY = 0x8000
_KEPT_BYTES = dict.fromkeys((_TEXT, _RTF, _HTML), MAX_BODY_BYTES // 2) | dict.fromkeys(
    (_HTML_CODE_PAGE, _DISPLAY_NAME, _SHORT_NAME, _LONG_NAME, _MEDIA_TYPE, _CONTENT_ID), MAX_VALUE_CHARS
)

# Types of property
_OBJECT, _STRING, _UNICODE, _BINARY, _MULTIPLE = 0x0D, 0x1E, 0x1F, 0x102, 0x1000
_FIXED_SIZES = {0x01: 4, 0x02: 4, 0x03: 4, 0x04: 4, 0x0A: 4, 0x0B: 4, 0x48: 16}
_FIXED_SIZES |= dict.fromkeys((0x05, 0x06, 0x07, 0x14, 0x40), 8)
_GUID_BYTES = 16
_MESSAGE_INTERFACE = b"\x07\x03\x02\x00"


class _Unreadable(Exception):
    """The reason completes the sentence "winmail.dat ..."."""


class _Stream:
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._chunk = b""
        self._used = 0
        self.position = 0

    def at_end(self) -> bool:
        if self._used == len(self._chunk):
            self._chunk, self._used = next(self._chunks, b""), 0
        return not self._chunk

    def pieces(self, length: int) -> Iterator[bytes]:
        while length > 0:
            if self.at_end():
                raise _Unreadable("is cut short")
            piece = self._chunk[self._used : self._used + length]
            self._used += len(piece)
            self.position += len(piece)
            length -= len(piece)
            yield piece

    def read(self, length: int) -> bytes:
        return b"".join(self.pieces(length))

    def skip(self, length: int) -> None:
        for _ in self.pieces(length):
            pass

    def number(self, length: int = 4) -> int:
        return int.from_bytes(self.read(length), "little")


@dataclass(slots=True)
class _Item:
    """The message, or one of its files."""

    properties: dict[int, tuple[int, bytes]] = field(default_factory=dict)  # type and value
    data: tuple[int, int, str] | None = None  # offset, size and SHA-256
    is_message: bool = False


def is_tnef(attachment: Attachment) -> bool:
    return attachment.content_type in ("application/ms-tnef", "application/vnd.ms-tnef") or (
        attachment.content_type == "application/octet-stream"
        and (attachment.filename or "").lower() == "winmail.dat"
    )


class TnefReader:
    """For all the containers of one message, which share its limits. The first body found counts."""

    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self._records = 0
        self._file_count = 0
        self._code_page = 1252
        self._message = _Item()

    def read_files(self, container: Attachment, chunks: Iterable[bytes]) -> list[Attachment]:
        files: list[_Item] = []
        try:
            self._read_attributes(_Stream(chunks), files)
        except _Unreadable as reason:
            self._warn(f"winmail.dat {reason}; it is kept as an attachment.")
        return [self._attachment(container, file, *file.data) for file in files if file.data]

    def bodies(self) -> tuple[str | None, str | None]:
        """The plain text and the HTML."""
        properties = self._message.properties
        text, html = with_line_feeds(self._string(self._message, _TEXT)), ""
        if _HTML in properties:
            kind, data = properties[_HTML]
            code_page = int.from_bytes(properties.get(_HTML_CODE_PAGE, (0, b""))[1][:4], "little")
            html = html_text(
                data, "utf-16le" if kind == _UNICODE else f"cp{code_page}" if code_page else None
            )
        elif _RTF in properties:
            rtf = decompress_rtf(properties[_RTF][1], self._warn)
            if wraps_html(rtf):
                html = rtf_content(rtf, self._warn)
            elif not text:
                text = rtf_content(rtf, self._warn)
        return text or None, html or None

    def _count_record(self) -> None:
        self._records += 1
        if self._records > MAX_TNEF_RECORDS:
            raise _Unreadable(f"has more than {MAX_TNEF_RECORDS} records")

    def _read_attributes(self, stream: _Stream, files: list[_Item]) -> None:
        if stream.number() != _SIGNATURE:
            raise _Unreadable("is not in Outlook's format")
        stream.skip(2)
        # Each attribute opens with its level, 1 or 2. Some writers pad the end with other bytes.
        while not stream.at_end() and stream.number(1) in (1, 2):
            self._count_record()
            attribute, length = stream.number() & 0xFFFF, stream.number()
            end = stream.position + length
            self._read_attribute(stream, attribute, length, files)
            stream.skip(end - stream.position + 2)  # and the checksum

    def _read_attribute(self, stream: _Stream, attribute: int, length: int, files: list[_Item]) -> None:
        if attribute == _NEW_FILE:
            self._file_count += 1
            if self._file_count > MAX_PARTS:
                raise _Unreadable(f"has more than {MAX_PARTS} files")
            files.append(_Item())
        elif attribute == _CODE_PAGE:
            self._code_page = stream.number(min(length, 4))
        elif attribute == _BODY:
            self._keep(stream, self._message, _TEXT, _STRING, length)
        elif attribute == _MESSAGE_PROPERTIES:
            self._read_properties(stream, self._message, stream.position + length)
        elif files and attribute == _FILE_TITLE:
            self._keep(stream, files[-1], _SHORT_NAME, _STRING, length)
        elif files and attribute == _FILE_DATA:
            self._keep(stream, files[-1], _DATA, _BINARY, length)
        elif files and attribute == _FILE_PROPERTIES:
            self._read_properties(stream, files[-1], stream.position + length)

    def _read_properties(self, stream: _Stream, item: _Item, end: int) -> None:
        for _ in range(stream.number()):
            self._count_record()
            kind, name = stream.number(2), stream.number(2)
            if name >= _FIRST_NAMED_PROPERTY:
                stream.skip(_GUID_BYTES)
                is_named_by_string, value = stream.number(), stream.number()
                stream.skip(value + -value % 4 if is_named_by_string else 0)
            fixed_size = _FIXED_SIZES.get(kind & ~_MULTIPLE)
            for _ in range(1 if fixed_size and not kind & _MULTIPLE else stream.number()):
                self._count_record()
                length = fixed_size or stream.number()
                if stream.position + length > end:
                    self._warn("winmail.dat has damaged properties; it is kept as an attachment.")
                    return
                after = min(stream.position + length + -length % 4, end)
                self._keep(stream, item, name, kind, length)
                stream.skip(after - stream.position)

    def _keep(self, stream: _Stream, item: _Item, name: int, kind: int, length: int) -> None:
        if name == _DATA:
            if kind == _OBJECT and length >= _GUID_BYTES:
                item.is_message = stream.read(_GUID_BYTES).startswith(_MESSAGE_INTERFACE)
                length -= _GUID_BYTES
            item.data = (stream.position, *size_and_sha256(stream.pieces(length)))
        elif name in _KEPT_BYTES and name not in item.properties:
            if length > _KEPT_BYTES[name] and item is self._message:
                self._warn("The body in winmail.dat is too long to be read in full.")
            item.properties[name] = kind, stream.read(min(length, _KEPT_BYTES[name]))

    def _string(self, item: _Item, name: int) -> str:
        kind, data = item.properties.get(name, (_STRING, b""))
        return decode_text(data, "utf-16le" if kind == _UNICODE else f"cp{self._code_page}") if data else ""

    def _attachment(
        self, container: Attachment, file: _Item, offset: int, size: int, sha256: str
    ) -> Attachment:
        names = (safe_filename(self._string(file, name)) for name in (_LONG_NAME, _SHORT_NAME, _DISPLAY_NAME))
        filename = next(filter(None, names), None)
        content_type = "application/ms-tnef" if file.is_message else self._string(file, _MEDIA_TYPE).lower()
        if not MEDIA_TYPE.fullmatch(content_type):
            content_type = mimetypes.guess_type(f"/{filename}")[0] or "application/octet-stream"
        content_id = first_id(one_line(self._string(file, _CONTENT_ID)))
        return replace(
            container,
            filename=filename,
            content_type=content_type,
            size_bytes=size,
            sha256=sha256,
            content_id=content_id,
            inline=content_id is not None and content_type.startswith("image/"),
            charset=None,
            inner_offset=offset,
        )
