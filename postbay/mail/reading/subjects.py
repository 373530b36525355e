"""What a subject says about the quotes in its message."""

import re
from typing import Literal

from postbay.mail.reading.languages import REPLY_PREFIXES, phrases

Kind = Literal["reply", "forward", "new", "unknown"]

_MAX_CHARS = 300
_REPLIES = frozenset(REPLY_PREFIXES.split("|"))
_FORWARDS = phrases("forward_prefix")
_PREFIXES = _REPLIES | _FORWARDS
# Gateways and help desks put words of their own first: "EXTERNAL: [Case 5] Re[2]: ...".
_PREFIX = re.compile(rf"(?<!\w)({'|'.join(sorted(_PREFIXES))})\.?(?:[\[(]\d+[\])])?\s?[:：]")
_WORD = re.compile(r"\w+")


def kind_of(subject: str | None, text: str) -> Kind:
    if not subject:
        return "unknown"
    prefix = _PREFIX.search(_lower(subject))
    if prefix is None:
        return "new"
    # "VS" forwards in Danish and Norwegian, but answers in Finnish.
    return "reply" if prefix[1] in _REPLIES or (prefix[1] == "vs" and "Lähettäjä:" in text) else "forward"


def are_unrelated(one: str | None, other: str | None) -> bool:
    first, second = (set(_WORD.findall(_lower(each or ""))) - _PREFIXES for each in (one, other))
    # Any two subjects may share a "your" or an "order".
    return bool(first and second) and 2 * len(first & second) <= min(len(first), len(second))


def _lower(subject: str) -> str:
    # Lower-casing the Turkish İ leaves a combining dot.
    return subject[:_MAX_CHARS].lower().replace("\u0307", "")
