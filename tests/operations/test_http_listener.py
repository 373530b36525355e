import socket
import ssl
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest

from postbay.config.http import HttpSettings
from tests.accounts.support import waiting
from tests.operations.certificates import write_certificate
from tests.support.server import eventually, mail


def address(server):
    url = httpx.URL(server.url)
    return url.host, url.port


def connect(server):
    return socket.create_connection(address(server), timeout=30)


def is_closed(client):
    client.setblocking(False)
    try:
        return client.recv(1000) == b""
    except BlockingIOError:
        return False
    except ConnectionError:
        return True


@pytest.mark.parametrize(
    ("listen", "tls", "scheme"),
    [
        ("127.0.0.1:1", None, "http"),
        ("[::1]:1", None, "http"),
        ("localhost:1", None, "http"),
        ("0.0.0.0:1", None, "https"),
        ("[::]:1", None, "https"),
        ("mail.example.com:1", None, "https"),
        ("0.0.0.0:1", False, "http"),
        ("127.0.0.1:1", True, "https"),
    ],
)
def test_https_is_on_beyond_loopback_unless_turned_off(listen, tls, scheme):
    assert HttpSettings(listen=listen, tls=tls).scheme == scheme


def test_https_can_be_checked_against_the_self_signed_file_and_plain_http_is_told_so(start_server):
    server = start_server(http={"tls": True})
    trust = ssl.create_default_context(cafile=server.data_dir / "self-signed.pem")
    assert httpx.get(f"{server.url}/healthz", verify=trust, trust_env=False).status_code == 200
    raw = mail(files=[("large.bin", "application/octet-stream", bytes(2_000_000))])
    assert server.download(f"/emails/{server.send(raw)}/eml") == raw
    plain = server.api.get(f"{server.url.replace('https', 'http')}/api/v1/emails")
    assert (plain.status_code, plain.json()["error"]["code"]) == (400, "https_required")


def test_a_renewed_certificate_is_served_without_a_restart(start_server, tmp_path):
    tls = write_certificate(tmp_path, "old.example.com")
    server = start_server(http={"tls": True}, tls=tls)
    assert ssl.get_server_certificate(address(server)) == Path(tls["cert"]).read_text()
    write_certificate(tmp_path, "renewed.example.com")
    assert ssl.get_server_certificate(address(server)) == Path(tls["cert"]).read_text()


@pytest.mark.parametrize(
    ("proxies", "scheme"), [([], "http"), (["10.0.0.1"], "http"), (["127.0.0.1"], "https")]
)
def test_forwarded_headers_count_only_from_a_trusted_proxy(start_server, proxies, scheme):
    server = start_server(http={"trusted_proxies": proxies})
    link = server.api.get(f"/emails/{server.send(mail())}/eml", headers={"X-Forwarded-Proto": "https"})
    assert httpx.URL(link.json()["url"]).scheme == scheme


@pytest.mark.parametrize(("tls", "opening"), [(False, b"GET / HT"), (True, b""), (True, b"\x16\x03")])
def test_idle_connections_make_way_for_callers_and_mail(start_server, tls, opening):
    server = start_server(http={"tls": tls, "max_connections": 10})
    with ExitStack() as stack:
        idle = []
        for _ in range(50):
            idle.append(stack.enter_context(connect(server)))
            idle[-1].sendall(opening)
        eventually(lambda: sum(not is_closed(client) for client in idle) <= 10)
        assert server.receive(mail())["subject"] == "A question"


@pytest.mark.parametrize("part", ["headers", "body"])
def test_a_trickling_request_is_closed(start_server, part):
    server = start_server(http={"idle_timeout": 0.2})
    head = f"POST /api/v1/inboxes HTTP/1.1\r\nAuthorization: Bearer {server.key}\r\n"
    with connect(server) as client:
        client.sendall((head + ("X: " if part == "headers" else "Content-Length: 99999\r\n\r\n")).encode())

        def trickle():
            with suppress(OSError):
                client.send(b" ")
            return is_closed(client)

        assert eventually(trickle)


def test_a_long_wait_is_not_mistaken_for_idling(server):
    recipient = "patient@postbay.test"
    with waiting(
        server, f"approved:{recipient}", lambda: server.get("/emails/wait", to=recipient, timeout=60)
    ) as answer:
        # Only now, or a slow machine could be closed on before it has sent the request.
        server.running.services.settings.http.idle_timeout = 0.1
        with connect(server) as idle:
            eventually(lambda: is_closed(idle))
        sent = server.send(mail(), to=recipient)
        assert answer.result()["email"]["id"] == sent


def test_a_caller_being_answered_is_not_closed_to_make_room(start_server):
    server = start_server(http={"max_connections": 1})
    with server.api.stream("GET", "/events", headers={"Accept": "text/event-stream"}) as events:
        with connect(server) as another:
            eventually(lambda: is_closed(another))
        sent = server.send(mail())
        assert any(sent in line for line in events.iter_lines())


def test_endless_headers_are_cut_off(shared_server):
    with connect(shared_server) as client, pytest.raises(ConnectionError):
        client.sendall(b"GET / HTTP/1.1\r\nX: " + b"x" * 50_000_000)
