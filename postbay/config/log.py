"""The [log] section."""

from typing import Literal

from pydantic import field_validator

from postbay.config.values import Section


class LogSettings(Section):
    format: Literal["text", "json"] = "text"
    """With `json`, each line is one object."""
    level: Literal["info", "warning", "error"] = "info"
    """`info` has a line for each message and each refusal."""

    @field_validator("format", "level", mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> str:
        return str(value).lower()
