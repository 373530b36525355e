"""An operation's result, for a person. Every value passes through postbay.cli.text."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

import click

from postbay.cli.tables import table
from postbay.cli.text import cell, is_address, line, paragraphs

Json = dict[str, Any]

_EMAILS = ["id", "received_at", "status", "from", "sender_verified", "subject"]
_THREADS = ["thread_id", "last_message_at", "awaiting", "participants", "subject"]
# Any other list shows its first plain fields.
_COLUMNS = {
    "emails_list": _EMAILS,
    "emails_search": _EMAILS,
    "conversations_list": _THREADS,
    "list_history": _THREADS,
    "sent_list": ["id", "created_at", "status", "to", "subject"],
    "inboxes_list": ["id", "address", "agent_id", "expires_at"],
    "domains_list": ["id", "name", "ownership_verified", "created_at"],
    "agents_list": ["id", "name", "kind", "state", "waiting", "url"],
    "keys_list": ["id", "name", "expires_at", "permissions"],
    "events_list": ["created_at", "type", "email_id", "data"],
}
_MOST_COLUMNS = 6
_INDENT = "    "
_INITIALS = {"id", "url", "api", "smtp", "sha256", "ip", "dns"}
_EMAIL_FIELDS = [
    *("id", "thread_id", "received_at", "status", "status_reason", "from", "sender_verified"),
    *("to", "cc", "reply_to", "subject", "automated", "codes", "parse_warnings", "bounce"),
]
_TURN_FIELDS = ["id", "timestamp", "from", "sender_verified", "to"]
_FILE_COLUMNS = ["part_index", "filename", "content_type", "size_bytes"]


def show(name: str, result: Json, *, is_whole: bool) -> None:
    if "items" in result:
        _print(_listing(name, result))
        _print(_fields({"facets": result.get("facets")}))
        _note_more(result, is_whole)
    elif not result:
        click.echo("Done.", err=True)
    else:
        _print(_view(result))
        if result.get("existing"):
            click.echo("It exists already, and was left as it is.", err=True)


def _print(lines: Iterable[str]) -> None:
    if text := "\n".join(lines):
        click.echo(text, color=False if os.environ.get("NO_COLOR") else None)


def _width(indent: int = 0) -> int | None:
    return shutil.get_terminal_size().columns - indent if sys.stdout.isatty() else None


def _listing(name: str, result: Json) -> Iterator[str]:
    items = result["items"]
    if not items:
        click.echo("Nothing found.", err=True)
        return
    plain = [field for field, value in items[0].items() if not _has_parts(value)]
    yield from table(items, _COLUMNS.get(name, plain[:_MOST_COLUMNS]), _width())


def _note_more(result: Json, is_whole: bool) -> None:
    if result.get("cursor") and result["items"]:
        hint = "To go on" if is_whole or result.get("has_more") is False else "For more, add --all; or"
        click.echo(f"{hint}: --cursor {line(result['cursor'])}", err=True)
    elif result.get("total", 0) > len(result["items"]):
        click.echo(f"{len(result['items'])} of {result['total']}. For more, add --all or --offset.", err=True)


def _view(result: Json) -> Iterator[str]:
    if "messages" in result:
        yield from _conversation(result)
    elif "envelope" in result:
        yield from _email(result)
    else:
        texts = {name: result[name] for name in ("text", "body_text") if result.get(name)}
        hidden = {*texts, "content_base64", "body_html", "snippet"}
        yield from _fields({name: value for name, value in result.items() if name not in hidden})
        yield from _body("".join(texts.values()) or result.get("body_html"))


def _email(email: Json) -> Iterator[str]:
    head = {name: email.get(name) for name in _EMAIL_FIELDS}
    head["delivered_to"] = email["envelope"]["rcpt_to"]
    if auth := email.get("auth"):
        signatures = [f"{one['result']} ({one['domain']})" for one in auth["dkim"]] or ["none"]
        spf, dmarc = auth["spf"]["result"], auth["dmarc"]["result"]
        head["checks"] = f"SPF {spf}; DKIM {', '.join(signatures)}; DMARC {dmarc}"
    yield from _fields(head)
    for name, columns in ("attachments", _FILE_COLUMNS), ("replies", ["id", "created_at", "status", "to"]):
        if email.get(name):
            yield from _section(name, table(email[name], columns, _width(2)))
    yield from _body(email.get("body_text") or email.get("reply_text") or email.get("snippet"))
    if email.get("links"):
        yield from ["", *(f"[{link['n']}] {line(link['url'])}" for link in email["links"])]
    if email.get("body_next_offset"):
        yield f"\nFor more: --offset {email['body_next_offset']}"


def _conversation(thread: Json) -> Iterator[str]:
    yield from _fields({name: value for name, value in thread.items() if name not in ("messages", "snippet")})
    for turn in thread["messages"]:
        files = [one["filename"] or one["content_type"] for one in turn["attachments"]]
        yield ""
        yield from _fields({name: turn.get(name) for name in _TURN_FIELDS} | {"attachments": files})
        yield from _body(turn["text"])


def _body(text: str | None) -> Iterator[str]:
    """Indented, so that no line of it can pass for one of our fields."""
    if text and text.strip():
        yield ""
        width = _width(len(_INDENT) + 2)
        for one in paragraphs(text).split("\n"):
            is_long = width and len(one) > width > 0
            parts = (
                textwrap.wrap(one, width or 1, break_long_words=False, break_on_hyphens=False)
                if is_long
                else [one]
            )
            yield from (f"{_INDENT}{part}".rstrip() for part in parts)


def _has_parts(value: object) -> bool:
    if isinstance(value, list):
        return any(map(_has_parts, value))
    return isinstance(value, dict) and not is_address(value)


def _label(name: str) -> str:
    label = " ".join(word.upper() if word in _INITIALS else word for word in name.split("_"))
    return f"{line(label[:1].upper() + label[1:])}:"


def _fields(values: Json) -> Iterator[str]:
    """Plain values first, lined up; then each that has parts. Empty ones are left out."""
    given = {name: value for name, value in values.items() if value not in (None, "", [], {})}
    plain = {name: value for name, value in given.items() if not _has_parts(value)}
    width = max((len(_label(name)) for name in plain), default=0)
    for name, value in plain.items():
        own_name = value.get("name") if is_address(value) else None
        text = cell(name, value) + (f" ({line(own_name)})" if own_name else "")
        yield f"{click.style(_label(name).ljust(width), bold=True)} {text}"
    for name, value in given.items():
        if name not in plain:
            yield from _section(name, _view(value) if isinstance(value, dict) else _records(value))


def _records(items: list[Json]) -> Iterator[str]:
    """As a table when that cuts nothing: these hold DNS records and commands, which people copy."""
    names = dict.fromkeys(name for item in items for name in item)
    columns = [name for name in names if any(cell(name, item.get(name)) for item in items)]
    lines = list(table(items, columns, None))
    if max(map(len, lines)) <= (_width(4) or 110):
        yield from lines
        return
    for place, item in enumerate(items):
        yield from [""] * bool(place)
        yield from _view(item)


def _section(name: str, lines: Iterable[str]) -> Iterator[str]:
    yield click.style(_label(name), bold=True)
    yield from (f"  {one}".rstrip() for one in lines)
