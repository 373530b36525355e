"""A message's header fields, byte for byte as signatures cover them."""

import re
from collections.abc import Iterable

from postbay.auth.body import with_crlf
from postbay.mail.headers import message_start
from postbay.mail.model import Raw

MAX_HEAD_BYTES = 512 * 1024

Field = tuple[bytes, bytes]  # the name as written; the value with its folds and its last CRLF

_EMPTY_LINE = re.compile(rb"\n\r?\n")
_FIELD = re.compile(rb"(?:(([!-9;-~]++)[ \t]*+):)?(.*+(?:\n[ \t].*+)*+\n)")  # without a name, no field
_MBOX_LINE = re.compile(rb"From [^\s:][^\r]*\r\n")
_COMMENT_SYNTAX = re.compile(r'\\.|["()]', re.DOTALL)


class Head:
    """Everything up to the first empty line, read past any malformed line."""

    def __init__(self, raw: Raw) -> None:
        end, self.body_start = _find_end(raw)
        self.too_large = end > MAX_HEAD_BYTES
        self.text = with_crlf(raw[: min(end, MAX_HEAD_BYTES)])
        # Mail programs disagree on where such a header ends, and so on what the body is.
        self.malformed = self.text.count(b"\r") != self.text.count(b"\n")
        self._fields: dict[bytes, list[Field]] = {}
        lines = self.text if self.text.endswith(b"\n") or not self.text else self.text + b"\r\n"
        for number, (written, name, value) in enumerate(_FIELD.findall(lines)):
            if name:
                self._fields.setdefault(name.lower(), []).append((written, value))
            elif number or not (_MBOX_LINE.fullmatch(value) and message_start(raw)):
                # An mbox line is excused only if the parser skips it too, and so reads the same fields.
                self.malformed = True

    def all(self, name: bytes) -> list[Field]:
        """The fields with this lower-case name, from the top."""
        return self._fields.get(name, [])

    def select(self, names: Iterable[bytes]) -> list[Field]:
        """The fields that a signature's h= stands for: each name takes the lowest left (RFC 6376 §5.4.2)."""
        taken: dict[bytes, int] = {}
        selected = []
        for name in filter(self._fields.__contains__, names):
            fields = self._fields[name]
            count = taken[name] = taken.get(name, 0) + 1
            if count <= len(fields):
                selected.append(fields[-count])
        return selected


def _find_end(raw: Raw) -> tuple[int, int]:
    """Where the header ends and where the body starts."""
    for line_end in (b"\r\n", b"\n"):
        if raw[: len(line_end)] == line_end:
            return 0, len(line_end)
    if empty_line := _EMPTY_LINE.search(raw, 0, MAX_HEAD_BYTES + 2):
        return empty_line.start() + 1, empty_line.end()
    return len(raw), len(raw)


def bare_text(value: str) -> str:
    """A field's value without its comments and quoted strings. One that is never closed stays."""
    kept = []
    start = depth = 0
    quoted = False
    for token in _COMMENT_SYNTAX.finditer(value):
        was_bare = not (quoted or depth)
        if token[0] == '"' and not depth:
            quoted = not quoted
        elif token[0] == "(" and not quoted:
            depth += 1
        elif token[0] == ")" and depth:
            depth -= 1
        is_bare = not (quoted or depth)
        if was_bare and not is_bare:
            kept.append(value[start : token.start()])
            start = token.start()
        elif is_bare and not was_bare:
            start = token.end()
    return " ".join([*kept, value[start:]])
