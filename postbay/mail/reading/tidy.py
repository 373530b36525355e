"""Removes characters that take room and show nothing."""

import re

# Stands for a link in laid-out HTML. A sender cannot forge it, as control characters are removed first.
LINK_MARK = re.compile("\x01(\\d+)\x02")

_CONTROLS = bytes([*range(9), 11, 12, *range(13, 32), 127])
_PRINTABLE_BLANKS = "\u034f\u115f\u1160\u2800\u3164\ufffc"
_INVISIBLE = re.compile(
    f"[{_PRINTABLE_BLANKS}\x80-\x9f\xad\u180e\u200b\u202a-\u202e\u2060-\u2064\ufeff\U000e0000-\U000e007f]"
)
# Joiners belong to the spelling in Persian, Indic scripts and emoji; elsewhere they, and
# marks of direction, are padding.
_IDLE_JOINERS = re.compile("[\u200c-\u200f](?<![^\\s\x00-\u05ff\u200c-\u200f].)[\u200c-\u200f]*")
_BLANK_LINES = re.compile(r"\n\n\n+")


def without_controls(text: str) -> str:
    data = text.encode("utf-8", "replace")
    kept = data.translate(None, _CONTROLS)
    return text if len(kept) == len(data) else kept.decode()


def without_invisible(text: str) -> str:
    return text if text.isascii() else _IDLE_JOINERS.sub("", _INVISIBLE.sub("", text))


def one_line(text: str) -> str:
    line = " ".join(text.split())
    if line.isascii() or (line.isprintable() and not any(map(line.__contains__, _PRINTABLE_BLANKS))):
        return line  # several times quicker than the patterns
    return " ".join(without_invisible(line).split())


def tidy_lines(text: str) -> str:
    """Keeps indentation, which carries meaning in plain text."""
    lines = without_invisible(without_controls(text)).replace("\xa0", " ").split("\n")
    return single_blank_lines("\n".join(map(str.rstrip, lines)))


def single_blank_lines(text: str) -> str:
    return _BLANK_LINES.sub("\n\n", text).strip("\n")
