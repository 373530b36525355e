"""Outlook's RTF bodies: compression (MS-OXRTFCP), and the text or HTML inside (MS-OXRTFEX)."""

import re
from dataclasses import dataclass, replace

from postbay.mail.charsets import decode_text
from postbay.mail.limits import MAX_RTF_BYTES, MAX_RTF_TOKENS
from postbay.mail.model import Warn

_WINDOW = 4096
_PRESET = (
    rb"{\rtf1\ansi\mac\deff0\deftab720{\fonttbl;}{\f0\fnil \froman \fswiss \fmodern \fscript \fdecor "
    rb"MS Sans SerifSymbolArialTimes New RomanCourier{\colortbl\red0\green0\blue0" + b"\r\n"
    rb"\par \pard\plain\f0\fs20\b\i\u\tab\tx"
)
_MAX_COMPRESSED_BYTES = MAX_RTF_BYTES // 4
_TOO_LONG = "The RTF body in winmail.dat is too long to be read in full."

_TOKEN = re.compile(
    rb"\\([a-zA-Z]{1,32})(-?\d{1,9})? ?|((?:\\'[0-9a-fA-F]{2}){1,1000})|\\(.)|([{}])|([^\\{}\r\n]++)", re.S
)
_CHARACTERS = {
    b"par": "\n",
    b"line": "\n",
    b"row": "\n",
    b"\n": "\n",
    b"\r": "\n",
    b"tab": "\t",
    b"cell": "\t",
    b"~": "\u00a0",
    b"_": "\u2011",
    b"emdash": "—",
    b"endash": "–",
    b"bullet": "•",
    b"lquote": "‘",
    b"rquote": "’",
    b"ldblquote": "“",
    b"rdblquote": "”",
}
_NOT_TEXT = {b"*", b"fonttbl", b"colortbl", b"stylesheet", b"info", b"pict", b"header", b"footer"}
_FONT_CODE_PAGES = {
    128: 932,
    129: 949,
    134: 936,
    136: 950,
    161: 1253,
    162: 1254,
    163: 1258,
    177: 1255,
    178: 1256,
    186: 1257,
    204: 1251,
    222: 874,
    238: 1250,
}


def decompress_rtf(data: bytes, warn: Warn) -> bytes:
    if data[8:12] != b"LZFu":
        return data[16:]
    # The format's ring buffer is the last _WINDOW bytes of the output, so it starts as zeros.
    output = bytearray(_WINDOW) + _PRESET
    start = len(output)
    at, end = 16, min(len(data), _MAX_COMPRESSED_BYTES)
    flags = 1  # the top bit marks where a control byte's eight flags end
    while at < end - 1 and len(output) < MAX_RTF_BYTES:
        if flags == 1:
            flags = data[at] | 0x100
            at += 1
            continue
        if flags & 1:
            distance = (len(output) - (data[at] << 4 | data[at + 1] >> 4)) % _WINDOW
            if not distance:
                return bytes(output[start:])
            length = (data[at + 1] & 15) + 2
            source = len(output) - distance
            copied = output[source : source + length]
            output += copied if distance >= length else (copied * length)[:length]
            at += 2
        else:
            output.append(data[at])
            at += 1
        flags >>= 1
    if at < len(data) - 1:
        warn(_TOO_LONG)
    return bytes(output[start:])


def wraps_html(rtf: bytes) -> bool:
    return b"\\fromhtml" in rtf[:200]


def rtf_content(rtf: bytes, warn: Warn) -> str:
    """The HTML that the document wraps, or else its text."""
    reader = _Reader()
    for count, token in enumerate(_TOKEN.finditer(rtf, 0, MAX_RTF_BYTES)):
        if count == MAX_RTF_TOKENS:
            warn(_TOO_LONG)
            break
        reader.read(*token.groups())
    return reader.finish()


@dataclass(slots=True)
class _Group:
    is_text: bool = True
    is_rtf_only: bool = False  # a rendering of what the wrapped HTML also says
    font: int = 0
    fallback_length: int = 1  # of the stand-in that follows each \u character


class _Reader:
    def __init__(self) -> None:
        self._group = _Group()
        self._outer: list[_Group] = []
        self._code_page = 1252
        self._font_code_pages: dict[int, int] = {}
        self._to_skip = 0
        self._undecoded = bytearray()
        self._text: list[str] = []

    def read(
        self, word: bytes, number: bytes, escapes: bytes, symbol: bytes, brace: bytes, text: bytes
    ) -> None:
        if text or escapes or symbol in (b"\\", b"{", b"}"):
            self._add_bytes(text or symbol or bytes.fromhex(escapes.replace(b"\\'", b"").decode()))
            return
        self._flush()
        if brace == b"{":
            self._outer.append(self._group)
            self._group = replace(self._group)
        elif brace:
            self._group = self._outer.pop() if self._outer else self._group
        else:
            self._control(word or symbol, int(number) if number else None)

    def _control(self, word: bytes, number: int | None) -> None:
        group = self._group
        if word in _CHARACTERS:
            self._add_text(_CHARACTERS[word])
        elif word in _NOT_TEXT:
            group.is_text = False
        elif word == b"htmltag":
            group.is_text, group.is_rtf_only = True, False
        elif word == b"htmlrtf":
            group.is_rtf_only = number != 0
        elif number is None:
            return
        elif word == b"u":
            self._add_text(chr(number & 0xFFFF))
            self._to_skip = group.fallback_length
        elif word == b"uc":
            group.fallback_length = max(number, 0)
        elif word == b"f":
            group.font = number
        elif word == b"fcharset" and number in _FONT_CODE_PAGES:
            self._font_code_pages[group.font] = _FONT_CODE_PAGES[number]
        elif word == b"ansicpg":
            self._code_page = number

    def _add_bytes(self, data: bytes) -> None:
        if self._group.is_text and not self._group.is_rtf_only:
            self._undecoded += data[self._to_skip :]
        self._to_skip = max(self._to_skip - len(data), 0)

    def _add_text(self, text: str) -> None:
        if self._group.is_text and not self._group.is_rtf_only:
            self._text.append(text)

    def _flush(self) -> None:
        self._to_skip = 0
        if data := bytes(self._undecoded):
            code_page = self._font_code_pages.get(self._group.font, self._code_page)
            self._text.append(data.decode() if data.isascii() else decode_text(data, f"cp{code_page}"))
            self._undecoded.clear()

    def finish(self) -> str:
        self._flush()
        # \u gives UTF-16 code units, so a character may have come in two halves.
        return decode_text("".join(self._text).encode("utf-16-le", "surrogatepass"), "utf-16le")
