"""No test here gives an inbox to an agent, unless that agent's URL leads to the test's own receiver."""

from ipaddress import ip_network

import pytest

from postbay.agents import destinations
from postbay.agents.destinations import Destinations
from tests.agents.support import Setup, post, settled

PRIVATE = [
    *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0"),
    *("224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1", "fd00::1", "::127.0.0.1"),
    *("::ffff:127.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::1", "2002:7f00:1::1"),
]


def test_only_public_and_listed_addresses_are_admitted():
    guard = Destinations([], None)
    assert not any(map(guard.admits, [*PRIVATE, "fe80::1%lo"]))
    assert all(map(guard.admits, ["1.2.3.4", "2a00::1", "::ffff:1.2.3.4", "64:ff9b::102:304"]))
    listed = Destinations([ip_network("127.0.0.0/8")], None)
    assert list(filter(listed.admits, PRIVATE)) == ["127.0.0.1", "::ffff:127.0.0.1"]


def test_creation_refuses_loopback_however_it_is_spelled(shared_server):
    hosts = ["127.0.0.1", "[::1]", "[::ffff:7f00:1]", "0.0.0.0", "0", "2130706433", "0x7f.1", "0177.0.0.1"]
    hosts += [
        "127.1",
        "127.0.0.1.",
        "①②⑦.0.0.1",
        "localhost",
        "LOCALHOST.",
        "app.localhost",
        "a.example@127.0.0.1",
    ]
    for host in hosts:
        answer = post(shared_server, "/agents", 422, name="a", kind="webhook", url=f"http://{host}/")
        assert "agents.allow_networks" in answer["error"]["message"], host


@pytest.mark.parametrize(
    "url", ["ftp://a.example/", "a.example", "http://", "http://[::1", "http://a.example:x/"]
)
def test_creation_refuses_what_is_no_http_url(shared_server, url):
    answer = post(shared_server, "/agents", 422, name="a", kind="webhook", url=url)
    assert "http://" in answer["error"]["message"]


def test_a_name_is_checked_at_creation_and_again_at_connection(server, dns, receiver):
    dns.add("inside.example", "A", "127.0.0.1")
    post(
        server, "/agents", 422, name="a", kind="webhook", url=f"http://inside.example:{receiver.server_port}/"
    )
    dns.add("later.example", "CNAME", "nowhere.example", ttl=0)
    setup = Setup(server, receiver, url=f"http://later.example:{receiver.server_port}/", max_attempts=1)
    assert server.api.patch(setup.path, json={"url": receiver.url}).status_code == 422
    dns.remove("later.example")
    dns.add("later.example", "A", "127.0.0.1")
    assert "agents.allow_networks" in settled(server, setup.send(), "failed")["status_reason"]
    assert receiver.connections == 0


@pytest.mark.parametrize("host", ["localhost", "in-dns.example", "in-hosts-file"])
def test_names_come_from_the_hosts_file_and_the_configured_dns(quick, receiver, host, tmp_path, monkeypatch):
    (tmp_path / "hosts").write_text("# names\n127.0.0.1 other In-Hosts-File # here\n")
    monkeypatch.setattr(destinations, "_HOSTS_FILE", tmp_path / "hosts")
    quick.dns.add("in-dns.example", "A", "127.0.0.1")
    settled(quick, Setup(quick, receiver, url=f"http://{host}:{receiver.server_port}/").send())
    assert receiver.jobs[0]["headers"]["host"] == f"{host}:{receiver.server_port}"
