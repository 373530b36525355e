"""Markdown on standard output, progress on standard error."""

import math
import sys
from collections.abc import Iterable, Sequence
from statistics import median


def progress(text: str) -> None:
    print(f"  {text}", file=sys.stderr)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"### {title}\n")
    for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def figure(value: float) -> str:
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def megabytes(size: float) -> str:
    return figure(size / 1e6)


def latency(seconds: Sequence[float]) -> str:
    """The median and the 99th percentile, in milliseconds."""
    p99 = sorted(seconds)[math.ceil(len(seconds) * 0.99) - 1]
    return f"{figure(median(seconds) * 1000)} / {figure(p99 * 1000)}"
