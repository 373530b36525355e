"""Takes quoted history out of a message's text. In doubt, text stays."""

import re
from dataclasses import dataclass

from postbay.mail.reading.attributions import (
    MAX_LINE_CHARS,
    attribution_ending_at,
    header_block_end,
    is_forward_marker,
    is_original_marker,
    is_rule,
    subject_in,
)
from postbay.mail.reading.languages import ANSWER_WORDS, COLOURS, phrases
from postbay.mail.reading.phrases import any_phrase
from postbay.mail.reading.subjects import Kind, are_unrelated, kind_of

# Past these limits a message is left as it is.
MAX_LINES = 200_000
MAX_CANDIDATE_LINES = 5_000

_MAX_GREETING_CHARS = 30
_HINT_CHARS = 600
_SHORTEST_BARE_QUOTE = 3  # lines
_LOOK_BELOW = any_phrase(phrases("look_below") - set(COLOURS.split("|")))
_COLOUR = any_phrase(COLOURS.split("|"))
_ANSWER_WORD = re.compile(rf"\b(?:{ANSWER_WORDS})")
# ">From" is an mbox's escape, ">= 3" and ">5%" are comparisons.
_QUOTED = re.compile(r" {0,3}>(?!From |=|\d+ ?%)")
_SIGNATURE_START = re.compile(r"-- ?$|_{10}|Sent from |Get Outlook ")
_COLONS = (":", "：")


@dataclass(slots=True)
class _Quote:
    start: int  # with its attribution
    end: int
    attributed: bool
    marked: bool = True  # by `>`; otherwise it is known only by what introduces it
    own_text: str = ""


def without_history(text: str, subject: str | None) -> str:
    """`text` itself if there is nothing to remove, or if nothing would be left."""
    kind = kind_of(subject, text)
    # In Outlook's mail only the subject tells a forward from a reply.
    if kind == "forward" or text.count("\n") > MAX_LINES or (kind == "new" and ">" not in text):
        return text
    lines = text.split("\n")
    history = _history(lines, _find_quotes(lines, subject), kind)
    if not history:
        return text
    for quote in reversed(history):
        _remove(lines, quote)
    kept = "\n".join(lines)
    return kept if kept.strip() else text


def _find_quotes(lines: list[str], subject: str | None) -> list[_Quote]:
    quotes: list[_Quote] = []
    index = floor = candidates = 0  # no attribution starts before line `floor`
    while index < len(lines):
        line = lines[index]
        quote = None
        if ">" in line and _QUOTED.match(line) and not _closes_address(lines, index):
            quote = _marked_quote(lines, index, floor)
            if quote is None:
                break
        elif len(line) <= MAX_LINE_CHARS and (":" in line or "--" in line or "：" in line):
            if is_forward_marker(line):
                break
            quote = _introduced_quote(lines, index, subject)
        else:
            index += 1
            continue
        candidates += 1
        if candidates > MAX_CANDIDATE_LINES:
            return []
        index += 1
        if quote:
            quote.start = max(quote.start, floor)
            quotes.append(quote)
            index = floor = quote.end
    return quotes


def _closes_address(lines: list[str], index: int) -> bool:
    """A wrapped attribution may go on with the `>` that ends its address."""
    before = "".join(lines[max(index - 2, 0) : index])[-MAX_LINE_CHARS:]
    return "@" in before and before.rfind("<") > before.rfind(">") and lines[index].rstrip().endswith(":")


def _marked_quote(lines: list[str], first: int, floor: int) -> _Quote | None:
    """The run of `>` lines from `first`, or None if it is a forwarded message."""
    end = _end_of_marked(lines, first)
    above = _previous_filled(lines, first)
    if above >= floor and (found := attribution_ending_at(lines, above)):
        return _Quote(found.first_line, end, True, own_text=found.own_text)
    # Apple Mail and Yahoo put the introduction inside the quote.
    inner = [each for line in lines[first : min(end, first + 20)] if (each := line.lstrip("> \t"))]
    if inner and is_forward_marker(inner[0]):
        return None
    attributed = bool(inner) and (
        is_original_marker(inner[0])
        or header_block_end(inner, 0) is not None
        or any(attribution_ending_at(inner, last) for last in range(min(len(inner), 2)))
    )
    return _Quote(first, end, attributed)


def _end_of_marked(lines: list[str], first: int) -> int:
    end = first + 1
    for index in range(end, len(lines)):
        line = lines[index]
        if line[:1] == ">" or _QUOTED.match(line):
            end = index + 1
        elif line.strip():
            break
    return end


def _introduced_quote(lines: list[str], index: int, subject: str | None) -> _Quote | None:
    """History that a separator, a header block or an attribution at `index` announces."""
    start, own_text = index, ""
    if is_original_marker(lines[index]):
        below = _next_filled(lines, index + 1)
        body = (header_block_end(lines, below) if below < len(lines) else None) or below
    elif end := header_block_end(lines, index):
        is_ruled_off = index > 0 and is_rule(lines[index - 1])
        if not is_ruled_off and are_unrelated(subject, subject_in(lines[index:end])):
            return None  # some other message, pasted in
        body = end
    elif lines[index].rstrip(" \t\xa0*\u200e\u200f\u202c").endswith((*_COLONS, "--", " wrote")):
        found = attribution_ending_at(lines, index)
        if not (found and found.certain):
            return None
        start, own_text, body = found.first_line, found.own_text, index + 1
    else:
        return None
    body = _next_filled(lines, body)
    if body < len(lines) and _QUOTED.match(lines[body]):
        return _Quote(start, _end_of_marked(lines, body), True, own_text=own_text)
    return _Quote(start, len(lines), True, marked=False, own_text=own_text)


def _history(lines: list[str], quotes: list[_Quote], kind: Kind) -> list[_Quote]:
    """The quotes at the end that nothing answers, or the single one that a reply stands around."""
    if len(quotes) == 1 and _is_answered(lines, quotes[0], len(lines)):
        return quotes if _is_whole_message(lines, quotes[0]) else []
    count, end = len(quotes), len(lines)
    first_attributed = next((index for index, quote in enumerate(quotes) if quote.attributed), 0)
    while count:
        quote = quotes[count - 1]
        if _is_answered(lines, quote, end) or _is_content(lines, quote, kind, is_first=count == 1):
            break
        if count <= first_attributed:
            break  # it stands in the writer's own text, above the history
        count, end = count - 1, quote.start
    return quotes[count:]


def _is_answered(lines: list[str], quote: _Quote, end: int) -> bool:
    below = _next_filled(lines, quote.end)
    return below < end and not _SIGNATURE_START.match(lines[below])


def _is_whole_message(lines: list[str], quote: _Quote) -> bool:
    """Tells a quote above a bottom reply, or below a top reply, from one that an answer picks up."""
    above = "\n".join(lines[: quote.start]).strip()
    is_greeting = len(above) <= _MAX_GREETING_CHARS and above.endswith((",", "!"))
    return quote.attributed and not (is_greeting or above.endswith(_COLONS) or _points_below(above))


def _is_content(lines: list[str], quote: _Quote, kind: Kind, is_first: bool) -> bool:
    """Whether the writer shows this quote on purpose, or has typed into it."""
    above = _previous_filled(lines, quote.start)
    if is_first and _points_below("\n".join(lines[max(above - 200, 0) : above + 1])):
        return True
    if quote.attributed and quote.marked:
        return False
    # A form's message, a notified comment or a forward under a new subject looks just like history.
    if kind == "new" or (above >= 0 and lines[above].rstrip().endswith(_COLONS)):
        return True
    if quote.attributed:
        return False
    is_prompt = lines[quote.start].startswith(">>> ")
    return is_prompt or (is_first and quote.end - quote.start < _SHORTEST_BARE_QUOTE)


def _points_below(text: str) -> bool:
    hint = text[:_HINT_CHARS].lower()
    prose = hint.replace("\n", " ")
    if _LOOK_BELOW.search(prose):
        return True
    # "My answers are in blue" or just "In blue", but not "Do you have it in blue?"
    return bool(_COLOUR.search(prose)) and (
        bool(_ANSWER_WORD.search(prose)) or any(map(_COLOUR.match, hint.split("\n")))
    )


def _remove(lines: list[str], quote: _Quote) -> None:
    start = quote.start
    above = _previous_filled(lines, start)
    while above >= 0 and not quote.own_text and (is_rule(lines[above]) or is_original_marker(lines[above])):
        start, above = above, _previous_filled(lines, above)
    end = _next_filled(lines, quote.end)
    gap = [""] if above >= 0 and end < len(lines) else []
    lines[start if quote.own_text else above + 1 : end] = [quote.own_text, *gap] if quote.own_text else gap


def _previous_filled(lines: list[str], index: int) -> int:
    index -= 1
    while index >= 0 and not lines[index].strip():
        index -= 1
    return index


def _next_filled(lines: list[str], index: int) -> int:
    while index < len(lines) and not lines[index].strip():
        index += 1
    return index
