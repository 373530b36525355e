"""Recognises the lines that mail clients put before a quoted or forwarded message."""

import re
from typing import NamedTuple

from postbay.mail.reading.languages import LANGUAGES, phrases
from postbay.mail.reading.phrases import any_phrase
from postbay.mail.reading.tidy import LINK_MARK

# No longer line is looked at, which also bounds the cost of every pattern here.
MAX_LINE_CHARS = 400
_MAX_WRAPPED_LINES = 4
_SHORTEST_WRAP = 58
_MAX_HEADER_LINES = 14

_WROTE = any_phrase(phrases("wrote"))
_ENGLISH = LANGUAGES["English"].wrote.split("|")
_ORIGINAL = phrases("original")
_FORWARDED = phrases("forwarded")
_HEADER_KINDS = {label: kind for kind in ("to", "subject", "date", "sender") for label in phrases(kind)}

_DATE = re.compile(
    r"(?<!\d)(?:(?:19|20|25|٢٠)\d\d|\d\d?[./-]\d\d?[./-]\d\d)(?!\d)|^On [A-Z][a-z]+, [A-Z][a-z]+ \d"
)
_TIME = re.compile(r"\d ?[:：h]\d\d(?!\d)|(?<![\d.])\d\d?\.\d\d(?!\.?\d)|\d[時时시]")
_ADDRESS = re.compile(r"@(?<=\w@)[\w-]+\.\w")
_BRACKETED_ADDRESS = re.compile(r"@[\w.-]++ ?[>)\]]")
_NAMED_ADDRESS = re.compile(r"(?<!\S)([^\s<]*+) ?< ?[^\s@]++@\S+ ?>$")
_HEADER = re.compile(r"[\s*]*+([^:：*]{1,20}+)\*?[:：](.*)")
_SENTENCE_END = re.compile(r"[!?。]|[^\W\d_]{5}\. +[A-Z]")
_GLUED_ON = re.compile(r"(?:-{2,}+ ?| )On (?=[A-Z][a-z]{2,8},? |\d)")
_OTHER_ENGLISH = re.compile(  # Horde, SeaMonkey and Notes
    r"Quoting [^<]{0,80}<\S+@\S+>:|(?!We )(?:[A-Z<][^ ]+ ){1,5}wrote on [\d/.: -]+(?:[AP]M)?:"
)
_NAME_PARTICLES = frozenset({"van", "von", "der", "den", "de", "da", "di", "la", "via", "from", "at", "am"})
_DECORATION = " \t\xa0-_=*—–\u200e\u200f\u202a\u202b\u202c\ufeff"
_RULES = ("--", "__", "==", "——")
_COLONS = (":", "：")
_NOISE = re.compile(f" ?{LINK_MARK.pattern}|[\u200e\u200f\u202a-\u202e]")


class Attribution(NamedTuple):
    first_line: int
    certain: bool  # so clearly a client's line that what follows is history even without `>`
    own_text: str = ""  # the end of the reply, on the same line


def is_forward_marker(line: str) -> bool:
    title = _title(line)
    return title in _FORWARDED or ("--" in line and title.startswith(("forwarded by ", "forwarded message ")))


def is_original_marker(line: str) -> bool:
    # Samsung's plain text goes on with the header block on the same line.
    title = _title(line).partition("--")[0].strip()
    return line.lstrip().startswith(_RULES) and title in _ORIGINAL


def is_rule(line: str) -> bool:
    return len(line.strip()) > 2 and not line.strip(_DECORATION)


def _title(line: str) -> str:
    # Lower-casing the Turkish İ leaves a combining dot.
    return line[:MAX_LINE_CHARS].strip(_DECORATION + ":：").lower().replace("\u0307", "")


def _header(line: str) -> tuple[str | None, str]:
    match = _HEADER.match(_clean(line))
    return (_HEADER_KINDS.get(match[1].strip().lower()), match[2]) if match else (None, "")


def header_block_end(lines: list[str], first: int) -> int | None:
    """The line after a From, Sent, To, Subject block that starts at `first`."""
    label = lines[first][:40].replace("：", ":").partition(":")[0]
    if label.strip(_DECORATION).lower() not in _HEADER_KINDS:
        return None
    values: dict[str, str] = {}
    end = first
    for index in range(first, min(first + _MAX_HEADER_LINES, len(lines))):
        kind, value = _header(lines[index])
        if kind and kind not in values:
            values[kind], end = value, index + 1
        elif index - end >= 3 or (index == first + 1 and kind in values):
            break
    # A timetable has no address or subject, a contact form or a memo no time of day.
    if "sender" not in values or not _TIME.search(values.get("date", "")):
        return None
    return end if "subject" in values or _ADDRESS.search(values["sender"]) else None


def subject_in(block: list[str]) -> str | None:
    return next((value for kind, value in map(_header, block) if kind == "subject"), None)


def attribution_ending_at(lines: list[str], last: int) -> Attribution | None:
    """An "On ..., someone wrote:", which the client may have wrapped over several lines."""
    line = _clean(lines[last])
    if not line or len(lines[last]) > MAX_LINE_CHARS:
        return None
    joined, first = line, last
    while len(joined) <= MAX_LINE_CHARS:
        if found := _dated(joined, first):
            return found._replace(own_text=_as_written(found.own_text, lines[first : last + 1]))
        first -= 1
        if first < 0 or last - first >= _MAX_WRAPPED_LINES or not _was_wrapped(lines[first], joined):
            break
        joined = f"{_clean(lines[first])} {joined}"
    return _undated(line, last)


def _clean(line: str) -> str:
    return " ".join(_NOISE.sub("", line[: MAX_LINE_CHARS + 1]).split())


def _as_written(own_text: str, lines: list[str]) -> str:
    """What stands before the attribution's "On", with the links that `_clean` took out."""
    if not own_text:
        return ""
    pieces = " ".join(lines).split("On")
    return "On".join(pieces[: own_text.count("On") + 1]).rstrip().rstrip("- ")


def _was_wrapped(line: str, rest: str) -> bool:
    line = line.rstrip()
    if not line or line.startswith(">") or (line.endswith((".", "!", "?")) and not line.endswith("m.")):
        return False
    broke_at_address = line.endswith(("<", ">")) or rest.startswith(("<", ">"))
    name_or_verb_follows = bool(_DATE.search(line[:MAX_LINE_CHARS]) and _TIME.search(line[:MAX_LINE_CHARS]))
    return broke_at_address or name_or_verb_follows or len(line) + len(rest.split()[0]) >= _SHORTEST_WRAP


def _dated(text: str, first: int) -> Attribution | None:
    date = _DATE.search(text)
    if not date:
        return None
    own_text = ""
    glued = _GLUED_ON.search(text, 0, date.start() + 1)
    if glued and not text.lstrip(_DECORATION).startswith("On "):
        own_text, text = text[: glued.start()].rstrip("- "), text[glued.end() - 3 :]
    bare = text.strip(_DECORATION)
    announces = bare.endswith(_COLONS) or (text.endswith(_RULES) and text.startswith(_RULES))
    bare = bare.rstrip(_DECORATION + ":：")
    address, time = _ADDRESS.search(bare), _TIME.search(bare)
    if _is_prose(bare, bool(address)):
        return None
    lower = bare.lower()
    verb = _verb(lower)
    if verb is None:
        # Gmail and Yandex leave the verb out in some languages.
        named = _NAMED_ADDRESS.search(bare)
        certain = bool(named and announces and time and (not named[1].islower() or "@" in named[1]))
        return Attribution(first, certain, own_text) if named else None
    ends_with_verb = verb.end() == len(lower)
    if not (announces or address or ends_with_verb):
        return None
    bracketed = _BRACKETED_ADDRESS.search(bare)
    if address or _is_named(bare, verb):
        certain = bool((time or bracketed) if announces else (time and bracketed and ends_with_verb))
        return Attribution(first, certain, own_text)
    return Attribution(first, False, own_text) if time else None


def _verb(lower: str) -> re.Match[str] | None:
    """An English client ends with its verb; "I wrote to ..." is a person."""
    verbs = _WROTE.finditer(lower)
    return next((verb for verb in verbs if verb[0] not in _ENGLISH or verb.end() == len(lower)), None)


def _is_prose(text: str, has_address: bool) -> bool:
    """A client starts with the date or the name, after a few words at most."""
    lead = re.split(r"[\d<@]", text, maxsplit=1)[0]
    if _SENTENCE_END.search(lead):
        return True
    return sum(word.islower() for word in lead.split()) > (4 if has_address else 3)


def _is_named(text: str, verb: re.Match[str]) -> bool:
    """Tells "Support wrote" from "the customer wrote"."""
    after = text[verb.end() :].split()
    neighbour = after[-1:] or text[: verb.start()].split()[-1:]
    return bool(neighbour) and not neighbour[0].islower()


def _undated(line: str, index: int) -> Attribution | None:
    if _OTHER_ENGLISH.fullmatch(line):
        return Attribution(index, False)
    ruled = line.startswith(_RULES) and line.endswith(_RULES)
    bare = line.strip(_DECORATION)
    if not (ruled or bare.endswith(_COLONS)):
        return None
    bare = bare.rstrip(_DECORATION + ":：")
    verb = _verb(bare.lower())
    if verb is None or _SENTENCE_END.search(bare):
        return None
    name = f"{bare[: verb.start()]} {bare[verb.end() :]}".split()
    plain_words = [word for word in name if word.islower() and word not in _NAME_PARTICLES]
    if not name or len(name) > 8 or sum("@" not in word for word in plain_words) > (len(name) == 1):
        return None
    return Attribution(index, ruled)
