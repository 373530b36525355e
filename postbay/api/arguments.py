"""The kinds of argument that many operations take."""

import base64
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from postbay.errors import invalid
from postbay.inputs import Input

MAX_INTEGER = 2**62
USUAL_TIMEOUT = 25
MAX_TIMEOUT = 120


def _restore_plus(value: object) -> object:
    """A `+` typed into a URL arrives as a space."""
    return (
        value[:-6] + "+" + value[-5:]
        if isinstance(value, str) and value[-6:-5] == " " and "T" in value
        else value
    )


Id = Annotated[
    str,
    Field(pattern=r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"),
    AfterValidator(str.lower),
]
Moment = Annotated[datetime, BeforeValidator(_restore_plus)]
Line = Annotated[str, Field(max_length=1000)]
Offset = Annotated[int, Field(ge=0, le=MAX_INTEGER)]
Timeout = Annotated[float, Field(ge=0, le=MAX_TIMEOUT)]
IdempotencyKey = Annotated[str, Field(min_length=8, max_length=255)]


def _holds_nul(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_nul, [*value, *value.values()]))
    return (
        any(map(_holds_nul, value)) if isinstance(value, list) else isinstance(value, str) and "\0" in value
    )


class Arguments(Input):
    @model_validator(mode="before")
    @classmethod
    def _refuse_nul(cls, values: object) -> object:
        if _holds_nul(values):
            raise ValueError("text must not hold the NUL character")
        return values


class ById(Arguments):
    id: Id


class Paged(Arguments):
    limit: Annotated[int, Field(ge=1, le=100)] = 25
    cursor: Line | None = None
    """From the previous page."""


class Viewed(Arguments):
    view: Literal["full", "compact"] | None = None
    """`compact` is sized for a language model. The default over REST is `full`."""
    full: bool | None = None
    """True gives the full view: whole bodies, headers and verdicts, in place of compact text."""

    def is_compact(self, by_default: bool) -> bool:
        if self.full is not None:
            return not self.full
        return by_default if self.view is None else self.view == "compact"


def make_cursor(kind: str, *numbers: int) -> str:
    return base64.urlsafe_b64encode(":".join([kind, *map(str, numbers)]).encode()).rstrip(b"=").decode()


def read_cursor(cursor: str, kind: str, length: int = 1) -> list[int]:
    """`kind` names the list and its order, since a cursor means nothing in any other."""
    try:
        found, *parts = base64.urlsafe_b64decode(cursor + "==").decode().split(":")
        numbers = [int(part) for part in parts]
    except ValueError:
        found, numbers = None, []
    if found != kind or len(numbers) != length or any(abs(number) > MAX_INTEGER for number in numbers):
        raise invalid(
            "This cursor is not from this list in this order. Start again without it.", "invalid_cursor"
        )
    return numbers
