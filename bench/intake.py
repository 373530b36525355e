"""How many messages a second each server takes."""

from collections import defaultdict
from statistics import median

from bench.lab import Intake, Lab
from bench.report import figure, megabytes, progress, table
from bench.servers import Postbay, Server
from bench.smtp_load import Load

_VARIANTS = {
    "one-connection": ("4 KB, 1 connection", Load(connections=1)),
    "hundred-connections": ("4 KB, 100 connections", Load(connections=100)),
    "starttls": ("4 KB, a STARTTLS connection each", Load(starttls=True)),
    "cold-dns": ("4 KB, a new sender domain each", Load(own_domains=True)),
}


async def run(lab: Lab) -> None:
    loads = {f"{size[:-2]} {size[-2:]}": Load(size) for size in lab.options.sizes}
    loads |= dict(_VARIANTS[name] for name in lab.options.variants)
    rates, memory = {}, {}
    # Loads that send the same mail follow one another, so that it is signed once.
    for name, load in sorted(loads.items(), key=lambda item: (item[1].size, not item[1].own_domains)):
        progress(f"intake: {name}")
        runs = await _measure(lab, load)
        rates[name] = _rate_cells({kind: median(run.rate for run in runs[kind]) for kind in lab.kinds})
        memory[name] = [megabytes(max(run.peak_memory for run in runs[kind])) for kind in lab.kinds]
    header = ["Mail", *(kind.title for kind in lab.kinds)]
    ratios = [f"× {kind.title}" for kind in lab.kinds if kind is not Postbay and Postbay in lab.kinds]
    table("Intake, messages a second", header + ratios, ([name, *rates[name]] for name in loads))
    table("Peak memory during intake, MB", header, ([name, *memory[name]] for name in loads))


async def _measure(lab: Lab, load: Load) -> dict[type[Server], list[Intake]]:
    runs = defaultdict(list)
    lab.messages(load)
    for kind in lab.interleaved(lab.kinds):
        async with lab.running(kind) as server:
            intake = await lab.intake(server, load)
            await server.check(intake.sent)
        runs[kind].append(intake)
    return runs


def _rate_cells(rates: dict[type[Server], float]) -> list[str]:
    peers = [kind for kind in rates if kind is not Postbay and Postbay in rates]
    return [*map(figure, rates.values()), *(figure(rates[Postbay] / rates[peer]) for peer in peers)]
