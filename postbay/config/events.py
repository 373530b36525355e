"""The [events] section."""

from pydantic import PositiveFloat

from postbay.config.values import Count, Section


class EventsSettings(Section):
    max_age_days: PositiveFloat = 30
    """Older events are removed."""
    max_count: Count = 1_000_000
    """Beyond this many events, not counting refusals, the oldest are removed."""
    max_refusals: Count = 100_000
    """The same for refused SMTP attempts alone, so that a flood of them cannot push out the rest."""
