"""What readers and intake cost each other, on a full store."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle, product
from statistics import median

from bench.http_client import HttpClient
from bench.lab import Lab
from bench.messages import common_word, rare_word
from bench.report import figure, latency, table
from bench.servers import ApiServer
from bench.smtp_load import Load

_PAUSES = {"reading": 0.05, "searching": 0.0}
"""Seconds that the client rests between requests."""


async def run(lab: Lab) -> None:
    stores = await lab.filled_stores()
    rates = defaultdict(list)
    times: dict[tuple[type[ApiServer], str], list[float]] = defaultdict(list)
    for kind, activity in lab.interleaved(list(product(lab.api_kinds, ("none", *_PAUSES)))):
        lab.messages(Load())
        async with lab.running(kind, stores[kind]) as server:
            paths = await _paths(lab, server, activity)
            intake = asyncio.create_task(lab.intake(server, Load()))
            if activity in _PAUSES:
                times[kind, activity] += await _ask_during(intake, server.client(), paths, _PAUSES[activity])
            rates[kind, activity].append((await intake).rate)
    columns = []
    for kind in lab.api_kinds:
        alone, searched = median(rates[kind, "none"]), median(rates[kind, "searching"])
        reading, searching = latency(times[kind, "reading"]), latency(times[kind, "searching"])
        columns.append([reading, searching, figure(alone), figure(searched), f"{1 - searched / alone:.0%}"])
    names = [
        "List and get at full intake, median / p99 in ms",
        "Search at full intake, median / p99 in ms",
        "Intake alone, messages a second",
        "Intake with one client searching nonstop",
        "Cost of that client",
    ]
    header = ["", *(kind.title for kind in lab.api_kinds)]
    table(
        f"Reads during intake, with {lab.options.emails:,} emails", header, zip(names, *columns, strict=True)
    )


async def _paths(lab: Lab, server: ApiServer, activity: str) -> Iterator[str]:
    if activity == "reading":
        ids = server.ids_in(await server.client().get(server.list_path))
        return cycle(
            path for email_id in ids for path in (server.list_path, server.get_path.format(email_id))
        )
    rare_words = map(rare_word, cycle(lab.stored))
    common = common_word()
    return (server.search_path.format(word) for rare in rare_words for word in (rare, common))


async def _ask_during(
    intake: asyncio.Task[object], client: HttpClient, paths: Iterator[str], pause: float
) -> list[float]:
    seconds = []
    while not intake.done():
        seconds.append(await client.time(next(paths)))
        await asyncio.sleep(pause)
    return seconds
