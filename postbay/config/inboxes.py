"""The [[inboxes]] tables."""

from postbay.config.values import Section


class InboxSettings(Section):
    address: str
