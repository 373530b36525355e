"""What reading a message yields. Every string here is free of NULs and lone surrogates."""

import mmap
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

# A large message is mapped from its file, so it is never copied whole.
Raw = bytes | mmap.mmap

Warn = Callable[[str], None]

ParseStatus = Literal["ok", "partial", "failed"]


@dataclass(frozen=True, slots=True)
class Mailbox:
    address: str
    name: str | None = None


@dataclass(slots=True)
class Attachment:
    part_index: int
    filename: str | None
    content_type: str
    size_bytes: int
    sha256: str
    content_id: str | None
    inline: bool
    charset: str | None = None  # the sender's label, for text
    # Where the part's body is in the raw message, and how it is encoded there.
    start: int = 0
    end: int = 0
    transfer_encoding: str = ""
    # For a file inside winmail.dat: where it begins in the decoded part.
    inner_offset: int | None = None


@dataclass(slots=True)
class BouncedRecipient:
    recipient: str
    status: str | None
    hard: bool
    diagnostic: str | None
    gave_up: bool = False  # a server that stops trying still reports the temporary status (RFC 3464 §2.3.3)

    @property
    def is_final(self) -> bool:
        return self.gave_up or (self.status or "").startswith("5")


@dataclass(slots=True)
class ParsedMail:
    authors: list[Mailbox] = field(default_factory=list)  # of every From header
    to: list[Mailbox] = field(default_factory=list)
    cc: list[Mailbox] = field(default_factory=list)
    reply_to: list[Mailbox] = field(default_factory=list)
    subject: str | None = None
    sent_at: datetime | None = None
    # Message ids are held without their angle brackets.
    message_id: str | None = None
    in_reply_to: list[str] = field(default_factory=list)
    references: list[str] = field(default_factory=list)
    body_text: str | None = None
    body_html: str | None = None
    attachments: list[Attachment] = field(default_factory=list)
    automated: str | None = None
    bounce: list[BouncedRecipient] = field(default_factory=list)
    bounced_message_id: str | None = None  # of the message that a report is about
    parse_status: ParseStatus = "ok"
    parse_warnings: list[str] = field(default_factory=list)

    def warn(self, warning: str) -> None:
        """Record damage, or a limit that was reached."""
        self.parse_status = "partial"
        if warning not in self.parse_warnings:
            self.parse_warnings.append(warning)
