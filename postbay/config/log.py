"""The [log] section."""

from postbay.config.values import Section


class LogSettings(Section):
    pass
