"""The command line."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from bench.messages import SHAPES

SCENARIOS = ["intake", "reads", "mixed", "footprint", "agents", "nodes", "wide"]
SERVERS = ["postbay", "postfix-milters", "postfix", "mailpit"]
VARIANTS = ["one-connection", "hundred-connections", "starttls", "cold-dns"]
CASES = [
    "thread",
    "recipients",
    "attachments",
    "html",
    "text",
    "inboxes",
    "jobs",
    "sending",
    "start",
    "commands",
]


@dataclass(frozen=True)
class Options:
    scenarios: list[str]
    servers: list[str]
    sizes: list[str]
    variants: list[str]
    cases: list[str]
    seconds: float
    rounds: int
    emails: int
    quick_fill: bool
    supply: float
    scratch: Path


def parse_options() -> Options:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description="Measures Postbay beside Postfix and Mailpit, and prints Markdown tables.",
        epilog="A quick check: intake --sizes 4KB --variants --seconds 1 --rounds 1",
    )
    add = parser.add_argument
    add("scenarios", nargs="*", metavar="SCENARIO", help=f"{', '.join(SCENARIOS)} (default: all)")
    add("--servers", nargs="+", choices=SERVERS, default=SERVERS, help="default: all that are installed")
    add("--sizes", nargs="*", choices=list(SHAPES), default=list(SHAPES), help="of intake; alone: none")
    add("--variants", nargs="*", choices=VARIANTS, default=VARIANTS, help="of intake; alone: none")
    add("--cases", nargs="+", choices=CASES, default=CASES, help="of wide (default: all)")
    add("--seconds", type=float, default=20, help="length of one run (default: %(default)s)")
    add("--rounds", type=int, default=3, help="runs of each server (default: %(default)s)")
    add("--emails", type=int, default=100_000, help="in the store of reads and mixed (default: %(default)s)")
    add("--quick-fill", action="store_true", help="fill that store without SMTP or signatures")
    add("--supply", type=float, default=1, help="prepare this many times the usual number of messages")
    add("--scratch", type=Path, default=Path("/var/tmp"), help="a folder on disk (default: %(default)s)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.scenarios if name not in SCENARIOS]:
        parser.error(f"no scenario {unknown[0]!r}; choose from {', '.join(SCENARIOS)}")
    for name in ("seconds", "rounds", "emails", "supply"):
        if getattr(arguments, name) <= 0:
            parser.error(f"--{name} must be above zero")
    arguments.scenarios = arguments.scenarios or SCENARIOS
    return Options(**vars(arguments))
