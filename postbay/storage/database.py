"""One writer that commits whatever has queued, and readers beside it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, Protocol

from postbay.errors import StorageUnavailable
from postbay.storage.transaction import Transaction, last_number
from postbay.storage.wakeups import Wakeups

type Work[T] = Callable[[Transaction], Awaitable[T]]
type BatchWork[Item, T] = Callable[[Transaction, list[Item]], Awaitable[Sequence[T]]]

_MAX_WAITS = 10
_TURNS_FROM_SOCKET_TO_WRITE = 8  # of the event loop


class Backend(Protocol):
    """Runs work in one transaction. Raises StorageUnavailable when the database itself fails."""

    async def read[T](self, work: Work[T]) -> T: ...

    async def write[T](self, work: Work[T]) -> T:
        """Writers take turns, across processes too, and the commit is on disk before this returns."""

    async def reclaim(self) -> None:
        """Give back the space of deleted rows and leave no copy of them, in steps that let writers by."""

    async def faults(self) -> list[str]:
        """Damage that the database finds in its own structure."""


@dataclass(slots=True)
class _Write:
    item: Any
    done: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


_Queue = dict[BatchWork[Any, Any], list[_Write]]


class Database:
    def __init__(self, backend: Backend, wakeups: Wakeups) -> None:
        self.wakeups = wakeups
        self.reclaim = backend.reclaim
        self.faults = backend.faults
        self._backend = backend
        self._queue: _Queue = {}
        self._writer: asyncio.Task[None] | None = None

    async def read[T, **P](
        self, work: Callable[Concatenate[Transaction, P], Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._backend.read(lambda tx: work(tx, *args, **kwargs))

    def write[T, **P](
        self, work: Callable[Concatenate[Transaction, P], Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """All of the work is committed or none, even if its caller is cancelled meanwhile."""

        async def alone(tx: Transaction, _: list[None]) -> list[T]:
            return [await work(tx, *args, **kwargs)]

        return self.write_batched(alone, None)

    def write_batched[T, Item](self, work: BatchWork[Item, T], item: Item) -> asyncio.Future[T]:
        """Items queued for the same work reach it as one list. If that fails, each is tried alone."""
        done = asyncio.get_running_loop().create_future()
        self._queue.setdefault(work, []).append(_Write(item, done))
        self._writer = self._writer or asyncio.create_task(self._write_queued())
        return done

    async def drain(self) -> None:
        if self._writer:
            await self._writer

    async def _write_queued(self) -> None:
        while self._queue:
            await self._let_others_join()
            queue, self._queue = self._queue, {}
            await self._commit(queue)
        self._writer = None

    async def _let_others_join(self) -> None:
        """While the loop is busy making more writes, a commit would only fight it for the interpreter."""
        for _ in range(_MAX_WAITS):
            queued = sum(map(len, self._queue.values()))
            for _ in range(_TURNS_FROM_SOCKET_TO_WRITE):
                await asyncio.sleep(0)
            if sum(map(len, self._queue.values())) == queued:
                return

    async def _commit(self, queue: _Queue) -> None:
        failure = None
        try:
            self.wakeups.wake(await self._backend.write(lambda tx: _run_all(tx, queue)))
        except Exception as error:
            failure = error
        for writes in queue.values():
            for write in writes:
                if write.done.cancelled():
                    continue
                if raised := failure or write.error:
                    write.done.set_exception(raised)
                else:
                    write.done.set_result(write.result)


async def _run_all(tx: Transaction, queue: _Queue) -> set[str]:
    tx.counter = first = await last_number(tx)
    for work, writes in queue.items():
        await _run_isolated(tx, work, writes)
    if tx.counter != first:
        await tx.execute("UPDATE store SET counter = ?", tx.counter)
    return tx.topics


async def _run_isolated(tx: Transaction, work: BatchWork[Any, Any], writes: list[_Write]) -> None:
    """Under a savepoint, so that one bad write cannot fail its neighbours."""
    await tx.execute("SAVEPOINT work")
    try:
        results = await work(tx, [write.item for write in writes])
        await tx.flush()
    except StorageUnavailable:
        raise
    except Exception as error:
        tx.forget_inserts()
        await tx.execute("ROLLBACK TO SAVEPOINT work")
        if len(writes) == 1:
            writes[0].error = error
        else:
            for write in writes:
                await _run_isolated(tx, work, [write])
    else:
        for write, result in zip(writes, results, strict=True):
            write.result = result
    await tx.execute("RELEASE SAVEPOINT work")
