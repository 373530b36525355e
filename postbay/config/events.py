"""The [events] section."""

from postbay.config.values import Section


class EventsSettings(Section):
    pass
