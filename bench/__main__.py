"""`python -m bench`"""

import asyncio
import os
import platform
import sys
from contextlib import closing
from pathlib import Path

import uvloop

from bench import BenchError, agents, footprint, intake, mixed, nodes, reads, wide
from bench.isolation import SCRATCH_VARIABLE, run_isolated
from bench.lab import Lab
from bench.nameserver import NameServer
from bench.options import SCENARIOS, SERVERS, Options, parse_options
from bench.postfix import Postfix, PostfixWithMilters
from bench.servers import Mailpit, Postbay, Server
from postbay.auth.signing import dns_record, generate_private_key


def _installed(names: list[str]) -> list[type[Server]]:
    """In the order of the tables' columns, Postbay first."""
    kinds: list[type[Server]] = [Postbay, PostfixWithMilters, Postfix, Mailpit]
    chosen = [kind for name, kind in zip(SERVERS, kinds, strict=True) if name in names]
    for kind in chosen:
        if remedy := kind.missing():
            print(f"{kind.title} is left out. To measure it: {remedy}.\n")
    return [kind for kind in chosen if not kind.missing()]


async def _measure(options: Options, scratch: Path) -> None:
    private_key = generate_private_key()
    lab = Lab(options, scratch, _installed(options.servers), private_key)
    if not lab.kinds:
        raise BenchError("none of the chosen servers can run")
    print(
        f"{len(os.sched_getaffinity(0))} cores ({platform.machine()}), Python {platform.python_version()}. "
        f"Rounds: {options.rounds}, with runs of {options.seconds:g} s.\n"
    )
    name_server, _ = await asyncio.get_running_loop().create_datagram_endpoint(
        lambda: NameServer(dns_record(private_key)), local_addr=("127.0.0.1", 53)
    )
    modules = dict(zip(SCENARIOS, (intake, reads, mixed, footprint, agents, nodes, wide), strict=True))
    with closing(name_server):
        for name in options.scenarios:
            if name in ("reads", "mixed") and not lab.api_kinds:
                print(f"The {name} scenario needs Postbay or Mailpit.\n")
            else:
                await modules[name].run(lab)


def main() -> int | str:
    options = parse_options()
    try:
        if SCRATCH_VARIABLE not in os.environ:
            return run_isolated(options.scratch)
        uvloop.run(_measure(options, Path(os.environ[SCRATCH_VARIABLE])))
    except BenchError as error:
        return f"bench: {error}"
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
