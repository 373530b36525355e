"""Features through each interface that users call, on a small and a large input."""

from bench.lab import Lab
from bench.servers import Postbay
from bench.wide import commands, requests


async def run(lab: Lab) -> None:
    if Postbay in lab.kinds:
        await requests.run(lab)
        if "commands" in lab.options.cases:
            await commands.run(lab)
