"""Paging through workspaces, domains, inboxes and keys, all of which are listed oldest first."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from postbay.api.arguments import Paged, make_cursor, read_cursor
from postbay.api.operation import Call
from postbay.storage.transaction import Transaction


class _Dated(Protocol):
    @property
    def created_at(self) -> int: ...


async def oldest_first[T: _Dated](
    call: Call, kind: str, paging: Paged, read: Callable[[Transaction, int, int], Awaitable[Sequence[T]]]
) -> tuple[Sequence[T], str | None]:
    """`read` takes the time to start after, and a limit."""
    after = read_cursor(paging.cursor, kind)[0] if paging.cursor else 0
    found = await call.db.read(read, after, paging.limit + 1)
    more = len(found) > paging.limit
    return found[: paging.limit], make_cursor(kind, found[-2].created_at) if more else None
