"""Calls a Python function with a job, away from the server's own loop, which it could block."""

import asyncio
import inspect
import logging
import pkgutil
import sys
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from postbay.agents.answers import outcome_of, shown
from postbay.agents.attempts import Outcome
from postbay.agents.threads import in_own_thread
from postbay.errors import StartupError
from postbay.storage.agents import Agent
from postbay.views.job import JobView

log = logging.getLogger(__name__)

Function = Callable[[dict[str, Any]], object]

_MAX_OVERDUE_CALLS = 100


def import_function(agent_name: str, target: str, folder: Path) -> Function:
    if (place := str(folder.absolute())) not in sys.path:
        sys.path.append(place)
    problem = f"The agent {agent_name} cannot use the function {target}"
    try:
        function: Function = pkgutil.resolve_name(target)
    except (Exception, SystemExit) as error:
        raise StartupError(
            f"{problem}: {type(error).__name__}: {error}. "
            f"Its module must be installed, or lie in {place} (the agents.import_path setting)."
        ) from None
    if not callable(function):
        raise StartupError(f"{problem}: it is not callable. Correct `function` in [[agents.declared]].")
    return function


class FunctionCaller:
    """A plain function gets a thread for each call. Coroutines share one loop, so their clients can too."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._calls: set[int] = set()  # the threads that are inside the function
        self._loop: asyncio.AbstractEventLoop | None = None

    async def close(self) -> None:
        if self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)

    async def __call__(self, agent: Agent, job: JobView) -> Outcome:
        if len(self._calls) >= agent.concurrency + _MAX_OVERDUE_CALLS:
            return Outcome("retry", f"{len(self._calls)} earlier calls of the function have not returned")
        try:
            async with asyncio.timeout(agent.timeout):
                result = await in_own_thread(lambda: self._call(job))
                if isinstance(result, Outcome):
                    return result
                running = asyncio.run_coroutine_threadsafe(self._await(job, result), self._own_loop())
                return await asyncio.wrap_future(running)
        except TimeoutError:
            return Outcome("retry", f"the function did not return within {agent.timeout:g} s")

    def _call(self, job: JobView) -> Outcome | Awaitable[object]:
        self._calls.add(threading.get_ident())
        try:
            answer = self._function(job.as_data())
            return answer if inspect.isawaitable(answer) else outcome_of(answer)
        except BaseException as error:
            return _raised(job, error)
        finally:
            self._calls.discard(threading.get_ident())

    async def _await(self, job: JobView, answer: Awaitable[object]) -> Outcome:
        try:
            return outcome_of(await answer)
        except BaseException as error:
            return _raised(job, error)

    def _own_loop(self) -> asyncio.AbstractEventLoop:
        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            threading.Thread(target=_run, args=[self._loop], name="postbay-agent", daemon=True).start()
        return self._loop


def _run(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:  # cancels what is left, and closes the loop
        runner.get_loop().run_forever()


def _raised(job: JobView, error: BaseException) -> Outcome:
    if not isinstance(error, asyncio.CancelledError):
        log.error("The function failed on email %s", job.data.email.id, exc_info=error)
    return Outcome("retry", shown(f"the function raised {type(error).__name__}: {error}"))
