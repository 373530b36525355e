"""The shape of an email."""

from typing import Literal

from pydantic import Field

from postbay.auth.results import ArcCode, DkimCode, DmarcCode, DmarcPolicy, SpfCode
from postbay.mail.model import ParseStatus
from postbay.views.base import Time, View

EmailStatus = Literal["received", "approved", "rejected", "processing", "processed", "failed"]


class Address(View):
    address: str
    name: str | None


class Envelope(View):
    mail_from: str
    rcpt_to: list[str]
    tag: str | None
    client_ip: str | None
    helo: str | None
    tls: bool


class EmailSummary(View):
    id: str
    thread_id: str | None
    """Null until the email is approved."""
    in_reply_to: str | None
    """The parent's id here."""
    inbox_id: str
    status: EmailStatus
    status_reason: str | None
    sender: Address | None = Field(alias="from")
    to: list[Address]
    cc: list[Address]
    reply_to: list[Address]
    subject: str | None
    snippet: str
    envelope: Envelope
    sender_verified: bool
    """The one From address passed aligned SPF or DKIM."""
    new_participant: bool
    """It joined a thread that had never included this sender."""
    automated: str | None
    attachment_count: int
    received_at: Time
    agent_id: str | None = None
    message_id: str | None = None
    size_bytes: int | None = None
    sha256: str | None = None
    sent_at: Time | None = None
    created_at: Time | None = None
    processed_at: Time | None = None


class Header(View):
    name: str
    value: str


class Attachment(View):
    part_index: int
    filename: str | None
    content_type: str
    size_bytes: int
    sha256: str | None = None
    content_id: str | None = None
    inline: bool
    url: str | None = None


class Spf(View):
    result: SpfCode
    domain: str | None


class Dkim(View):
    result: DkimCode
    domain: str | None
    selector: str | None
    aligned: bool
    reason: str | None


class Dmarc(View):
    result: DmarcCode
    policy: DmarcPolicy | None
    domain: str | None


class Arc(View):
    result: ArcCode


class Auth(View):
    spf: Spf
    dkim: list[Dkim]
    dmarc: Dmarc
    arc: Arc


class Bounce(View):
    recipient: str
    status: str | None
    hard: bool
    diagnostic: str | None


class Reply(View):
    id: str
    status: str
    to: list[Address]
    subject: str | None
    created_at: Time


class Link(View):
    n: int
    url: str


class Email(EmailSummary):
    body_text: str | None
    """In the compact view: readable text without quoted history, with [n] for links."""
    attachments: list[Attachment]
    parse_status: ParseStatus
    parse_warnings: list[str]
    bounce: list[Bounce]
    codes: list[str]
    """One-time codes, likeliest first."""
    replies: list[Reply]
    body_html: str | None = None
    reply_text: str | None = None
    headers: list[Header] | None = None
    auth: Auth | None = None
    body_source: Literal["html", "text", "none"] | None = None
    preheader: str | None = None
    quoted_chars_removed: int | None = None
    link_count: int | None = None
    image_count: int | None = None
    body_incomplete: bool | None = None
    body_chars: int | None = None
    body_offset: int | None = None
    body_next_offset: int | None = None
    links: list[Link] | None = None
