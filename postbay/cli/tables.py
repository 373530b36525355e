"""Lists as tables. Of rich, only its measure of text is used: the rest is slow to import."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import click
from rich.cells import cell_len, set_cell_size

from postbay.cli.text import cell

Json = dict[str, Any]

_GAP = "  "
_COMFORTABLE = 24
_NARROWEST = 8
_WIDEST_PADDING = 60
_HEADINGS = {"sender_verified": "verified"}


def table(items: Sequence[Json], columns: Sequence[str], width: int | None) -> Iterator[str]:
    """Without a `width`, as in a pipe, each item is one line and nothing is cut."""
    headings = [_HEADINGS.get(name, name.removesuffix("_at")).replace("_", " ").upper() for name in columns]
    rows = [[_cell(name, item.get(name), width) or "-" for name in columns] for item in items]
    widths = [max(map(cell_len, column)) for column in zip(headings, *rows, strict=True)]
    if width is None:
        widths = [min(one, _WIDEST_PADDING) for one in widths]
        yield from (_row(row, widths, cut=False) for row in [headings, *rows])
        return
    # An id is of no use unless it is whole, so on a narrow screen the item's own gets a line to itself.
    whole = [name in ("id", "type") or name.endswith(("_id", "_at")) for name in columns]
    is_narrow = _total(_cut(widths, whole, _COMFORTABLE)) > width
    skipped = int(is_narrow and columns[0].endswith("id"))
    cuts = (_cut(widths, whole, most)[skipped:] for most in range(width, _NARROWEST, -1))
    fitted = next((one for one in cuts if _total(one) <= width), _cut(widths, whole, _NARROWEST)[skipped:])
    yield click.style(_row(headings[skipped:], fitted, cut=True), bold=True)
    for row in rows:
        yield _row(row[skipped:], fitted, cut=True)
        if skipped:
            yield click.style(_GAP + row[0], dim=True)


def _cell(name: str, value: object, width: int | None) -> str:
    """On a screen, a time goes without its seconds, and without its year if that is this one."""
    text = cell(name, value)
    return text[:-3].removeprefix(time.strftime("%Y-")) if width and name.endswith("_at") else text


def _cut(widths: Sequence[int], whole: Sequence[bool], most: int) -> list[int]:
    return [one if is_whole else min(one, most) for one, is_whole in zip(widths, whole, strict=True)]


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _row(cells: Sequence[str], widths: Sequence[int], *, cut: bool) -> str:
    def sized(text: str, width: int) -> str:
        room = width - cell_len(text)
        return set_cell_size(text, width - 1) + "…" if cut and room < 0 else text + " " * room

    return _GAP.join(map(sized, cells, widths, strict=True)).rstrip()
