"""The `postbay` pytest fixture. Pytest loads this for every run, so it imports the server only on use."""

from __future__ import annotations  # some versions of pytest would evaluate names that are imported late

import inspect
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from postbay.testing.mailbox import AsyncPostbay, Postbay


@pytest.fixture
def postbay_options() -> dict[str, Any]:
    """Override this to give the `postbay` fixture the arguments of `postbay.testing.start`."""
    return {}


@pytest.fixture
def postbay(
    request: pytest.FixtureRequest, postbay_options: dict[str, Any]
) -> Iterator[Postbay | AsyncPostbay]:
    """A mail server of this test's own. Send to its `smtp_address`, then `wait_for(to=..., subject=...)`.

    In an `async def` test, await `wait_for`.
    """
    from postbay.testing.starting import start

    with start(**postbay_options) as started:
        yield started.for_asyncio() if inspect.iscoroutinefunction(request.function) else started
