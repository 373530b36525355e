"""The shape of an event."""

from typing import Any

from postbay.views.base import Time, View


class Event(View):
    type: str
    created_at: Time
    inbox_id: str | None
    email_id: str | None
    data: dict[str, Any]
    cursor: str
    """Goes on from this event."""


class EventPage(View):
    items: list[Event]
    cursor: str | None
    """Pass it back to go on. Oldest first, it is never null, since more events will come."""
    has_more: bool
