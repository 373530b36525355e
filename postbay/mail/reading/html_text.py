"""The text of an HTML body: laid out for reading, or as quickly as possible for the search index."""

import re
from itertools import repeat

from postbay.mail.reading import markup
from postbay.mail.reading.layout import lay_out
from postbay.mail.reading.tidy import one_line

_MAX_STUB_CHARS = 600
# A plain part that only points at the HTML one: "view this in your browser", "enable HTML".
_STUB_WORDS = re.compile(
    r"html|browser|web ?version|view (?:\w+ ){0,3}online|(?:plain[ -])?text version|"
    r"(?:e-?mail|mail) (?:client|reader|program|software)|"
    r"navigateur|navegador|webbläsare|nettleser|selaim|przeglądar|prohlížeč|böngész|tarayıcı|"
    r"браузер|ブラウザ|浏览器|瀏覽器|브라우저"
)
_URL = re.compile(r"https?://\S+")
_SEPARATING = markup.BLOCKS | markup.CELLS | {"br", "img"}
_SEPARATORS = {spell(name): " " for name in _SEPARATING for spell in (str.lower, str.upper, str.title)}


def html_to_text(html: str) -> str:
    """Readable lines, without hidden text."""
    return lay_out(html).text


def plain_text(body_text: str | None, body_html: str | None, html_text: str | None = None) -> str:
    """The plain part if it is a real one, otherwise the HTML's readable lines, which a caller may have."""
    if not body_html or not may_be_stub(body_text):
        return body_text or ""
    return _fuller(body_text, html_to_text(body_html) if html_text is None else html_text)


def searchable_text(body_text: str | None, body_html: str | None) -> str:
    """Like `plain_text`, but HTML gives one line and its styles are not looked at."""
    if not body_html or not may_be_stub(body_text):
        return body_text or ""
    pieces, _ = markup.split(body_html, markup.TAG_NAMES)
    pieces[1::2] = map(_SEPARATORS.get, pieces[1::2], repeat(""))
    return _fuller(body_text, one_line(markup.unescape("".join(pieces))))


def may_be_stub(body_text: str | None) -> bool:
    if not body_text or body_text.isspace():
        return True
    if len(body_text) > 4 * _MAX_STUB_CHARS:
        return False
    prose = _URL.sub("", body_text).strip().lower()
    return len(prose) < _MAX_STUB_CHARS and (
        not any(map(str.isalnum, prose)) or _STUB_WORDS.search(prose) is not None
    )


def _fuller(possible_stub: str | None, html_text: str) -> str:
    """A short mail about browsers is no stub: its HTML starts with the same words."""
    plain = one_line(possible_stub or "")
    if plain and (not html_text or (len(html_text) <= len(plain) * 1.2 and plain[:20] in html_text)):
        return possible_stub or ""
    return html_text
