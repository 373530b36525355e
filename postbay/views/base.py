"""What all results have in common."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict

from postbay import clock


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


class Page(View):
    # Not generic: pydantic takes a tenth of a second to look for the source of each class that it makes up.
    items: list[Any]
    cursor: str | None
    """Pass it back for the next page; null at the end."""
