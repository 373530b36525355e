"""The shapes of a key's account and of its workspace's readiness."""

from postbay.views.base import Time, View


class AccountWorkspace(View):
    id: str
    name: str


class AccountKey(View):
    id: str
    name: str
    expires_at: Time | None


class Limits(View):
    requests_per_second: int
    max_message_bytes: int
    max_timeout: int
    quota_bytes: int | None
    recipients_per_hour: int
    recipients_per_day: int


class Usage(View):
    inboxes: int
    used_bytes: int | None
    """Of the whole workspace, so null for a key that is confined to inboxes."""


class Account(View):
    workspace: AccountWorkspace
    key: AccountKey
    operator: bool
    permissions: list[str]
    inbox_ids: list[str] | None
    """Null: the whole workspace."""
    default_sender: str | None
    limits: Limits
    usage: Usage


class DomainReadiness(View):
    id: str
    name: str
    ownership_verified: bool
    receiving_ready: bool
    """It is verified and has an inbox, and its MX record was seen unless it is only for local use."""
    processing_ready: bool
    """It also has an inbox with an agent."""
    outbound_verified: bool
    """Its SPF and DKIM records were seen."""
    inboxes: int


class InboundCounts(View):
    domains: int
    inboxes: int
    emails: dict[str, int]
    """By status, among the newest 100,000."""


class InboundAction(View):
    kind: str
    message: str
    command: str | None


class InboundStatus(View):
    ready: bool
    summary: str
    domains: list[DomainReadiness]
    counts: InboundCounts
    agents: dict[str, int]
    """How many are in each state."""
    next_actions: list[InboundAction]
