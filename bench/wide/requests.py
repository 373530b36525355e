"""Times the cases, and how long each keeps the server's other clients waiting."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from multiprocessing import get_context
from multiprocessing.sharedctypes import Synchronized
from statistics import median

from bench.lab import Lab
from bench.report import figure, progress, table
from bench.servers import Postbay
from bench.wide.cases import CASES, Case, Step
from bench.wide.user import User

_INTERFACES = ("SMTP", "REST", "MCP", "CLI", "Web", "Fixture")
_PROBE_PAUSE = 0.01


async def run(lab: Lab) -> None:
    rows = []
    for name, case in CASES.items():
        if name in lab.options.cases:
            progress(case.title)
            async with lab.running(Postbay) as server:
                # The name server is on this loop.
                rows.append(await asyncio.to_thread(_row, server, case, lab.options.rounds))
    if rows:
        table("Each interface, small / large input, in ms", ["Input", *_INTERFACES, "Others wait"], rows)


def _row(server: Postbay, case: Case, rounds: int) -> list[str]:
    with closing(User(server)) as user, _probed(server.http_port) as longest_wait:

        def measure(step: Step) -> tuple[float, float]:
            work = step()
            user.rest("emails_search", q="unused")  # the index has caught up with the preparations
            longest_wait.value, started = 0, time.perf_counter()
            work()
            seconds = time.perf_counter() - started
            time.sleep(_PROBE_PAUSE)  # for the answer to a probe that was held up until now
            return seconds, longest_wait.value

        cells: dict[str, list[str]] = {}
        for size in case.sizes:
            steps, waits = case.prepare(user, size), []
            for name, step in steps.items():
                if name not in cells:
                    step()()  # the server imports some parts on first use
                seconds, waited = zip(*(measure(step) for _ in range(rounds)), strict=True)
                cells.setdefault(name, []).append(_milliseconds(median(seconds)))
                waits.append(median(waited))
    return [
        case.title,
        *(" / ".join(cells.get(name, "–")) for name in _INTERFACES),
        _milliseconds(max(waits)),
    ]


def _milliseconds(seconds: float) -> str:
    return figure(seconds * 1000)


@contextmanager
def _probed(port: int) -> Iterator[Synchronized[float]]:
    """The slowest answer of /healthz. A process of its own asks, so that our work does not delay it."""
    context = get_context("spawn")
    longest = context.Value("d")
    prober = context.Process(target=_probe, args=(port, longest))
    prober.start()
    try:
        while not longest.value and prober.is_alive():
            time.sleep(_PROBE_PAUSE)
        yield longest
    finally:
        prober.terminate()
        prober.join()


def _probe(port: int, longest: Synchronized[float]) -> None:
    connection = HTTPConnection("127.0.0.1", port)
    while True:
        started = time.perf_counter()
        connection.request("GET", "/healthz")
        connection.getresponse().read()
        seconds = time.perf_counter() - started
        longest.value = max(longest.value, seconds)
        time.sleep(_PROBE_PAUSE)
