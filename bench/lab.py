"""What the scenarios share: prepared mail, fresh or filled servers, and the timed intake run."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from bench import BenchError
from bench.filling import fill_directly
from bench.messages import DOMAIN, SHAPES, SMALL_INBOX, Message, prepare
from bench.options import Options
from bench.report import progress
from bench.servers import ApiServer, Postbay, Server, until
from bench.smtp_load import Load, Sent, send

FIRST_STORED = 10_000_000
"""The mail in a filled store is numbered from here, apart from any that a run sends."""
_FILL_BATCH = 50_000
_SMALL_INBOX_SHARE = 200


class Intake(NamedTuple):
    sent: Sent
    rate: float
    peak_memory: int


class Lab:
    def __init__(self, options: Options, scratch: Path, kinds: list[type[Server]], private_key: str) -> None:
        self.options = options
        self.kinds = kinds
        self.api_kinds = [kind for kind in kinds if issubclass(kind, ApiServer)]
        self.startup_seconds = 0.0
        """Of the server that was started last."""
        self.scratch = scratch
        self.stored = range(FIRST_STORED, FIRST_STORED + options.emails)
        """The numbers of the mail in a filled store."""
        self._private_key = private_key
        self._certificate = _make_certificate(scratch)
        self._prepared: dict[tuple[str, bool], list[Message]] = {}
        self._spent = 0
        self._filled: dict[type[Server], Path] = {}

    def interleaved[T](self, contenders: Sequence[T]) -> Iterator[T]:
        """Each once a round, and each round in another order, so that drift favours none."""
        for start in range(self.options.rounds):
            yield from (contenders[(start + step) % len(contenders)] for step in range(len(contenders)))

    def messages(self, load: Load) -> list[Message]:
        """Enough for one run. Every run with a store of its own gets the same ones."""
        key = (load.size, load.own_domains)
        messages = self._prepared.get(key, [])
        self._prepared = {key: messages}
        count = int(SHAPES[load.size].top_rate * self.options.seconds * self.options.supply) + 20
        if lacking := range(self._spent + len(messages), self._spent + count):
            progress(f"signing {len(lacking):,} messages of {load.size}")
            messages += prepare(load.size, lacking, self._private_key, load.own_domains)
        return messages

    @asynccontextmanager
    async def running[S: Server](self, kind: type[S], store: Path | None = None) -> AsyncIterator[S]:
        """A ready server with an empty store, or with the given one: a copy, unless --quick-fill made it."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        folder.chmod(0o755)
        server = kind(folder, self._certificate)
        if store and self.options.quick_fill:
            server.store = store
        elif store:
            shutil.copytree(store, server.store)
        os.sync()  # No run pays for the writes of the one before.
        try:
            started = perf_counter()
            server.launch()
            await until(server.is_ready, "the server to start")
            self.startup_seconds = perf_counter() - started
            yield server
        except (BenchError, ConnectionError) as error:
            raise BenchError(
                f"{kind.title}: {error}\nIts log ends:\n{server.processes.log_tail()}"
            ) from error
        finally:
            server.stop()
            if server.store not in self._filled.values():
                _free_space(folder)

    async def filled_stores(self) -> dict[type[Server], Path]:
        """For each server with an API, a store that has taken `--emails` messages."""
        if self._filled:
            return self._filled
        if self.options.quick_fill:
            return await self._quickly_filled_store()
        async with AsyncExitStack() as stack:
            servers = [await stack.enter_async_context(self.running(kind)) for kind in self.api_kinds]
            await self.fill(servers)
            self._filled = {type(server): server.store for server in servers}
        return self._filled

    async def _quickly_filled_store(self) -> dict[type[Server], Path]:
        if self.api_kinds != [Postbay]:
            raise BenchError("--quick-fill is for Postbay alone; add --servers postbay")
        async with self.running(Postbay) as server:
            await server.add_small_inbox()
            self._filled = {Postbay: server.store}
        await fill_directly(server.store, self.stored, _addressed)
        return self._filled

    async def fill(self, servers: Sequence[Server]) -> None:
        """Over SMTP. Postbay, if it is among them, comes first."""
        if isinstance(servers[0], Postbay):
            await servers[0].add_small_inbox()
        numbers = self.stored
        for done in range(0, len(numbers), _FILL_BATCH):
            progress(f"filling the stores: {done:,} of {len(numbers):,}")
            batch = prepare("4KB", numbers[done : done + _FILL_BATCH], self._private_key)
            for server in servers:
                await send(server.smtp_port, map(_addressed, batch), Load())
        for server in servers:
            await server.check(Sent(started=0, count=len(numbers), last_number=numbers[-1]))

    async def intake(self, server: Server, load: Load) -> Intake:
        """One timed run."""
        messages, memory = self.messages(load), []

        async def watch_memory() -> None:
            while True:
                await asyncio.sleep(min(1, self.options.seconds / 3))
                memory.append(await asyncio.to_thread(server.processes.memory))

        watcher = asyncio.create_task(watch_memory())
        try:
            sent = await send(server.smtp_port, messages, load, self.options.seconds)
            if not sent.count:
                raise BenchError("no message was sent in the time; raise --seconds")
            seconds = await server.finished_at(sent) - sent.started
        finally:
            watcher.cancel()
        progress(f"{server.title}: {sent.count:,} messages in {seconds:.1f} s")
        if sent.count == len(messages) and seconds < self.options.seconds:
            print(f"A run of {server.title} used up its mail after {seconds:.1f} s; raise --supply.\n")
        if server.store in self._filled.values():  # It would take the same messages again for retries.
            self._spent += sent.count
            del messages[: sent.count]
        return Intake(sent, sent.count / seconds, max([*memory, server.processes.memory()]))


def _addressed(message: Message) -> Message:
    return message if message.number % _SMALL_INBOX_SHARE else message._replace(recipient=SMALL_INBOX)


def disk_use(store: Path) -> int:
    return sum(file.stat().st_blocks * 512 for file in store.rglob("*"))


def _free_space(folder: Path) -> None:
    """Empties the large files. Deleting files slows ext4's next creations, and halves Postfix's rate."""
    for file in folder.rglob("*"):
        if file.is_file() and file.stat().st_size > 1_000_000:
            os.truncate(file, 0)


def _make_certificate(folder: Path) -> Path:
    file = folder / "tls.pem"
    command = f"openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=mx.{DOMAIN}"
    file.write_bytes(subprocess.check_output([*command.split(), "-keyout", "-"], stderr=subprocess.DEVNULL))
    return file
