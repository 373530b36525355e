"""Fills a stopped Postbay's store through its intake code, without the cost of SMTP and signatures."""

import asyncio
import gc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import AsyncExitStack
from multiprocessing import get_context
from pathlib import Path

from bench.messages import Message, unsigned
from bench.report import progress
from postbay.auth.resolver import Resolver
from postbay.auth.verifier import Verifier
from postbay.config.storage import StorageSettings
from postbay.config.values import HostPort
from postbay.inbound.envelope import Envelope
from postbay.inbound.intake import Intake
from postbay.inbound.judge import Judge
from postbay.inbound.routing import Router
from postbay.metrics import Metrics
from postbay.storage.store import open_store

_AT_ONCE = 1000
_OVERLAPPING = 4  # batches: one each is being written, parsed, committed and indexed
_SHOWN_EVERY = 50_000


async def fill_directly(data_dir: Path, numbers: range, addressed: Callable[[Message], Message]) -> None:
    loop = asyncio.get_running_loop()
    async with AsyncExitStack() as stack:
        writer = stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
        store = await stack.enter_async_context(open_store(data_dir, StorageSettings()))
        resolver = Resolver([HostPort("127.0.0.1", 53)])
        stack.push_async_callback(resolver.close)
        intake = Intake(store, Router(store.db, any_domain=False), Judge(Verifier(resolver), []), Metrics())
        stack.push_async_callback(intake.close)
        starts = iter(range(0, len(numbers), _AT_ONCE))

        async def take_batches() -> None:
            for done in starts:
                if done % _SHOWN_EVERY == 0:
                    progress(f"filling the store: {done:,} of {len(numbers):,}")
                batch = await loop.run_in_executor(writer, _written, numbers[done : done + _AT_ONCE])
                await asyncio.gather(*(_receive(intake, addressed(message)) for message in batch))
                await store.indexer.catch_up()

        gc.set_threshold(20_000)  # as `postbay serve` does
        await asyncio.gather(*(take_batches() for _ in range(_OVERLAPPING)))


def _written(numbers: range) -> list[Message]:
    return [unsigned("4KB", number) for number in numbers]


async def _receive(intake: Intake, message: Message) -> None:
    envelope = Envelope("127.0.0.1", "mail.sender0.example", False, message.sender, [message.recipient])
    envelope.routes[message.recipient] = await intake.router.route(message.recipient)
    spool = intake.new_spool()
    spool.write(message.head)
    await intake.receive(envelope, spool)
