"""The commands that go through a whole store."""

from collections import defaultdict
from pathlib import Path
from time import perf_counter

from bench import BenchError
from bench.lab import Lab
from bench.messages import RECIPIENT, prepare
from bench.report import figure, progress, table
from bench.servers import Postbay
from bench.wide.user import command
from postbay import clock
from postbay.auth.signing import generate_private_key
from postbay.care import mbox

_COUNTS = (1000, 10_000)


async def run(lab: Lab) -> None:
    messages = prepare("4KB", range(max(_COUNTS)), generate_private_key())
    columns = defaultdict(list)
    for count in _COUNTS:
        progress(f"commands on {count:,} emails")
        async with lab.running(Postbay) as server:
            saved = b"".join(mbox.written(message.head, clock.now()) for message in messages[:count])
            (server.folder / "in.mbox").write_bytes(saved)
            for name, seconds in _time_each(server.folder, count).items():
                columns[name].append(figure(seconds))
    rows = ([f"{count:,}", *(column[at] for column in columns.values())] for at, count in enumerate(_COUNTS))
    table("Commands on a whole store, in s", ["Emails", *columns], rows)


def _time_each(folder: Path, count: int) -> dict[str, float]:
    config, elsewhere = folder / "config.toml", folder / "restored.toml"
    elsewhere.write_text('data_dir = "restored"\n')
    commands: dict[str, list[str | Path]] = {
        "Import": ["import", folder / "in.mbox", "--inbox", RECIPIENT],
        "Export, mbox": ["export", folder / "out.mbox"],
        "Export, Maildir": ["export", folder / "maildir", "--format", "maildir"],
        "Backup": ["backup", folder / "backup"],
        "Restore": ["restore", folder / "backup"],
        "Verify": ["verify"],
        "Reparse": ["reparse"],
    }
    seconds = {}
    for name, arguments in commands.items():
        started = perf_counter()
        said = command(elsewhere if name == "Restore" else config, *arguments)
        seconds[name] = perf_counter() - started
        if name != "Backup" and f" {count} emails" not in said:
            raise BenchError(f"{name} did not go through {count} emails: {said}")
    return seconds
