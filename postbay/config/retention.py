"""The [retention] section."""

from typing import Annotated

from pydantic import Field

from postbay.config.values import Seconds, Section


class RetentionSettings(Section):
    grace_days: Annotated[float, Field(ge=0, le=36_500)] = 7
    """How long deleted mail stays on disk, out of sight, before it is purged for good."""
    purge_interval: Seconds = 86_400
    """Seconds between purges. One also runs at start. Each that finds mail rewrites the search index."""
