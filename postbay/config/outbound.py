"""The [outbound] section."""

from postbay.config.values import Section


class OutboundSettings(Section):
    pass
