"""What the sender wrote this time."""

from postbay.mail.reading.html_text import plain_text
from postbay.mail.reading.quotes import without_history


def reply_text(
    body_text: str | None, body_html: str | None, subject: str | None = None, html_text: str | None = None
) -> str | None:
    """The body without quoted history. Some clients mark a forward only in the `subject`."""
    text = plain_text(body_text, body_html, html_text)
    return without_history(text, subject).rstrip().lstrip("\n") or None
