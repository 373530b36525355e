"""What the operations work with."""

from dataclasses import dataclass, field

from postbay.agents.runner import AgentRunner
from postbay.api.access import Gatekeeper
from postbay.auth.resolver import Resolver
from postbay.config.settings import Settings
from postbay.config.values import HostPort
from postbay.metrics import Metrics
from postbay.outbound.outbox import Outbox
from postbay.storage.store import Store
from postbay.views.attachments import AttachmentReader
from postbay.views.links import Links


@dataclass(slots=True)
class Services:
    settings: Settings
    store: Store
    resolver: Resolver
    gatekeeper: Gatekeeper
    links: Links
    attachments: AttachmentReader
    outbox: Outbox
    agents: AgentRunner
    metrics: Metrics
    smtp_addresses: list[HostPort] = field(default_factory=list)  # once it listens
