"""What a sender says about a message apart from its bytes, and the ways of saying no."""

from dataclasses import dataclass, field
from typing import Literal

from postbay.storage.directory import Inbox

RefusalReason = Literal[
    "unknown_domain",
    "unknown_inbox",
    "quota_exceeded",
    "disk_full",
    "policy",
]


class Refused(Exception):
    """`detail` is for the operator, in the log and the events feed; the sender never sees it."""

    def __init__(self, reason: RefusalReason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail


@dataclass(frozen=True, slots=True)
class Route:
    inbox: Inbox
    tag: str | None
    has_quota: bool
    answers: str | None = None  # the Message-ID of the sent email whose reply token the address holds


@dataclass(slots=True)
class Envelope:
    client_ip: str | None  # None when the message did not come over the network
    helo: str | None
    tls: bool
    mail_from: str = ""  # empty for the null sender
    rcpt_to: list[str] = field(default_factory=list)  # as the sender spelled them
    routes: dict[str, Route] = field(default_factory=dict)  # of each recipient that was accepted
