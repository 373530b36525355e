"""Tells waiters and caches that something has been committed, so that nobody polls."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress

_MAX_CACHED = 50_000


class Wakeups:
    def __init__(self) -> None:
        self.closing = False
        self._listeners: dict[str, set[Callable[[], None]]] = {}

    def listen(self, topic: str, listener: Callable[[], None]) -> None:
        self._listeners.setdefault(topic, set()).add(listener)

    def wake(self, topics: Iterable[str]) -> None:
        for topic in topics:
            for listener in self._listeners.get(topic, ()):
                listener()

    def wake_all(self) -> None:
        self.wake(self._listeners)

    def close(self) -> None:
        """End every wait now, so that long polls do not hold up a shutdown."""
        self.closing = True
        self.wake_all()

    @contextmanager
    def watch(self, topic: str) -> Iterator[asyncio.Event]:
        woken = asyncio.Event()
        self.listen(topic, woken.set)
        try:
            yield woken
        finally:
            self._listeners[topic].discard(woken.set)
            if not self._listeners[topic]:
                del self._listeners[topic]

    async def until[T](self, topic: str, timeout: float, look: Callable[[], Awaitable[T | None]]) -> T | None:
        """Look now and after each wake-up, until something is found or the time is up."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout
        with self.watch(topic) as woken:
            while (found := await look()) is None and not self.closing and loop.time() < deadline:
                await wait_for_event(woken, deadline - loop.time())
            return found


async def wait_for_event(event: asyncio.Event, timeout: float | None) -> None:
    """Wait until the event is set or the time is up, and clear it for the next wait."""
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            await event.wait()
    event.clear()


class TopicCache[T]:
    """Remembers answers until their topic is woken."""

    def __init__(self, wakeups: Wakeups, topic: str) -> None:
        self._answers: dict[Hashable, T] = {}
        wakeups.listen(topic, self._clear)

    def _clear(self) -> None:
        self._answers = {}

    async def get(self, key: Hashable, load: Callable[[], Awaitable[T]]) -> T:
        answers = self._answers  # an answer overtaken while it loads goes into the discarded dictionary
        if key not in answers:
            if len(answers) >= _MAX_CACHED:
                self._clear()
            answers[key] = await load()
        return answers[key]
