"""What each server costs before any mail arrives."""

import asyncio
from collections import defaultdict
from statistics import median

from bench.lab import Lab
from bench.report import figure, megabytes, table


async def run(lab: Lab) -> None:
    startup, memory = defaultdict(list), defaultdict(list)
    for kind in lab.interleaved(lab.kinds):
        async with lab.running(kind) as server:
            startup[kind].append(lab.startup_seconds)
            await asyncio.sleep(min(3, lab.options.seconds))
            memory[kind].append(server.processes.memory())
    rows = (
        [kind.title, figure(median(startup[kind])), megabytes(median(memory[kind]))] for kind in lab.kinds
    )
    table("Footprint", ["Server", "First start to ready, s", "Idle memory, MB"], rows)
