"""The real server, on its own loop in a thread, so that plain and asyncio tests can both use it."""

import asyncio
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import uvloop

from postbay.config.settings import Settings
from postbay.server import RunningServer, run_server


@contextmanager
def server_in_thread(settings: Settings, *, capture: bool = False) -> Iterator[RunningServer]:
    started: Future[RunningServer] = Future()
    stopping: Future[None] = Future()

    async def serve() -> None:
        try:
            async with run_server(settings, capture=capture) as server:
                started.set_result(server)
                await asyncio.wrap_future(stopping)
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    thread = threading.Thread(target=lambda: uvloop.run(serve()), name="postbay", daemon=True)
    thread.start()
    try:
        yield started.result()
    finally:
        stopping.set_result(None)
        thread.join()
