import pytest


@pytest.fixture
def receive(shared_server):
    """Sends a message over SMTP. Gives its email and its attachments' bytes, both read over HTTP."""

    def fetch(path):
        return shared_server.api.get(shared_server.get(path)["url"]).raise_for_status().content

    def send_and_read(raw, sender="customer@example.org"):
        email = shared_server.receive(raw, mail_from=sender)
        path = f"/emails/{email['id']}"
        assert fetch(f"{path}/eml") == raw
        return email, [fetch(f"{path}/attachments/{each['part_index']}") for each in email["attachments"]]

    return send_and_read
