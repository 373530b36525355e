"""Cuts HTML into tags and text, in linear time.

A conforming tree builder is quadratic in nesting depth, attribute count and unclosed formatting
elements, so a small message can cost it seconds and gigabytes. Reading needs no tree.
"""

import html as entities
import re

MAX_HTML_CHARS = 8_000_000
MAX_TAGS = 400_000
MAX_ENTITIES_AND_LINES = 1_000_000

_TAGS_AT_ONCE = 20_000  # no other thread runs during one split


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PARAGRAPHS = words("p h1 h2 h3 h4 h5 h6 blockquote pre hr")
CELLS = words("td th")
BLOCKS = PARAGRAPHS | words(
    "address article aside caption center dd details div dl dt fieldset figcaption figure footer form "
    "header legend li main nav ol option section summary table tbody tfoot thead tr ul"
)

# Every alternative matches once begun, if need be up to the end, so nothing is scanned twice.
_NAME = r"[a-zA-Z][^\s/>]*+"
_ATTRIBUTES = r"""(?:=\s*+"[^"]*+"|[^>=]++|=\s*+'[^']*+'|=)*+"""
_COMMENT = r"!(?=--)(?:[^-]++|-(?!->))*+(?:-->)?|[!?/][^>]*+>?"


def _raw_text(name: str) -> str:
    return rf"(?i:{name})(?=[\s>])(?:[^<]++|<(?!/(?i:{name})))*+"


_STYLE = _raw_text("style")
_UNSHOWN = "|".join(map(_raw_text, ("script", "title", "iframe")))
# Splitting gives: text, style sheet, tag, text, ...
SHEETS_AND_TAGS = re.compile(
    rf"<(?:(?=[sStTiI][tTcCiIfF])(?:({_STYLE})|{_UNSHOWN})|(/?{_NAME}{_ATTRIBUTES})>?|{_COMMENT})"
)
# Splitting gives: text, tag name, text, ...
TAG_NAMES = re.compile(
    rf"<(?:(?=[sStTiI][tTcCiIfF])(?:{_STYLE}|{_UNSHOWN})|/?({_NAME}){_ATTRIBUTES}>?|{_COMMENT})"
)
TAG_NAME = re.compile(rf"/?({_NAME})")

_ATTRIBUTE = re.compile(r"""([^\s=/]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
_MAX_ATTRIBUTE_CHARS = 100_000
_DATA_URL = re.compile(r";base64,[A-Za-z0-9+/=\n]{1000,}+")
_ALLOWED = re.compile(rf"(?:[^&\n]*+[&\n]){{{MAX_ENTITIES_AND_LINES}}}+")
_OVERLONG_NUMBER = re.compile(r"&#\d{20,}+;?")  # int() refuses very long numbers
_CLOSED_ENTITY = re.compile(r"&#?\w{1,32};")


def split(html: str, pattern: re.Pattern[str]) -> tuple[list[str], bool]:
    """The pieces of `html` within the limits, and whether some of it lay past them."""
    if len(html) > MAX_HTML_CHARS:
        html = _DATA_URL.sub("", html)
    kept = html[:MAX_HTML_CHARS]
    if kept.count("&") + kept.count("\n") >= MAX_ENTITIES_AND_LINES and (allowed := _ALLOWED.match(kept)):
        kept = allowed[0]
    pieces = [kept]
    for _ in range(MAX_TAGS // _TAGS_AT_ONCE):
        more = pattern.split(pieces.pop(), _TAGS_AT_ONCE)
        pieces += more
        if len(more) <= _TAGS_AT_ONCE * (pattern.groups + 1):
            return pieces, len(kept) < len(html)
    pieces[-1] = ""
    return pieces, True


def unescape(text: str) -> str:
    if "&" not in text:
        return text
    if "&#" in text:
        text = _OVERLONG_NUMBER.sub("\ufffd", text)
    return entities.unescape(text.replace("&nbsp;", "\xa0").replace("&zwnj;", "\u200c"))


def attributes(source: str) -> dict[str, str]:
    """Of two attributes with one name the first counts. `&copy=1` in a URL is no entity."""
    found = {}
    for name, double, single, bare in reversed(_ATTRIBUTE.findall(source, 0, _MAX_ATTRIBUTE_CHARS)):
        value = double or single or bare
        found[name.lower()] = _CLOSED_ENTITY.sub(_entity, value) if "&" in value else value
    return found


def _entity(match: re.Match[str]) -> str:
    return entities.unescape(match[0])
