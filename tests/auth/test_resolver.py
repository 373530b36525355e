import asyncio
from functools import partial

import dns.resolver
import pytest

from postbay.auth import resolver as resolver_module
from postbay.auth.resolver import DnsFailure, Resolver, system_nameservers
from postbay.testing.dns import DnsServer


async def test_records_come_back_as_plain_values(world):
    world.dns.add("example.com", "MX", "20 b.example.com")
    world.dns.add("example.com", "MX", "5 A.example.com")
    world.dns.add("example.net", "MX", "0 .")
    world.dns.add("a.example.com", "CNAME", "host.example.net")
    world.dns.add("host.example.net", "A", "192.0.2.1")
    world.dns.add("host.example.net", "AAAA", "2001:db8::1")
    assert await world.resolver.mx("Example.com.") == [(5, "a.example.com"), (20, "b.example.com")]
    assert await world.resolver.mx("example.net") == [(0, ".")]
    assert await world.resolver.addresses("a.example.com") == ["192.0.2.1", "2001:db8::1"]


async def test_an_answer_too_long_for_udp_comes_over_tcp(world):
    world.dns.add("example.com", "TXT", "x" * 5000)
    assert await world.resolver.txt("example.com") == ["x" * 5000]


async def test_answers_and_absences_are_kept_for_their_lifetime(world):
    world.dns.add("kept.example", "TXT", "old")
    world.dns.add("brief.example", "TXT", "old", ttl=0)
    names = ["kept.example", "brief.example", "absent.example"]
    for name in names:
        await world.resolver.txt(name)
        world.dns.remove(name)
        world.dns.add(name, "TXT", "new")
    assert [await world.resolver.txt(name) for name in names] == [["old"], ["new"], []]


async def test_a_full_cache_drops_what_was_used_longest_ago(world, monkeypatch):
    monkeypatch.setattr(resolver_module, "MAX_CACHE_BYTES", 1500)
    for name in "abac":
        await world.resolver.txt(f"{name}.example")
    assert [name for name in "abc" if world.resolver.known((f"{name}.example", "TXT"))] == ["a", "c"]


@pytest.mark.parametrize(("memory", "asks_again"), [(600, False), (0, True)])
async def test_a_failure_is_remembered_for_a_while(world, monkeypatch, memory, asks_again):
    monkeypatch.setattr(resolver_module, "FAILURE_MEMORY_SECONDS", memory)
    world.dns.fail("example.com")
    with pytest.raises(DnsFailure, match=r"a\.example\.com"):
        await world.resolver.txt("a.example.com")
    world.dns.heal("example.com")
    (second,) = await asyncio.gather(world.resolver.txt("a.example.com"), return_exceptions=True)
    assert (second == []) == asks_again


async def test_silence_becomes_a_failure(world, monkeypatch):
    monkeypatch.setattr(resolver_module, "LOOKUP_SECONDS", 0.05)
    world.dns.delay("example.com", 600)
    with pytest.raises(DnsFailure):
        await world.resolver.addresses("example.com")


async def test_waiters_share_a_look_up_that_outlives_the_first_of_them(world):
    world.dns.add("example.com", "TXT", "shared")
    first, *others = [asyncio.create_task(world.resolver.txt("example.com")) for _ in range(20)]
    await asyncio.sleep(0)
    first.cancel()
    assert await asyncio.gather(*others) == [["shared"]] * 19
    assert len(world.dns.queries) <= 4  # one look-up, with its resends on a loaded machine


async def test_one_slow_domain_cannot_use_up_the_look_ups(world, monkeypatch):
    monkeypatch.setattr(resolver_module, "MAX_LOOKUPS", 20)
    world.dns.delay("slow.co.uk", 600)
    slow = [asyncio.create_task(world.resolver.txt(f"{n}.slow.co.uk")) for n in range(50)]
    await asyncio.sleep(0)
    assert await world.resolver.txt("fast.co.uk") == []
    assert not any(task.done() for task in slow)
    await world.resolver.close()
    assert all(isinstance(error, DnsFailure) for error in await asyncio.gather(*slow, return_exceptions=True))


@pytest.mark.parametrize(
    "trouble", [DnsServer.fail, partial(DnsServer.delay, seconds=600)], ids=["fails", "is silent"]
)
async def test_the_next_server_is_asked_when_the_first_is_in_trouble(world, trouble):
    trouble(world.dns, "example.com")
    with DnsServer() as second:
        second.add("example.com", "TXT", "second")
        assert await Resolver([world.dns.nameserver, second.nameserver]).txt("example.com") == ["second"]


async def test_local_names_and_literals_need_no_look_up(world):
    assert await world.resolver.addresses("localhost") == ["127.0.0.1", "::1"]
    assert await world.resolver.addresses("[IPv6:2001:db8::1]") == ["2001:db8::1"]
    for name in ("laptop", "app.localhost", "[192.0.2.1]", "not a name"):
        assert await world.resolver.mx(name) == []
    assert world.dns.queries == []


async def test_with_no_name_servers_nothing_has_records():
    assert await Resolver([]).txt("example.com") == []


def test_a_machine_without_resolv_conf_has_the_default_of_libc(monkeypatch, tmp_path):
    monkeypatch.setattr(dns.resolver, "Resolver", partial(dns.resolver.Resolver, str(tmp_path / "missing")))
    assert system_nameservers() == [("127.0.0.1", 53)]
