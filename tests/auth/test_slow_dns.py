"""What a verdict says while some of DNS is slow or down."""

import pytest

from postbay.auth.evidence import gather_evidence
from postbay.auth.verifier import Verifier
from tests.auth.support import CLIENT_IP, mail


def state(verdict):
    return verdict.dmarc.result, verdict.dmarc_undecided, verdict.sender_verified, verdict.sender_undecided


@pytest.mark.parametrize(
    ("tags", "down", "expected"),
    [
        ("p=reject", "_domainkey.example.com", ("temperror", True, False, True)),
        ("p=none", "_domainkey.example.com", ("temperror", False, False, True)),
        (None, "_domainkey.example.com", ("none", False, False, True)),
        ("p=reject", "_dmarc.example.com", ("temperror", False, True, False)),
        ("p=reject", "example.com", ("temperror", True, False, True)),
    ],
)
async def test_only_what_a_missing_answer_could_change_is_undecided(world, tags, down, expected):
    if tags:
        world.dmarc(tags=tags)
    world.dns.fail(down)
    assert state(await world.verify(world.signed(mail()))) == expected


async def test_unsigned_mail_waits_for_the_policy_but_can_never_be_verified(world):
    world.dns.fail("example.com")
    assert state(await world.verify(mail())) == ("temperror", True, False, False)


@pytest.mark.parametrize("author", ["ceo@example.com", "a@forger.example, ceo@example.com"])
async def test_a_forgers_own_broken_dns_does_not_put_off_rejection(world, author):
    world.dmarc()
    world.dns.fail("forger.example")
    verdict = await world.verify(world.signed(mail(author), "forger.example"), mail_from="a@forger.example")
    assert (verdict.spf.result, verdict.dkim[0].result) == ("temperror", "temperror")
    assert state(verdict) == ("fail", False, False, False)


@pytest.mark.parametrize(("sp", "expected"), [("none", ("temperror", True)), ("quarantine", ("fail", False))])
async def test_an_unanswered_question_of_existence_matters_only_if_one_policy_is_none(world, sp, expected):
    world.dmarc(tags=f"p=reject; sp={sp}; np=reject")
    await world.resolver.txt("_dmarc.x.example.com")
    world.dns.fail("x.example.com")
    assert state(await world.verify(mail("a@x.example.com")))[:2] == expected


@pytest.mark.parametrize(
    ("slow", "fast", "results"),
    [
        ("bounce.example.com", "s._domainkey.example.com", ("temperror", "pass")),
        ("s._domainkey.example.com", "bounce.example.com", ("pass", "temperror")),
    ],
)
async def test_a_slow_check_does_not_hide_a_finished_one(world, slow, fast, results):
    world.dmarc()
    world.spf("bounce.example.com")
    message = world.signed(mail())
    for name in (fast, "_dmarc.example.com", "_dmarc.bounce.example.com"):
        await world.resolver.txt(name)
    world.dns.delay(slow, 600)
    verdict = await world.verify(message, mail_from="a@bounce.example.com", timeout=0.05)
    assert (verdict.spf.result, verdict.dkim[0].result) == results
    assert state(verdict) == ("pass", False, True, False)


async def test_a_warm_cache_gives_the_verdict_without_yielding_to_the_loop(world):
    world.dmarc()
    world.spf()
    message = world.signed(mail())
    cold = await world.verify(message, mail_from="a@example.com")
    evidence = gather_evidence(message, ["customer@example.com"])
    warm = Verifier(world.resolver).verify(
        evidence, client_ip=CLIENT_IP, helo="mx", mail_from="a@example.com", timeout=5
    )
    with pytest.raises(StopIteration) as finished:
        warm.send(None)
    assert finished.value.value == cold
    assert cold.sender_verified
