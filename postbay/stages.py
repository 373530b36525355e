"""Messages that arrive together go through each stage of the work together.

All the work on one message overflows the processor's caches; one stage does not. So the same code
runs much faster when every waiting message is parsed, then every one is verified, and so on.
"""

from collections.abc import Awaitable, Generator
from types import coroutine
from typing import cast


@coroutine
def next_stage() -> Generator[None]:
    """Lets the other messages finish this stage."""
    yield


def run_through[T](work: Awaitable[T]) -> T:
    """Runs, without an event loop, work that waits for nothing but its next stage."""
    steps = work.__await__()
    try:
        while next(steps) is None:
            pass
    except StopIteration as end:
        return cast(T, end.value)
    raise RuntimeError("this work may not wait for the event loop")
