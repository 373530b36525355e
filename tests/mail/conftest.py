from dataclasses import asdict

import pytest

from postbay.mail.attachments import attachment_chunks
from postbay.mail.parse import parse


@pytest.fixture
def receive():
    """Takes a message; gives its reading, under the API's names, and its attachments' bytes."""

    async def read(raw, sender="customer@example.org"):
        mail = parse(raw)
        email = asdict(mail) | {"from": asdict(mail.authors[0]) if mail.authors else None}
        return email, [b"".join(attachment_chunks(raw, each)) for each in mail.attachments]

    return read
