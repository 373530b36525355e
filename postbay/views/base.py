"""What all results have in common."""

from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict

from postbay import clock

T = TypeVar("T")


def _stored_time(value: object) -> object:
    return clock.to_datetime(value) if isinstance(value, int) else value


Time = Annotated[datetime, BeforeValidator(_stored_time)]


class View(BaseModel):
    """A field with a default is left out of the answer unless it was set."""

    model_config = ConfigDict(
        validate_by_name=True, serialize_by_alias=True, use_attribute_docstrings=True, defer_build=True
    )

    def as_json(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self, exclude_unset=True)

    def as_data(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)


class Page(View, Generic[T]):
    items: list[T]
    cursor: str | None
    """Pass it back for the next page; null at the end."""
