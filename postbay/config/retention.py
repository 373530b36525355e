"""The [retention] section."""

from postbay.config.values import Section


class RetentionSettings(Section):
    pass
