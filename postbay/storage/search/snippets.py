"""The piece of a message's text that is shown in a list."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from postbay.mail.reading.tidy import without_invisible
from postbay.storage.search.query import Term
from postbay.storage.search.words import is_unspaced, plain

SNIPPET_CHARS = 200
_LEAD_CHARS = 60
_BLOCK_CHARS = 2000
_OPENING_CHARS = 10 * SNIPPET_CHARS
_LONG_URL = re.compile(r"(https?://[^\s/]{1,100}+/)[^\s<>()\[\]]{60,}+")


def opening(text: str) -> str:
    start = _LONG_URL.sub(r"\1…", without_invisible(text.lstrip()[:_OPENING_CHARS]))
    return " ".join(start.split(maxsplit=SNIPPET_CHARS // 2)[: SNIPPET_CHARS // 2])[:SNIPPET_CHARS]


def around_match(text: str, terms: Sequence[Term]) -> str | None:
    """The text around the first place where one of the terms stands, if any does."""
    patterns = [_pattern(term) for term in terms if not term.excluded and term.field in (None, "body")]
    if not patterns:
        return None
    wanted = re.compile("|".join(patterns))
    for start in range(0, len(text), _BLOCK_CHARS):
        block = text[start : start + _BLOCK_CHARS + SNIPPET_CHARS]
        if found := wanted.search(block.lower() if block.isascii() else plain(block)):
            return _excerpt(text, start + _place_before_folding(block, found.start()))
    return None


def _pattern(term: Term) -> str:
    if is_unspaced(term.words[0]):
        return re.escape(term.words[0])
    spaced = [re.escape(word) for word in term.words if not is_unspaced(word)]
    first = spaced[0]
    # The look-behind follows the word, so that the search can skip ahead to its first letter.
    return r"[\W_]{1,9}".join([f"{first}(?<![a-z0-9]{first})", *spaced[1:]])


def _place_before_folding(block: str, place: int) -> int:
    if block.isascii():
        return place
    return bisect_left(range(len(block)), place, key=lambda end: len(plain(block[:end])))


def _excerpt(text: str, place: int) -> str:
    if place <= _LEAD_CHARS:
        return opening(text)
    word_start = text.find(" ", place - _LEAD_CHARS, place)
    start = word_start if word_start >= 0 else place - _LEAD_CHARS
    return "…" + opening(text[start : start + _OPENING_CHARS])
