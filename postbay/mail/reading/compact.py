"""A message's body at a size for a language model."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from postbay.mail.reading.layout import lay_out
from postbay.mail.reading.quotes import without_history
from postbay.mail.reading.tidy import LINK_MARK, tidy_lines

MAX_TEXT_CHARS = 5_000_000
MAX_TEXT_LINES = 500_000

_REMEMBERED_FROM_CHARS = 50_000

_URL = r"https?://[^\s<>\"\x01\u3000-\u303f\uff00-\uffef]++"
_LINK = re.compile(rf"{LINK_MARK.pattern}|<({_URL})>|\[({_URL})(?<=\])|({_URL})")
_TRAILING_PUNCTUATION = ".,;:!?'*"


@dataclass(slots=True)
class CompactBody:
    text: str
    source: Literal["html", "text", "none"]
    preheader: str | None = None
    quoted_chars_removed: int = 0
    links: list[str] = field(default_factory=list)  # `[n]` in the text is links[n - 1]
    image_count: int = 0
    incomplete: bool = False
    html_text: str | None = None  # as `html_to_text` gives it


def compact(body_text: str | None, body_html: str | None, subject: str | None = None) -> CompactBody:
    """HTML comes first: it is what a person would have seen. Callers may share the result."""
    is_long = len(body_html or body_text or "") >= _REMEMBERED_FROM_CHARS
    return (_remembered if is_long else _compact)(body_text, body_html, subject)


@lru_cache(maxsize=2)
def _remembered(body_text: str | None, body_html: str | None, subject: str | None) -> CompactBody:
    """So that reading a long body page by page lays it out once, not once for each page."""
    return _compact(body_text, body_html, subject)


def _compact(body_text: str | None, body_html: str | None, subject: str | None) -> CompactBody:
    body = CompactBody("", "none")
    urls: list[str] = []
    if body_html:
        page = lay_out(body_html)
        body = CompactBody(page.annotated, "html", page.preheader, 0, [], page.image_count, page.incomplete)
        urls, body.html_text = page.urls, page.text
    if body_text and not LINK_MARK.sub("", body.text).strip():
        kept = _within_limits(body_text)
        if text := tidy_lines(kept):
            body.text, body.source, body.incomplete = text, "text", len(kept) < len(body_text)
    own = without_history(body.text, subject)
    body.quoted_chars_removed = len(body.text) - len(own)
    numbers: dict[str, int] = {}
    body.text = _LINK.sub(_numberer(urls, numbers), own) if urls or "://" in own else own
    body.links = list(numbers)
    return body


def _within_limits(text: str) -> str:
    text = text[:MAX_TEXT_CHARS]
    if text.count("\n") < MAX_TEXT_LINES:
        return text
    return "\n".join(text.split("\n", MAX_TEXT_LINES)[:-1])


def _numberer(urls: list[str], numbers: dict[str, int]) -> Callable[[re.Match[str]], str]:
    def numbered(match: re.Match[str]) -> str:
        index, angled, squared, bare = match.groups()
        url = urls[int(index)] if index else angled or (squared[:-1] if squared else _trimmed(bare))
        rest = bare[len(url) :] if bare else ""
        return f"[{numbers.setdefault(url, len(numbers) + 1)}]{rest}"

    return numbered


def _trimmed(url: str) -> str:
    """Leaves to the sentence its punctuation and the brackets that it opened."""
    url = url.rstrip(_TRAILING_PUNCTUATION)
    for opening, closing in ("()", "[]"):
        if url.endswith(closing) and url.count(closing) > url.count(opening):
            url = url[:-1].rstrip(_TRAILING_PUNCTUATION)
    return url
