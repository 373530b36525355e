"""What the client raises."""

from typing import Any


class PostbayError(Exception):
    """The message names the cause, and the fix where there is one."""


class Unreachable(PostbayError):
    """No whole answer came from a Postbay server. A write may have been carried out all the same."""


class ApiError(PostbayError):
    """The server refused. `details` is the whole `error` object of its answer."""

    def __init__(self, status: int, details: dict[str, Any]) -> None:
        super().__init__(status, details)
        self.status = status
        self.code: str = details["code"]
        self.message: str = details["message"]
        self.details = details

    def __str__(self) -> str:
        return f"{self.message} ({self.status} {self.code})"


class NoMail(PostbayError, TimeoutError):
    """No matching email arrived in time."""


class BadSignature(PostbayError):
    """A webhook request was not signed with the agent's secret within the last five minutes."""
