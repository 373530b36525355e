import pytest

from postbay.auth.dmarc_record import parse_record
from tests.auth.support import mail


def outcome(verdict):
    return verdict.dmarc.result, verdict.dmarc.policy, verdict.dmarc_undecided, verdict.sender_verified


REJECTED = ("fail", "reject", False, False)
VERIFIED = ("pass", "reject", False, True)


@pytest.mark.parametrize(
    ("tags", "policy"),
    [
        ("p=reject; rua=reports@example.com", "reject"),
        ("p=reject; rua=;; fo=2; stray; sp=odd", "reject"),
        (" P = Reject ", "reject"),
        ("p=reject; t=y", "quarantine"),
        ("p=quarantine; pct=0", "none"),
        ("p=reject; pct=10", "reject"),
        ("rua=mailto:reports@example.com", "none"),
    ],
)
def test_a_bad_optional_tag_does_not_lose_the_policy(tags, policy):
    assert parse_record(f"v=DMARC1;{tags}").policy == policy


async def test_forwarded_mail_fails_unsigned_and_passes_with_its_signature_intact(world):
    world.dmarc()
    world.dns.add("_dmarc.example.com", "TXT", "site-verification=unrelated")
    world.spf("forwarder.example")
    signed = world.signed(mail())
    forged_results = b"Authentication-Results: mx; dmarc=pass header.from=example.com\r\n"
    assert outcome(await world.verify(forged_results + mail(), mail_from="a@forwarder.example")) == REJECTED
    assert outcome(await world.verify(signed, mail_from="a@forwarder.example")) == VERIFIED


async def test_sp_covers_subdomains_and_np_those_that_do_not_exist(world):
    world.dmarc(tags="p=none; sp=quarantine; np=reject")
    world.dns.add("real.example.com", "MX", "10 mx.example.com")
    for domain, policy in [
        ("example.com", "none"),
        ("real.example.com", "quarantine"),
        ("x.example.com", "reject"),
    ]:
        assert outcome(await world.verify(mail(f"a@{domain}"))) == ("fail", policy, False, False)


async def test_the_tree_walk_asks_at_most_eight_names(world):
    await world.verify(mail("a@" + "x." * 40 + "example.com"))
    assert len(set(world.dns.queries)) == 8


@pytest.mark.parametrize(
    ("records", "author", "signer", "aligned"),
    [
        ({"example.com": ""}, "a.example.com", "b.example.com", True),
        ({"example.com": "", "a.example.com": ""}, "a.example.com", "example.com", True),
        ({"example.com": "adkim=s"}, "example.com", "b.example.com", False),
        ({"example.com": "aspf=s"}, "example.com", "b.example.com", True),
        ({"example.com": ""}, "example.com", "notexample.com", False),
        ({"example.com": "", "b.example.com": "psd=n"}, "example.com", "b.example.com", False),
        ({"example.com": "psd=y"}, "a.example.com", "b.example.com", False),
        ({"example.com": "psd=y"}, "a.example.com", "mail.a.example.com", True),
        ({"co.uk": ""}, "example.co.uk", "other.co.uk", False),
        ({"co.uk": ""}, "example.co.uk", "mail.example.co.uk", True),
        ({}, "example.com", "example.com", True),
        ({}, "a.example.com", "b.example.com", False),
        ({}, "example.com", "customer.example.com", False),
    ],
)
async def test_alignment_follows_the_organizational_domain(world, records, author, signer, aligned):
    for domain, tags in records.items():
        world.dmarc(domain, f"p=reject; {tags}")
    verdict = await world.verify(world.signed(mail(f"a@{author}"), signer))
    assert (verdict.dkim[0].aligned, verdict.sender_verified) == (aligned, aligned)
    assert verdict.dmarc.result == ("none" if not records else "pass" if aligned else "fail")


@pytest.mark.parametrize(
    "header",
    [
        "From: ceo@made.up.example.com",
        "From: ceo@EXAMPLE.com.",
        "From: ceo@ｅxample.com",
        "From: ceo@a..example.com",
        "From: ceo@-.example.com",
        "From: ceo@" + "x" * 700 + ".example.com",
        "From: ceo@example.com\0",
        "From: ceo @ (x) example . com",
        "From: a@forger.example, ceo@example.com",
        "From: a@forger.example\r\nFrom: ceo@example.com",
        "From: ceo@example.com\r\nfrom: a@forger.example",
        "From: a@forger.example\r\nFrom : ceo@example.com",
        "From: a@forger.example\r\nFrom\r\n : ceo@example.com",
        "From: a@forger.example\r\nX: y\rFrom: ceo@example.com",
        "From: a@forger.example\r\nX: y\nFrom: ceo@example.com",
        "From: a@forger.example\r\nmalformed\r\nFrom: ceo@example.com",
        "From: a@forger.example\r<ceo@example.com>",
        "From: Team: a@forger.example, ceo@example.com;",
        "From: ceo@example.com <a@forger.example>",
        "From: ceo@example.com@forger.example",
        "From: <@forger.example:ceo@example.com>",
        'From: a@forger.example "<ceo@example.com>',
        'From: "ceo@example.com"',
        "From: " + "".join(f"a@{number}.forger.example, " for number in range(20)) + "ceo@example.com",
    ],
    ids=lambda header: ascii(header[:70]),
)
async def test_a_forger_does_not_escape_reject_however_from_is_written(world, header):
    """Even if the MIME parser sees only the forger's own address."""
    world.dmarc()
    world.spf("forger.example")
    message = f"{header}\r\n\r\nPay\r\n".encode()
    assert (
        outcome(await world.verify(message, shown=["a@forger.example"], mail_from="a@forger.example"))
        == REJECTED
    )


async def test_the_address_that_is_shown_is_judged_even_if_only_the_parser_finds_it(world):
    world.dmarc()
    message = world.signed(mail("a@forger.example"), "forger.example")
    assert outcome(await world.verify(message, shown=["ceo@example.com"])) == REJECTED


@pytest.mark.parametrize(
    "author",
    [
        '"member@example.net via List" <list@example.com>',
        "list@example.com (member@example.net)",
        "=?utf-8?Q?member@example.net?= <list@example.com>",
        "list@example.com <list@example.com>",
        "J. R. <list@Example.COM.>",
        "Team: list@example.com;",
        "Team @ Shop <list@example.com>",
        "Sam @ Joe's <list@example.com>",
        "Sam @ AT&T <list@example.com>",
        "Sam @ Acme. <list@example.com>",
        '"Say \\"hi\\" :)"\r\n <list@example.com>',
    ],
)
async def test_ordinary_ways_to_write_from_are_verified(world, author):
    world.dmarc()
    world.dmarc("example.net")
    assert outcome(await world.verify(world.signed(mail(author)), shown=["list@example.com"])) == VERIFIED


async def test_a_capital_sigma_does_not_make_one_domain_of_two(world):
    author, lower_cased = "ceo@ΟΔΟΣ-1.example", "xn---1-k9b7bbs.example"
    for signer, is_verified in (lower_cased, False), ("xn---1-k9b7bby.example", True):
        verdict = await world.verify(world.signed(mail(author), signer), shown=[author])
        assert verdict.sender_verified == is_verified


async def test_an_international_domain_is_judged_by_its_ascii_name(world):
    world.dmarc("xn--bcher-kva.example")
    message = mail("a@BÜCHER.example")
    assert outcome(await world.verify(message, shown=["a@BÜCHER.example"])) == REJECTED
    assert (
        outcome(await world.verify(world.signed(message, "bücher.example"), shown=["a@BÜCHER.example"]))
        == VERIFIED
    )


@pytest.mark.parametrize("author", ["a@example.com, b@example.com", "a@example.com\r\nFrom: a@example.com"])
async def test_two_authors_are_never_verified(world, author):
    world.dmarc()
    world.spf()
    assert outcome(await world.verify(mail(author), mail_from="a@example.com")) == (
        "pass",
        "reject",
        False,
        False,
    )


async def test_a_from_hidden_behind_a_huge_header_is_not_verified(world):
    world.spf()
    message = world.signed(mail()).replace(
        b"\r\n\r\n", b"\r\nX: " + b"x" * 600_000 + b"\r\nFrom: b@example.net\r\n\r\n"
    )
    verdict = await world.verify(message, shown=["customer@example.com"], mail_from="a@example.com")
    assert (verdict.dkim[0].result, verdict.sender_verified) == ("permerror", False)
