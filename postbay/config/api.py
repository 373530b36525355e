"""The [api] section."""

from postbay.config.values import Section


class ApiSettings(Section):
    pass
