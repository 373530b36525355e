"""The [log] section."""

from typing import Literal

from postbay.config.values import Section


class LogSettings(Section):
    format: Literal["text", "json"] = "text"
    """With `json`, each line is one object."""
    level: Literal["info", "warning", "error"] = "info"
    """`info` has a line for each message and each refusal."""
