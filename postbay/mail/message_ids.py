"""Message-ID, In-Reply-To and References (RFC 5322 section 3.6.4). Ids lose their angle brackets."""

import re

from postbay.mail.domains import bounded_key
from postbay.mail.limits import MAX_VALUE_CHARS
from postbay.mail.words import decode_words

_BRACKETED = re.compile(r"<([^<>]++)>")
# Old clients add a phrase or comment, which may hold the address of the person answered.
_BRACKETED_OUTSIDE_REMARKS = re.compile(r'<([^<>]++)>|\([^()]*+\)|"[^"]*+"')
_BARE = re.compile(r"[^\s<>,;]+")


def parse_ids(text: str) -> list[str]:
    if text.startswith("=?"):
        text = decode_words(text)
    ids = _BRACKETED_OUTSIDE_REMARKS.findall(text) if "(" in text or '"' in text else _BRACKETED.findall(text)
    if not any(ids):
        words = _BARE.findall(text)
        ids = words if len(words) == 1 else [word for word in words if "@" in word]
    # Long ids get folded in the middle.
    joined = (bounded_key("".join(each.split())[:MAX_VALUE_CHARS]) for each in ids)
    return [each for each in dict.fromkeys(joined) if each]


def first_id(text: str) -> str | None:
    if (only := _BRACKETED.fullmatch(text)) and " " not in text and "\t" not in text:
        return bounded_key(only[1][:MAX_VALUE_CHARS])
    return next(iter(parse_ids(text)), None)
