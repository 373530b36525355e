"""What the sender wrote this time."""

from postbay.mail.reading.html_text import plain_text
from postbay.mail.reading.quotes import without_history


def reply_text(body_text: str | None, body_html: str | None, subject: str | None = None) -> str | None:
    """The body without quoted history. Some clients mark a forward only in the `subject`."""
    return without_history(plain_text(body_text, body_html), subject).rstrip().lstrip("\n") or None
