"""The [agents] section."""

from postbay.config.values import Listed, Network, Section


class AgentsSettings(Section):
    allow_networks: Listed[Network] = []
    """Private ranges that webhooks may reach, such as `127.0.0.0/8`."""
