"""Makes a message's HTML fit to show. The frame's sandbox and content policy stand behind this.

Also a program, for HTML that could be costly: JSON with the arguments of `clean` in, the page out.
"""

import json
import re
import resource
import sys
from html import escape
from urllib.parse import unquote

import nh3

from postbay.mail.reading import markup

_CHILD_SECONDS = 5
_CHILD_MEMORY_BYTES = 512 << 20

_TAGS = nh3.ALLOWED_TAGS | markup.words("address big font label main section style tfoot")
_DROPPED_WHOLE = markup.words("script title iframe noembed noframes textarea select svg")
_BODY_ATTRIBUTES = markup.words("background bgcolor class dir id lang link style text")
_ATTRIBUTES = {
    "*": set(
        _BODY_ATTRIBUTES
        | markup.words(
            "align alt border bordercolor cellpadding cellspacing clear color colspan face height hidden "
            "hspace nowrap role rowspan size span start title type valign vspace width"
        )
    ),
    "a": {"href"},
    "area": {"href", "coords", "shape"},
    "img": {"src", "usemap"},
    "map": {"name"},
}
_NEW_TAB = {"target": "_blank"}
_LINK = re.compile(r"\s*+(?:https?|mailto|tel):", re.IGNORECASE)
_REMOTE = re.compile(r"(?:https?:)?//", re.IGNORECASE)
_CSS_URL = re.compile(r"""url\(\s*+("[^"]*+"?|'[^']*+'?|[^)]*+)\s*+\)?""", re.IGNORECASE)
# In this mode, which newsletters are written for, pictures in neighbouring cells meet without a gap.
_DOCTYPE = '<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Transitional//EN">'
_DEFAULTS = (
    "html{background:#fff;color:#1c1e21}"
    "body{margin:16px;font:15px system-ui,sans-serif;overflow-wrap:break-word}"
    "img{max-width:100%;object-fit:contain}td img{max-width:none}pre{white-space:pre-wrap}"
    "blockquote[type=cite]{margin:1em 0;padding:0 1em;border-left:2px solid #ccc}"
)


class _Pictures:
    def __init__(self, inline: dict[str, str], allow_remote: bool) -> None:
        self._inline = inline
        self._allow_remote = allow_remote

    def source(self, url: str) -> str | None:
        url = url.strip()
        if url[:4].lower() == "cid:":  # RFC 2392
            return self._inline.get(unquote(url[4:]).strip("<>").lower())
        if _REMOTE.match(url):
            return ("https:" if url[0] == "/" else "") + url if self._allow_remote else None
        return url if url[:11].lower() == "data:image/" else None

    def in_css(self, css: str) -> str:
        def rewritten(match: re.Match[str]) -> str:
            url = match[1].strip("\"' ")
            source = self.source(url)
            return match[0] if source == url else f"url({json.dumps(source)})" if source else "none"

        return _CSS_URL.sub(rewritten, css)

    def attribute(self, _: str, name: str, value: str) -> str | None:
        if name == "href":
            return value if _LINK.match(value) else None
        if name in ("src", "background"):
            return self.source(value)
        return self.in_css(value) if name == "style" else value


def clean(html: str, inline: dict[str, str], allow_remote: bool) -> str:
    """A whole page. `inline` gives the path of each picture by its Content-ID in lower case."""
    pictures = _Pictures(inline, allow_remote)
    outer: dict[str, str] = {}  # nh3 reads a fragment, and would lose what <html> and <body> say

    def prepared(match: re.Match[str]) -> str:
        sheet, tag = match.groups()
        if tag and tag[:5].lower().rstrip() in ("html", "body"):
            outer.update(markup.attributes(tag[4:]))
        return pictures.in_css(match[0]) if sheet else match[0]

    body = nh3.clean(
        markup.SHEETS_AND_TAGS.sub(prepared, html),
        tags=_TAGS,
        clean_content_tags=set(_DROPPED_WHOLE),
        attributes=_ATTRIBUTES,
        attribute_filter=pictures.attribute,
        set_tag_attribute_values={"a": _NEW_TAB, "area": _NEW_TAB},
        url_schemes={"http", "https", "mailto", "tel", "cid", "data"},
    )
    kept = {name: pictures.attribute("body", name, outer[name]) for name in outer if name in _BODY_ATTRIBUTES}
    attributes = "".join(
        f' {name}="{escape(value)}"' for name, value in ({"dir": "auto"} | kept).items() if value
    )
    head = f'<meta charset="utf-8"><title>Message</title><style>{_DEFAULTS}</style>'
    return f"{_DOCTYPE}<html><head>{head}</head><body{attributes}>{body}</body></html>"


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (_CHILD_SECONDS, _CHILD_SECONDS))
    if sys.platform == "linux":  # macOS refuses this limit
        resource.setrlimit(resource.RLIMIT_AS, (_CHILD_MEMORY_BYTES, _CHILD_MEMORY_BYTES))
    sys.stdout.buffer.write(clean(*json.load(sys.stdin.buffer)).encode())
