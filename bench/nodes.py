"""Postbay on PostgreSQL and S3: what a message costs the database, and how fast a full store answers."""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import product
from statistics import median
from time import perf_counter

from bench import reads
from bench.isolation import is_real_root
from bench.lab import Lab
from bench.report import figure, progress, table
from bench.servers import Postbay
from bench.shared_storage import SharedStorage, missing_program, shared_storage
from bench.smtp_load import Load, Sent, send

_NODE_COUNTS = (1, 2)
_COLUMNS = ["Messages a second", "PostgreSQL, CPU ms", "S3, CPU ms", "Nodes, CPU ms", "In PostgreSQL, KB"]
_SIZE = "SELECT pg_database_size(current_database())"


async def run(lab: Lab) -> None:
    if Postbay not in lab.kinds:
        print("The nodes scenario needs Postbay.\n")
    elif remedy := missing_program() or (not is_real_root() and "run as root"):
        print(f"The nodes scenario is left out. To measure it: {remedy}.\n")
    else:
        with shared_storage(lab.scratch) as storage:
            await _intake(lab, storage)
            await _reads(lab, storage)


@asynccontextmanager
async def _nodes(lab: Lab, storage: SharedStorage, count: int) -> AsyncIterator[list[Postbay]]:
    """On a new store, which is dropped afterwards so that no later run pays for its vacuuming."""
    name = uuid.uuid4()

    class Node(Postbay):
        title = "Postbay on PostgreSQL"
        extra_settings = "".join(
            f'storage.{key} = "{value}"\n' for key, value in storage.settings(name).items()
        )

        def launch(self) -> None:
            self.store.mkdir(0o700, exist_ok=True)
            (self.store / "admin.key").write_text(name.hex)
            super().launch()

    async with AsyncExitStack() as stack:
        stack.callback(storage.drop, name)
        yield [await stack.enter_async_context(lab.running(Node)) for _ in range(count)]


async def _intake(lab: Lab, storage: SharedStorage) -> None:
    runs = defaultdict(list)
    for size in lab.options.sizes:
        lab.messages(Load(size))
        for count in lab.interleaved(_NODE_COUNTS):
            progress(f"{size} on {count} nodes")
            async with _nodes(lab, storage, count) as nodes:
                runs[size, count].append(await _one_run(lab, storage, nodes, Load(size)))
    rows = (
        [size, str(count), *(figure(median(column)) for column in zip(*runs[size, count], strict=True))]
        for size, count in product(lab.options.sizes, _NODE_COUNTS)
    )
    table("On PostgreSQL and S3: intake, and the cost of one message", ["Mail", "Nodes", *_COLUMNS], rows)


async def _one_run(lab: Lab, storage: SharedStorage, nodes: list[Postbay], load: Load) -> list[float]:
    """A figure for each of the columns. Each node has its own connections, and indexing is included."""

    def totals() -> list[float]:
        groups = [storage.postgres], [storage.s3], nodes
        times = [1000 * sum(server.processes.cpu_seconds() for server in group) for group in groups]
        return [*times, storage.postgres.query(_SIZE)[0][0] / 1000]

    queue, before, started = iter(lab.messages(load)), totals(), perf_counter()
    shares = await asyncio.gather(*(send(node.smtp_port, queue, load, lab.options.seconds) for node in nodes))
    last = max(shares, key=lambda share: share.last_accepted)
    sent = Sent(started, sum(share.count for share in shares), last.last_number)
    seconds = await nodes[0].finished_at(sent) - started
    costs = [(end - start) / sent.count for start, end in zip(before, totals(), strict=True)]
    await nodes[0].check(sent)
    return [sent.count / seconds, *costs]


async def _reads(lab: Lab, storage: SharedStorage) -> None:
    async with _nodes(lab, storage, 1) as (node,):
        await lab.fill([node])
        storage.postgres.query("VACUUM ANALYZE")  # as autovacuum does within a minute
        await reads.time_alone(lab, node)
