import struct
from ipaddress import ip_address

import pytest

from postbay.smtpd import admission

TO = "support@postbay.test"


def v1(source):
    family, destination = ("TCP6", "::1") if ":" in source else ("TCP4", "127.0.0.1")
    return f"PROXY {family} {source} {destination} 40000 25\r\n".encode()


def v2(source, command=0x21):
    address = ip_address(source).packed
    padding = b"\x04\x00\x03abc"
    body = address * 2 + struct.pack("!HH", 40000, 25) + padding
    family = 0x11 if len(address) == 4 else 0x21
    return b"\r\n\r\n\0\r\nQUIT\n" + struct.pack("!BBH", command, family, len(body)) + body


def through_proxy(mx, header):
    client = mx.connect()
    client.write(header)
    return client


def test_a_trusted_proxy_names_the_client_before_and_after_starttls(start_mx):
    mx = start_mx(trusted_proxies=["127.0.0.1"])
    for header, address in [
        (v1("192.0.2.1"), "192.0.2.1"),
        (v1("2001:DB8:0::1"), "2001:db8::1"),
        (v2("192.0.2.2"), "192.0.2.2"),
        (v2("::ffff:192.0.2.3"), "192.0.2.3"),
        (v2("192.0.2.4", command=0x20), "127.0.0.1"),
        (b"PROXY UNKNOWN\r\n", "127.0.0.1"),
    ]:
        client = through_proxy(mx, header).hello()
        assert mx.envelope(client.send(TO))["client_ip"] == address
        client.start_tls()
        client.say("EHLO again", "250")
        assert mx.envelope(client.send(TO))["client_ip"] == address


def test_the_limit_per_address_counts_proxied_clients_and_ipv6_by_network(start_mx, monkeypatch):
    monkeypatch.setattr(admission, "ABANDONED_AFTER_SECONDS", 1000)
    mx = start_mx(trusted_proxies=["127.0.0.0/8"], max_connections_per_address=1)
    for address in ("192.0.2.1", "192.0.2.2", "2001:db8:0:1::1", "2001:db8:0:2::1"):
        through_proxy(mx, v1(address)).hello()
    for address in ("::ffff:192.0.2.1", "2001:db8:0:1:ffff::2"):
        through_proxy(mx, v2(address)).expect_hang_up("421 4.7.0")


def test_a_trusted_proxy_must_send_one_valid_header(start_mx, refusals, monkeypatch):
    mx = start_mx(trusted_proxies=["127.0.0.1"])
    mx.connect().close()  # a health check, which is no refusal
    for header in (b"EHLO client\r\n", b"PROXY TCP4 192.0.2.1\r\n", b"PROXY " + b"x" * 20_000):
        through_proxy(mx, header).expect_hang_up("421 4.5.0")
    through_proxy(mx, v1("192.0.2.1") + v1("192.0.2.2")).expect_hang_up("220 ", "421 4.7.0")
    monkeypatch.setattr(admission, "PROXY_HEADER_SECONDS", 0.05)
    mx.connect().expect_hang_up("421 4.5.0")
    assert len(refusals) == 5


@pytest.mark.parametrize(("header", "replies"), [(v1, ["220 "]), (v2, ["220 ", "500 ", "500 "])])
def test_anyone_else_who_sends_a_header_is_refused(mx, refusals, header, replies):
    through_proxy(mx, header("192.0.2.1") + b"EHLO x\r\n").expect_hang_up(*replies, "421 4.7.0")
    assert [each["reason"] for each in refusals] == ["untrusted_proxy"]
