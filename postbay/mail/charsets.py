"""Bytes to text, under whatever label the sender gave."""

import codecs
import re
from functools import cache

import webencodings

from postbay.mail.limits import CHUNK_BYTES

# Labels that mail uses and the web does not.
_MAIL_CODECS = {
    "utf-7": "utf-7",
    "unicode-1-1-utf-7": "utf-7",
    "utf-32": "utf-32",
    "utf-32be": "utf-32-be",
    "utf-32le": "utf-32-le",
    "iso-2022-kr": "iso2022_kr",
    "csiso2022kr": "iso2022_kr",
    "iso-2022-jp-1": "iso2022_jp_1",
    "iso-2022-jp-2": "iso2022_jp_2",
    "iso-2022-jp-3": "iso2022_jp_3",
    "iso-2022-jp-2004": "iso2022_jp_2004",
    "iso-2022-jp-ms": "iso2022_jp_ext",
    "hz-gb-2312": "hz",
}
# What Windows writes under these names is a superset of the standard.
_SUPERSETS = {"gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext"}
_CODE_PAGES = {
    "437": "cp437",
    "850": "cp850",
    "852": "cp852",
    "874": "cp874",
    "932": "cp932",
    "936": "gb18030",
    "949": "cp949",
    "950": "big5hkscs",
    "10000": "mac-roman",
    "20866": "koi8-r",
    "21866": "koi8-u",
    "28592": "iso8859-2",
    "28595": "iso8859-5",
    "28597": "iso8859-7",
    "28599": "cp1254",
    "28605": "iso8859-15",
    "50220": "iso2022_jp_ext",
    "50221": "iso2022_jp_ext",
    "51932": "euc_jp",
    "51949": "cp949",
    "54936": "gb18030",
} | {str(page): f"cp{page}" for page in range(1250, 1259)}
_CODE_PAGE_LABEL = re.compile(r"(?:x-)?(?:cp|ms|ibm|win|windows)-?(\d+)")
_MULTIBYTE = ("utf", "iso2022", "hz", "gb", "big5", "euc", "cp932", "cp949", "shift")
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_SURROGATE = re.compile("[\ud800-\udfff]")
# Legacy text is never valid UTF-8 by chance for this many continuation bytes.
_UTF8_EVIDENCE = 8


def decode_text(data: bytes, label: str | None) -> str:
    """Text without NULs or lone surrogates. Wrong, unknown and missing labels get the best reading."""
    codec = _codec_for(label) if label else "utf-8"
    if data.startswith(_BYTE_ORDER_MARKS) and not codec.startswith("utf-32"):
        codec = "utf-8" if data.startswith(codecs.BOM_UTF8) else "utf-16"
    text = _decode_unlabelled(data) if codec == "utf-8" else _decode_labelled(data, codec)
    if codec == "utf-7":
        text = _SURROGATE.sub("\ufffd", text)
    return (text.replace("\0", "") if "\0" in text else text).removeprefix("\ufeff")


def _codec_for(label: str) -> str:
    label = label.strip(" \t\"'").lower()
    if label == "utf-8" or not label.isascii():
        return "utf-8"
    dashed = label.replace("_", "-")
    if dashed in _MAIL_CODECS:
        return _MAIL_CODECS[dashed]
    encoding = webencodings.lookup(label) or webencodings.lookup(dashed)
    if encoding and encoding.name not in ("replacement", "x-user-defined"):
        name: str = encoding.codec_info.name
        return _SUPERSETS.get(name, name)
    code_page = _CODE_PAGE_LABEL.fullmatch(dashed)
    return _CODE_PAGES.get(code_page[1], "utf-8") if code_page else "utf-8"


def _decode_unlabelled(data: bytes) -> str:
    """UTF-8, damaged if need be; windows-1252 when not one character of UTF-8 is there."""
    if (text := _strictly(data, "utf-8")) is not None:
        return text
    if data.decode("utf-8", "ignore").isascii():
        return _decode_single_bytes(data, "cp1252")
    return data.decode("utf-8", "replace")


def _decode_labelled(data: bytes, codec: str) -> str:
    as_utf8 = None if codec.startswith(("utf-16", "utf-32")) else _strictly(data, "utf-8")
    evidence = len(data) - len(as_utf8) if as_utf8 else 0
    if as_utf8 is not None and (codec == "cp1252" or evidence >= _UTF8_EVIDENCE):
        return as_utf8
    if not codec.startswith(_MULTIBYTE):
        return _decode_single_bytes(data, codec)
    if (text := _strictly(data, codec)) is not None:
        return text
    if as_utf8 and evidence:
        return as_utf8
    if codec == "big5hkscs" and (text := _strictly(data, "cp950")):  # neither holds all of the other
        return text
    text = _decode_damaged(data, codec)
    # Each repair is a call into Python, so text that is mostly errors gets none.
    if codec in ("iso2022_jp_ext", "euc_jp") and text.count("\ufffd") <= len(data) // 30 + 50:
        return data.decode(codec, _WINDOWS_JIS)
    return text


def _strictly(data: bytes, codec: str) -> str | None:
    try:
        return data.decode(codec)
    except UnicodeError, RuntimeError:  # the ISO 2022 codecs raise RuntimeError on some escapes
        return None


def _decode_damaged(data: bytes, codec: str) -> str:
    if codec == "utf-7":
        return _decode_unlabelled(data)
    if not codec.startswith("utf"):
        return data.decode("iso2022_jp_ext" if codec == "iso2022_jp_2" else codec, "replace")
    # These codecs are slow at each error, so they get a piece at a time.
    if codec in ("utf-16", "utf-32"):
        codec += "-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be"
    pieces = (data[at : at + CHUNK_BYTES] for at in range(0, len(data), CHUNK_BYTES))
    return "".join(codecs.iterdecode(pieces, codec, "replace"))


def _decode_single_bytes(data: bytes, codec: str) -> str:
    return codecs.charmap_decode(data, "strict", _character_table(codec))[0]


@cache
def _character_table(codec: str) -> str:
    return bytes(range(256)).decode(codec, "replace")


def _read_as_windows_jis(error: UnicodeError) -> tuple[str, int]:
    """Windows fills unused rows of JIS X 0208 (①, ㈱, 髙); Python knows them only in Shift JIS."""
    assert isinstance(error, UnicodeDecodeError)
    pair = error.object[error.start : error.start + 2]
    lowest = 0xA1 if error.encoding == "euc_jp" else 0x21
    if len(pair) == 2 and all(0 <= byte - lowest < 94 for byte in pair):
        row, cell = pair[0] - lowest, pair[1] - lowest
        lead, trail = divmod(row * 94 + cell, 188)
        shifted = bytes([lead + (0x81 if lead < 31 else 0xC1), trail + (0x40 if trail < 63 else 0x41)])
        return _strictly(shifted, "cp932") or "\ufffd", error.start + 2
    return "\ufffd", error.end


_WINDOWS_JIS = "postbay-windows-jis"
codecs.register_error(_WINDOWS_JIS, _read_as_windows_jis)
