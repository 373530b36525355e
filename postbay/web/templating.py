"""The template environment, and the filters that put mail's text into a page."""

import re
import secrets
import zlib
from datetime import datetime

from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

from postbay.api.operations.tallies import MAX_COUNTED
from postbay.views.email import Attachment
from postbay.web import frame, wording

_HUES = 8
_URL = re.compile(
    r"""(https?://[^\s<>"\u3000-\u303f\uff00-\uffef]*[^\s<>"\u3000-\u303f\uff00-\uffef.,;:!?')\]*])"""
)
_CONTENT_ID = re.compile(r"""cid:([^\s"'<>()&]++)""")
_MAX_LINKS = 2000
_DIRECTION_CONTROLS = dict.fromkeys([*range(0x202A, 0x202F), *range(0x2066, 0x206A)], "\ufffd")


def linked(text: str) -> Markup:
    pieces = _URL.split(text, _MAX_LINKS)
    link = Markup('<a href="{0}" target="_blank" rel="noopener noreferrer">{0}</a>')
    return Markup().join(
        link.format(piece) if place % 2 else escape(piece) for place, piece in enumerate(pieces)
    )


def in_order(name: str) -> str:
    """A right-to-left override could make `fdp.exe` read as `exe.pdf`."""
    return name.translate(_DIRECTION_CONTROLS)


def when(moment: datetime, style: str = "short") -> Markup:
    """The page's script turns it into local time."""
    element = '<time datetime="{}" data-style="{}">{} UTC</time>'
    return Markup(element).format(moment.isoformat(timespec="seconds"), style, f"{moment:%d %b %H:%M}")


def hue(address: str) -> int:
    return zlib.crc32(address.lower().encode()) % _HUES


def initial(name: str) -> str:
    return next((character.upper() for character in name if character.isalnum()), "?")


def not_shown_in(attachments: list[Attachment], html: str | None) -> list[Attachment]:
    shown = set(_CONTENT_ID.findall(html or "")) if attachments else ()
    return [
        one for one in attachments if not (one.content_type.startswith("image/") and one.content_id in shown)
    ]


def environment(static: dict[str, str]) -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {one.__name__: one for one in (linked, in_order, when, hue, initial, not_shown_in)}
    templates.globals |= {
        "static": static,
        "wording": wording,
        "sandbox": frame.SANDBOX,
        "max_counted": MAX_COUNTED,
        "new_token": secrets.token_hex,
    }
    return templates
