"""How a command ends."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import click

from postbay.cli.text import paragraphs
from postbay.client import ApiError, PostbayError, Unreachable
from postbay.errors import StartupError


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_ARGUMENT = 2  # as click's own
    NOT_FOUND = 3
    DENIED = 4
    TRY_LATER = 5
    TIMED_OUT = 6
    INTERRUPTED = 130  # as a shell reports SIGINT and SIGPIPE
    PIPE_CLOSED = 141


_BY_STATUS = {
    401: Exit.DENIED,
    403: Exit.DENIED,
    404: Exit.NOT_FOUND,
    413: Exit.BAD_ARGUMENT,
    422: Exit.BAD_ARGUMENT,
    429: Exit.TRY_LATER,
    503: Exit.TRY_LATER,
}


def exit_for_error(error: Exception) -> Exit:
    if isinstance(error, ApiError):
        return _BY_STATUS.get(error.status, Exit.FAILED)
    return Exit.TRY_LATER if isinstance(error, Unreachable) else Exit.FAILED


def exit_for_result(result: dict[str, Any]) -> Exit:
    """A script must be able to tell a wait that ended with nothing, or a bounce, from success."""
    outcomes = {result.get("status"), result.get("delivery_status")}
    outcomes.add((result.get("reply_wait") or {}).get("status"))
    if result.get("delivery_status") == "bounced":
        return Exit.FAILED
    came_to_nothing = any(result.get(awaited, True) is None for awaited in ("email", "job"))
    return Exit.TIMED_OUT if came_to_nothing or outcomes & {"no_reply_yet", "wait_timeout"} else Exit.DONE


def _drop_unwritable_output() -> None:
    """Python would try it again as it exits, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def exiting_clearly() -> Iterator[None]:
    try:
        yield
    except (StartupError, PostbayError) as error:
        click.echo(f"postbay: {paragraphs(str(error))}", err=True)
        sys.exit(exit_for_error(error))
    except OSError as error:
        _drop_unwritable_output()
        if isinstance(error, BrokenPipeError):
            sys.exit(Exit.PIPE_CLOSED)
        click.echo(f"postbay: {paragraphs(str(error))}", err=True)
        sys.exit(Exit.FAILED)
    except KeyboardInterrupt:
        sys.exit(Exit.INTERRUPTED)
