"""Values as text for a terminal. Nothing that comes out of here can move the cursor or reorder a line."""

import json
import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from postbay.logs import printable

_SPACES = re.compile(r"[^\S \x1c-\x1f\x85]")
_PADDING = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
# Persian, Indic scripts and emoji need joiners. Among Latin letters they can only disguise a word.
_NEEDED_JOINER = re.compile("(?<=[^\0-\u05ff])([\u200c\u200d])")
_LONE_JOINERS = re.compile("(?<![^\0-\u05ff])[\u200c\u200d]+")


def line(text: str) -> str:
    """Control and direction characters are shown as escapes, such as \\x1b."""
    return text if text.isprintable() else " ".join(map(_word, _SPACES.sub(" ", text).split(" ")))


def _word(word: str) -> str:
    if "@" in word:  # an address is shown for what it is
        return printable(word)
    pieces = _NEEDED_JOINER.split(_LONE_JOINERS.sub("", _PADDING.sub("", word)))
    return "".join(piece if is_joiner % 2 else printable(piece) for is_joiner, piece in enumerate(pieces))


def paragraphs(text: str) -> str:
    return "\n".join(line(one.expandtabs()) for one in re.split(r"\r?\n", text.rstrip()))


def as_json(value: object, indent: int | None = 2) -> str:
    return json.dumps(value, indent=indent)  # ASCII only, which makes it safe to print


def is_address(value: object) -> bool:
    return isinstance(value, dict) and value.keys() == {"address", "name"}


def cell(name: str, value: Any) -> str:
    """A field's value on one line."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(cell(name, one) for one in value)
    if is_address(value):  # without the name, which the sender is free to make up
        return printable(value["address"])
    if isinstance(value, dict):
        known = {inner: text for inner, one in value.items() if (text := cell(inner, one))}
        return " ".join(f"{line(inner)}={text}" for inner, text in known.items())
    if name.endswith("_at") or name in ("timestamp", "start"):
        with suppress(ValueError, OverflowError, TypeError):
            return datetime.fromisoformat(value).astimezone().strftime("%Y-%m-%d %H:%M:%S")
    return line(f"{value:.10g}" if isinstance(value, float) else str(value))
