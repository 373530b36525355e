"""Calls that may never return. Python's own pools would wait for them at exit, and could fill up."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future


async def in_own_thread[T](call: Callable[[], T]) -> T:
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, name="postbay-agent", daemon=True).start()
    return await asyncio.wrap_future(future)
