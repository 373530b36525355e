"""The shape of a conversation."""

from typing import Literal

from pydantic import Field

from postbay.storage.messages import Direction
from postbay.views.base import Time, View
from postbay.views.email import Address, Attachment

ConversationStatus = Literal["in_progress", "completed", "failed", "skipped"]
Awaiting = Literal["you", "them"]


class ConversationSummary(View):
    thread_id: str
    inbox_id: str
    agent_id: str | None
    subject: str | None
    participants: list[str]
    direction: Direction
    """Of its first message."""
    status: ConversationStatus
    error: str | None
    awaiting: Awaiting
    message_count: int
    last_message_at: Time
    snippet: str
    """Of its latest message."""


class ConversationMessage(View):
    id: str
    in_reply_to: str | None
    direction: Direction
    status: str
    """Ours never left when it is `canceled` or `gate_denied`."""
    role: Literal["user", "assistant"]
    sender: Address | None = Field(alias="from")
    to: list[Address]
    subject: str | None
    text: str
    text_truncated: bool
    timestamp: Time
    attachments: list[Attachment]
    sender_verified: bool
    new_participant: bool
    automated: str | None
    message_id: str | None = None


class Conversation(ConversationSummary):
    truncated: bool
    """Earlier messages are left out."""
    quoted_chars_removed: int
    messages: list[ConversationMessage]
    """Oldest first."""
