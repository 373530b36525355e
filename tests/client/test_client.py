import inspect
import json
import socket
import threading
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks.webhooks import Webhook

from postbay.client import (
    ApiError,
    BadSignature,
    Client,
    NoMail,
    PostbayError,
    Unreachable,
    connect,
    verify_webhook,
)
from postbay.client.transport import trusting_only
from postbay.config.files import ApiAddress, announcing
from postbay.config.smtp import TlsSettings
from postbay.testing import plugin, start
from postbay.tls import SELF_SIGNED_FILE, open_certificate
from postbay.views.email import Email
from tests.support.server import mail, write_config

SECRET = "whsec_" + "c2VjcmV0" * 4


@pytest.fixture
def config(tmp_path):
    """For a server that is not running, on a port that nothing else can take."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        (tmp_path / "data").mkdir()
        listen = f"127.0.0.1:{reserved.getsockname()[1]}"
        yield write_config(tmp_path / "config.toml", {"http": {"listen": listen}})


def test_lists_page_by_themselves_whichever_way_they_are_cut(postbay):
    ids = [postbay.send(mail(), to="a@app.example") for _ in range(5)]
    client = postbay.client
    assert [email.id for email in client.emails(limit=2, from_="customer@sender.example")] == ids[::-1]
    assert [item["id"] for item in client.items("emails_list", since="start", limit=2)] == ids
    assert len({item["thread_id"] for item in client.items("list_history", limit=2)}) == 5
    assert {item["email_id"] for item in client.items("events_list", limit=2)} >= set(ids)
    assert list(client.emails(received_at_gte=datetime.now(UTC) + timedelta(days=1))) == []


def test_mail_is_awaited_read_and_downloaded_even_when_links_name_another_host():
    with start(http={"public_url": "https://mail.invalid/postbay"}) as postbay:
        raw = mail("Code 771204", files=[("a.bin", "a/b", content := bytes(range(256)) * 3000)])
        postbay.send(raw, to="a@app.example")
        client = postbay.client
        email = client.wait_for(to="a@app.example")
        assert (type(email), email.codes) == (Email, ["771204"])
        assert (client.eml(email.id), client.attachment(email.id, 0)) == (raw, content)
        assert client.conversation(email.id).message_count == 1
        assert client.call("emails_delete", id=email.id) == {}
        with pytest.raises(ApiError) as raised:
            client.email(email.id)
        assert (raised.value.status, raised.value.code) == (404, "not_found")
        with pytest.raises(NoMail):
            client.wait_for(to="a@app.example", timeout=0)


def test_a_request_that_is_too_large_gets_the_servers_reason():
    with start(smtp={"max_message_size": "1KB"}) as postbay, pytest.raises(ApiError) as raised:
        postbay.client.call("emails_send", to=["a@postbay.test"], body_text="x" * 20_000_000)
    assert raised.value.status == 413


def test_over_https_the_local_client_trusts_only_the_servers_certificate(tmp_path):
    config = write_config(tmp_path / "config.toml", {})
    open_certificate(TlsSettings(), tmp_path, "localhost")
    with start(data_dir=tmp_path / "data", http={"tls": True}) as postbay:
        assert postbay.url.startswith("https:")
        assert connect(config).call("emails_list")["items"] == []
        assert connect(config, postbay.url, postbay.key).call("emails_list")["items"] == []
        for tls in None, trusting_only(tmp_path / SELF_SIGNED_FILE):
            with pytest.raises(Unreachable, match="Cannot trust"):
                Client(postbay.url, postbay.key, tls=tls).call("emails_list")


def test_a_missing_key_and_a_stopped_server_are_named(config):
    with pytest.raises(PostbayError, match=r"admin\.key: No such file.*--key"):
        connect(config)
    (config.parent / "data/admin.key").write_text("\ufeffpb_key\r\n")
    client = connect(config)
    assert client.key == "pb_key"
    with pytest.raises(Unreachable, match=r"No server is listening at http://127.0.0.1:\d+. Start it"):
        client.call("emails_list")


def test_the_admin_key_is_not_offered_to_another_host(config):
    (config.parent / "data/admin.key").write_text("pb_key")
    address = ApiAddress("http://127.0.0.1:1", None)
    with announcing(config.parent / "data", address), pytest.raises(PostbayError, match="Give a key"):
        connect(config, "https://mail.invalid")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (b"HTTP/1.1 302 Found\r\nlocation: /elsewhere\r\n\r\n", "302 Found, to /elsewhere"),
        (b"HTTP/1.1 200 OK\r\n\r\n<html>", "not JSON"),
        (b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{}", "cut short"),
        (b"220 mx ESMTP\r\n", "220 mx ESMTP"),
    ],
)
def test_an_answer_from_something_else_is_named(answer, cause):
    def serve():
        with listener.accept()[0] as connection:
            connection.recv(65536)
            connection.sendall(answer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve)
        thread.start()
        with pytest.raises(Unreachable, match=cause):
            Client(f"http://127.0.0.1:{listener.getsockname()[1]}", "key").call("emails_list")
        thread.join()


def test_only_a_fresh_untouched_webhook_is_verified():
    def signed(moment):
        signature = Webhook(SECRET).sign("job", moment, body)
        seconds = str(int(moment.timestamp()))
        return {"Webhook-Id": "job", "Webhook-Timestamp": seconds, "Webhook-Signature": signature}

    body, now = json.dumps({"id": "job"}).encode(), datetime.now(UTC)
    assert verify_webhook(SECRET, body, signed(now)) == {"id": "job"}
    for sent, headers in [
        (body + b" ", signed(now)),
        (body, signed(now - timedelta(hours=1))),
        (body, signed(now) | {"Webhook-Signature": "v1,é"}),
        (body, {}),
    ]:
        with pytest.raises(BadSignature):
            verify_webhook(SECRET, sent, headers)


def test_the_clients_and_the_fixtures_signatures_can_be_inspected():
    assert "postbay_options" in inspect.signature(plugin.postbay).parameters
    assert "tls" in inspect.signature(Client).parameters
    assert "self" in inspect.signature(Client.wait_for).parameters
