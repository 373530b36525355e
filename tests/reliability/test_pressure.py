"""Senders that ask too much, bad DNS, and a stop in the middle of mail, all against the real process."""

import hashlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.reliability.support import MB, everything, large_mail, memory, original, report, size, verify
from tests.support.senders import publish, signed
from tests.support.server import DOMAIN, eventually, mail, running_process
from tests.support.smtp import RawSmtp, stuffed

pytestmark = [pytest.mark.external, pytest.mark.sqlite_only]

TO = f"support@{DOMAIN}"
SIZE_LIMIT = 50 * MB


@pytest.fixture
def server(tmp_path, dns):
    publish(dns)
    with running_process(tmp_path / "data", dns) as server:
        yield server


def long_text(size_bytes):
    lines = "".join(f"{number} Grüße aus dem Protokoll, Zeile {number * 7}\r\n" for number in range(25_000))
    head = mail(None, content_type="text/plain; charset=utf-8")
    return head + lines.encode() * (size_bytes // len(lines.encode()))


@pytest.mark.parametrize("make", [large_mail, long_text], ids=["attachment", "text"])
def test_many_senders_of_25_mb_at_once_are_all_accepted_in_under_300_mb(server, make):
    count, shared = size("SENDERS", 10), signed(make(25 * MB))
    all_but_done = threading.Barrier(count, timeout=600)

    def send(number):
        own = b"X-Sender: %d\r\n" % number
        digest = hashlib.sha256(own)
        digest.update(shared)
        with RawSmtp(server.smtp_address) as client:
            client.socket.settimeout(600)
            client.hello().begin(TO)
            client.write(own)
            client.write(shared)
            all_but_done.wait()
            client.write(b".\r\n")
            return client.stored_id(), digest.hexdigest()

    with ThreadPoolExecutor(count) as senders:
        promised = dict(senders.map(send, range(count)))
    stored = list(everything(server, "/emails/search", q="from:customer"))
    assert {email["id"]: email["sha256"] for email in stored if email["sender_verified"]} == promised
    report(senders=count, bytes_each=len(shared), peak_mb=memory(server, "VmHWM") // MB)
    assert memory(server, "VmHWM") < 300 * MB
    verify(server.config)
    for file in server.data_dir.glob("blobs/*/*"):  # pytest would keep gigabytes
        file.unlink()


@pytest.mark.parametrize("line_end", [b"\r\n", b".."], ids=["in lines", "as one line"])
def test_ten_times_the_size_limit_is_refused_without_memory_growing(server, line_end):
    server.send(large_mail(MB))
    before, megabyte = memory(server, "VmHWM"), (b"x" * 98 + line_end) * 10_000
    with RawSmtp(server.smtp_address) as client:
        client.hello().begin(TO)
        for _ in range(10 * SIZE_LIMIT // MB):
            client.write(megabyte)
        client.say("\r\n.", "552 ")
        client.send(TO)
    report(peak_grew_mb=round((memory(server, "VmHWM") - before) / MB, 1))
    assert memory(server, "VmHWM") - before < 5 * MB
    assert not list((server.data_dir / "spool").iterdir())


def test_an_endless_command_is_cut_off(server):
    before = memory(server, "VmHWM")
    with RawSmtp(server.smtp_address) as client, pytest.raises(ConnectionError):
        client.hello()
        for _ in range(1000):
            client.write(b"x" * MB)
    report(peak_grew_mb=round((memory(server, "VmHWM") - before) / MB, 1))
    assert memory(server, "VmHWM") - before < 5 * MB
    server.send(mail())


def test_slow_dns_for_some_senders_delays_nobody_else(server, dns):
    with ExitStack() as stack:
        waiting = [stack.enter_context(RawSmtp(server.smtp_address)).hello() for _ in range(100)]
        for number, client in enumerate(waiting):
            dns.delay(f"slow{number}.example", 600)
            client.begin(TO, sender=f"a@slow{number}.example")
        began = time.monotonic()
        for number, client in enumerate(waiting):
            client.write(stuffed(mail(from_=f"a@slow{number}.example")))
        eventually(lambda: any("slow" in name for name, _ in dns.queries))
        good_began = time.monotonic()
        good = server.send(signed(mail()))
        good_seconds = time.monotonic() - good_began
        held = [client.stored_id() for client in waiting]
        report(good_ms=round(good_seconds * 1000), slow_seconds=round(time.monotonic() - began, 1))
    in_order_of_commit = server.get("/emails", since="start", limit=100)["items"]
    assert (in_order_of_commit[0]["id"], in_order_of_commit[0]["sender_verified"]) == (good, True)
    assert sorted(held) == sorted(email["id"] for email in everything(server, "/emails", status="received"))


@pytest.mark.parametrize("outage", ["silent", "failing"])
def test_with_dns_dead_mail_is_kept_and_verified_when_it_is_back(server, dns, outage):
    dns.delay(".", 600) if outage == "silent" else dns.fail(".")
    email = server.receive(signed(mail()))
    assert (email["status"], email["sender_verified"]) == ("received", False)
    dns.heal(".")
    eventually(lambda: server.get(f"/emails/{email['id']}")["status"] == "approved", timeout=120)
    assert server.get(f"/emails/{email['id']}")["sender_verified"]


def test_sigterm_finishes_mail_in_flight(tmp_path, dns, server):
    raws = [large_mail(MB + number) if number % 2 else mail() for number in range(20)]
    with ExitStack() as stack:
        idle, *sending = [stack.enter_context(RawSmtp(server.smtp_address)).hello() for _ in range(21)]
        for client, raw in zip(sending, raws, strict=True):
            client.begin(TO)
            client.write(raw[: len(raw) // 2])
        server.process.terminate()
        idle.expect_hang_up("421 ")
        for client, raw in zip(sending, raws, strict=True):
            client.write(raw[len(raw) // 2 :] + b".\r\n")
        ids = [client.stored_id() for client in sending]
    assert server.process.wait(60) == 0
    with running_process(tmp_path / "data", dns) as again:
        assert [original(again, email_id) for email_id in ids] == raws
