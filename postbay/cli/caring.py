"""What the commands that work on the store itself share: opening it, progress bars, and how they end."""

import os
import sqlite3
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import uvloop
from rich.console import Console
from rich.progress import Progress, TaskID

from postbay.config.settings import Settings, load_settings
from postbay.errors import StartupError, StorageUnavailable
from postbay.logs import configure_logging, printable
from postbay.storage.store import DATABASE, Store, open_store


class Bars:
    """On standard error, and only when that is a terminal."""

    def __init__(self) -> None:
        self.problems = 0
        self.display = Progress(console=Console(stderr=True), disable=not sys.stderr.isatty())
        self._steps: dict[str, TaskID] = {}

    def show(self, step: str, done: int, total: int) -> None:
        if step not in self._steps:
            self._steps[step] = self.display.add_task(step)
        self.display.update(self._steps[step], completed=done, total=max(done, total))

    def problem(self, text: str) -> None:
        self.problems += 1
        print(printable(text), file=sys.stderr)

    def finish(self, summary: str) -> None:
        if self.problems:
            sys.exit(f"{printable(summary)} Problems: {self.problems}, listed above.")
        print(printable(summary))


@contextmanager
def working() -> Iterator[Bars]:
    os.umask(0o077)
    configure_logging()
    bars = Bars()
    try:
        if bars.display.disable:
            yield bars
        else:
            with bars.display:
                yield bars
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise StartupError(f"{place}{error.strerror}. Mend that, then run this again.") from None
    except (StorageUnavailable, sqlite3.DatabaseError) as error:
        raise StartupError(f"The store failed: {error}.") from None
    except KeyboardInterrupt:
        print("Interrupted. It is safe to run this again.", file=sys.stderr)
        raise


def settings_of_store(config_file: Path | None) -> Settings:
    settings = load_settings(config_file)
    if not settings.storage.database:
        require_sqlite_store(settings)
    return settings


def require_sqlite_store(settings: Settings) -> None:
    database = settings.data_dir / DATABASE
    if not database.exists() or not database.stat().st_size:
        raise StartupError(
            f"There is no store in {settings.data_dir}. Name the server's configuration with --config; "
            "`postbay serve` makes a new store."
        )


def check_owner(data_dir: Path) -> None:
    if os.geteuid() == 0 and data_dir.exists() and data_dir.stat().st_uid:
        raise StartupError(
            f"The server could not read files that root made in {data_dir}. "
            f"Run this as that folder's owner: sudo -u '#{data_dir.stat().st_uid}' postbay ..."
        )


def on_store[T](settings: Settings, work: Callable[[Store], Awaitable[T]]) -> T:
    async def run() -> T:
        async with open_store(settings.data_dir, settings.storage) as store:
            return await work(store)

    check_owner(settings.data_dir)
    return uvloop.run(run())
