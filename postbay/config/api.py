"""The [api] section."""

from pydantic import PositiveFloat

from postbay.config.values import Count, Seconds, Section


class ApiSettings(Section):
    rate_limit: Count = 20_000
    """Requests a second that one key may make. Beyond it, the answer is 429."""
    idempotency_hours: PositiveFloat = 24
    """How long an idempotency key is remembered."""
    upkeep_interval: Seconds = 60
    """Seconds between rounds of checking domains' DNS records and removing old events."""
