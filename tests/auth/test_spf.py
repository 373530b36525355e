import pytest

from tests.auth.support import CLIENT_IP, mail


async def spf(world, mail_from="bounces@example.com", **envelope):
    result = (await world.verify(mail(), mail_from=mail_from, **envelope)).spf
    return result.result, result.domain


@pytest.mark.parametrize(
    ("client_ip", "expected"),
    [
        ("192.0.2.200", "pass"),
        ("::ffff:192.0.2.9", "pass"),
        ("2001:db8::1", "pass"),
        ("192.0.3.1", "fail"),
        ("fe80::1%eth0", "fail"),
        (None, "none"),
    ],
)
async def test_the_client_address_is_matched_through_includes(world, client_ip, expected):
    world.spf(terms="include:_spf.example.net -all")
    world.spf("_spf.example.net", "ip4:192.0.2.0/24 ip6:2001:db8::/32 ~all")
    assert await spf(world, client_ip=client_ip) == (expected, "example.com")


async def test_the_null_sender_is_checked_at_the_helo_name(world):
    world.spf("mx.example.com")
    assert await spf(world, "", helo="MX.example.com") == ("pass", "mx.example.com")


async def test_a_quoted_at_sign_does_not_choose_the_domain(world):
    world.spf()
    assert await spf(world, '"a@example.com"@example.net') == ("none", "example.net")


@pytest.mark.parametrize(
    "sender",
    ["you@localhost", "you@laptop", "you@[192.0.2.1]", "you@192.0.2.1", "<>", "", "a@" + "b." * 200 + "com"],
    ids=lambda sender: sender[:20],
)
async def test_a_sender_that_cannot_be_in_dns_causes_no_look_up(world, sender):
    verdict = await world.verify(mail("you@localhost"), mail_from=sender, helo=None)
    assert (verdict.spf.result, verdict.dmarc.result, verdict.sender_undecided) == ("none", "none", False)
    assert world.dns.queries == []


async def test_the_senders_explanation_is_never_fetched(world):
    world.spf(terms="-all exp=why.example.com")
    assert await spf(world) == ("fail", "example.com")
    assert ("why.example.com", "TXT") not in world.dns.queries


async def test_modifier_names_ignore_case(world):
    world.spf(terms="Redirect=example.net")
    world.spf("example.net")
    assert await spf(world) == ("pass", "example.com")


async def test_mx_hosts_without_ipv6_are_not_void_look_ups(world):
    world.spf(terms="mx ip6:2001:db8::1 -all")
    for number in range(4):
        world.dns.add("example.com", "MX", f"10 mx{number}.example.com")
        world.dns.add(f"mx{number}.example.com", "A", f"192.0.2.{number}")
    assert await spf(world, client_ip="2001:db8::1") == ("pass", "example.com")
    assert await spf(world, client_ip=CLIENT_IP) == ("pass", "example.com")


@pytest.mark.parametrize(
    "terms",
    [
        "a:a.example.net a:b.example.net a:c.example.net +all",
        "a:." + "x" * 4000 + "! +all",
        "redirect=example.com",
    ],
    ids=["void", "long", "loop"],
)
async def test_a_record_past_the_limits_is_a_permerror(world, terms):
    world.spf(terms=terms)
    assert await spf(world) == ("permerror", "example.com")


async def test_a_failed_look_up_is_a_temperror(world):
    world.spf(terms="include:example.net -all")
    world.dns.fail("example.net")
    assert await spf(world) == ("temperror", "example.com")


async def test_answers_with_no_lifetime_still_finish_the_check(world):
    world.dns.add("example.com", "TXT", "v=spf1 a -all", ttl=0)
    world.dns.add("example.com", "A", CLIENT_IP, ttl=0)
    assert await spf(world) == ("pass", "example.com")


async def test_a_long_flattened_record_is_within_the_limits(world):
    world.spf(
        terms=" ".join(f"ip4:10.{n // 256}.{n % 256}.0/24" for n in range(500)) + f" ip4:{CLIENT_IP} -all"
    )
    assert await spf(world) == ("pass", "example.com")
