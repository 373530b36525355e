"""Lists as tables. Rich's own tables take a millisecond a row, so only its measure of text is used."""

from collections.abc import Iterator, Sequence
from typing import Any

import click
from rich.cells import cell_len, set_cell_size

from postbay.cli.text import cell

Json = dict[str, Any]

_GAP = "  "
_NARROWEST = 20  # a column of text is never cut shorter
_WIDEST_PADDING = 60
_HEADINGS = {"sender_verified": "verified", "last_message_at": "last message", "envelope.rcpt_to": "to"}


def value_at(item: Json, path: str) -> Any:
    value: Any = item
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def table(items: Sequence[Json], columns: Sequence[str], width: int | None) -> Iterator[str]:
    """Without a `width`, as in a pipe, each item is one line and nothing is cut."""
    headings = [_HEADINGS.get(name, name.removesuffix("_at")).replace("_", " ").upper() for name in columns]
    rows = [[cell(name, value_at(item, name)) or "-" for name in columns] for item in items]
    widths = [max(map(cell_len, column)) for column in zip(headings, *rows, strict=True)]
    if width is None:
        yield from (
            _row(row, [min(one, _WIDEST_PADDING) for one in widths], cut=False) for row in [headings, *rows]
        )
        return
    # An id is of no use unless it is whole, so on a narrow screen it gets a line of its own.
    ids = int(columns[0].endswith("id"))
    least = widths[:ids] + [min(one, _NARROWEST) for one in widths[ids:]]
    skipped = ids if _total(least) > width else 0
    widths = _fit(widths[skipped:], ids - skipped, width)
    yield click.style(_row(headings[skipped:], widths, cut=True), bold=True)
    for row in rows:
        yield _row(row[skipped:], widths, cut=True)
        if skipped:
            yield click.style(_GAP + row[0], dim=True)


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _fit(widths: list[int], fixed: int, width: int) -> list[int]:
    """Cuts the widest columns first."""
    for most in range(width, 3, -1):
        fitted = widths[:fixed] + [min(one, most) for one in widths[fixed:]]
        if _total(fitted) <= width:
            return fitted
    return widths


def _row(cells: Sequence[str], widths: Sequence[int], *, cut: bool) -> str:
    def sized(text: str, width: int) -> str:
        room = width - cell_len(text)
        return set_cell_size(text, width - 1) + "…" if cut and room < 0 else text + " " * room

    return _GAP.join(map(sized, cells, widths)).rstrip()
