"""Content-Type and Content-Disposition: a value and its parameters (RFC 2045 and RFC 2231)."""

import re
from urllib.parse import unquote_to_bytes

from postbay.mail.charsets import decode_text

_GAP = r'(?:\([^()]*+\)|[\s"])*+'
_LEADING_VALUE = re.compile(rf'{_GAP}([^\s;()"/=,]*+)(?!=)(?:{_GAP}/{_GAP}([^\s;()",]*+))?')
# An unquoted value may hold spaces, as long as what follows them is not another parameter.
_PARAMETER = re.compile(
    r"""(?<![^\s;"),])([^\s;="(),]++)\s*+=\s*+
    (?:"((?:[^"\\]++|\\"(?!\s*+(?:;[^"=]*+=|;?\s*+$))|\\[^"]|\\)*+)"?
      |([^\s;]*+(?:\s++(?![\w*-]++=)[^\s;]++)*+))""",
    re.X,
)
_SECTION = re.compile(r"([^*]+)\*(?:(\d{1,4})(\*)?)?", re.A)
_QUOTED_PAIR = re.compile(r'\\(["\\])')
_COMMENT = re.compile(r"\([^()]*+\)")
_NAMES = ("name", "filename")


def parse_parameters(text: str) -> tuple[str, dict[str, str]]:
    """The value and the parameters' names are in lower case. Of repeated parameters the first counts."""
    leading = _LEADING_VALUE.match(text)
    value = "" if not leading else f"{leading[1]}/{leading[2]}" if leading[2] else leading[1]
    parameters: dict[str, str] = {}
    if "=" in text:
        for name, quoted, bare in _PARAMETER.findall(text, leading.end() if leading else 0):
            name = name.lower()
            if "\\" in quoted:
                quoted = _QUOTED_PAIR.sub(r"\1", quoted)
            elif "(" in bare and not name.startswith(_NAMES):
                bare = _COMMENT.sub("", bare).strip() or bare
            parameters.setdefault(name, quoted or bare)
        if "*" in text:
            parameters |= _joined_sections(parameters)
    return value.lower(), parameters


def _joined_sections(parameters: dict[str, str]) -> dict[str, str]:
    sections: dict[str, dict[int, tuple[bool, str]]] = {}
    for name, value in parameters.items():
        if section := _SECTION.fullmatch(name):
            is_encoded = section[2] is None or section[3] is not None
            sections.setdefault(section[1], {}).setdefault(int(section[2] or 0), (is_encoded, value))
    joined = {name: _join([found[n] for n in sorted(found)]) for name, found in sections.items()}
    return {name: value for name, value in joined.items() if value}


def _join(sections: list[tuple[bool, str]]) -> str:
    charset = None
    data: list[bytes] = []
    for is_encoded, value in sections:
        # Some senders repeat the charset in every section.
        if is_encoded and value.count("'") >= 2 and (not data or value.startswith(f"{charset}'")):
            charset, _, value = value.split("'", 2)
        data.append(unquote_to_bytes(value) if is_encoded else value.encode())
    return decode_text(b"".join(data), charset)
