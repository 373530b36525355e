"""Errors whose message is written for the person who will read it."""

from typing import Any


class StartupError(Exception):
    """A command cannot start. The message names the cause and the fix."""


class StorageUnavailable(Exception):
    """The database or the blob store failed. Trying again later may work."""


class StorageFull(StorageUnavailable):
    """The database's disk has no room."""


class StillUnavailable(StorageUnavailable):
    """The log already tells of this outage."""


class RequestError(Exception):
    """A caller's request cannot be carried out. `extra` goes beside `code` and `message`."""

    def __init__(self, status: int, code: str, message: str, **extra: Any) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.message = message
        self.extra = extra


def invalid(message: str, code: str = "invalid_argument") -> RequestError:
    return RequestError(422, code, message)


def not_found(noun: str) -> RequestError:
    return RequestError(404, "not_found", f"No such {noun}, or this key may not see it. Check the id.")
