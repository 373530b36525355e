"""The shape of a job, as an agent of any kind gets it."""

from typing import Literal

from postbay.views.base import Time, View
from postbay.views.conversation import Conversation
from postbay.views.email import Email


class JobData(View):
    email: Email
    """Whole. Each attachment has a `url` that lasts an hour."""
    conversation: Conversation
    """Compact, with its latest 20 messages."""


class JobView(View):
    id: str
    type: Literal["email.approved"]
    timestamp: Time
    """When the job was queued."""
    attempt: int
    data: JobData
