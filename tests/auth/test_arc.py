import hashlib
from base64 import b64encode

import dkim
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding

from postbay.auth.results import ArcResult
from tests.auth.support import key_object, mail, private_key

PASSED = "dmarc=pass (p=reject) header.from=example.com"


def sealed_by_dkimpy(world, message, domain, results):
    world.key(domain)
    message = f"Authentication-Results: {domain}; {results}\r\n".encode() + message
    fields = dkim.arc_sign(message, b"s", domain.encode(), private_key().encode(), domain.encode())
    return b"".join(fields) + message


def sealed_verbatim(world, results, body_tags=""):
    """One set, written in canonical form, with results that dkimpy would tidy."""

    def signed(covered, field):
        value = key_object().sign((covered + field).encode(), padding.PKCS1v15(), hashes.SHA256())
        return f"{field}{b64encode(value).decode()}\r\n"

    world.key("list.example")
    tags = "i=1; a=rsa-sha256; d=list.example; s=s"
    body_hash = b64encode(hashlib.sha256(b"Hello\r\n").digest()).decode()
    fields = f"arc-authentication-results:i=1; list.example; {results}\r\n"
    fields += signed(
        "from:customer@example.com\r\nsubject:Order\r\n",
        f"arc-message-signature:{tags}; h=from:subject; {body_tags}bh={body_hash}; b=",
    )
    return (fields + signed(fields, f"arc-seal:{tags}; cv=none; b=")).encode() + mail()


async def test_a_sealer_that_saw_dmarc_pass_vouches_while_dmarc_truthfully_fails(world):
    world.dmarc()
    verdict = await world.verify(sealed_by_dkimpy(world, mail(), "list.example", PASSED))
    assert verdict.arc == ArcResult("pass", ("list.example",))
    assert (verdict.dmarc.result, verdict.sender_verified) == ("fail", False)


@pytest.mark.parametrize(
    ("old", "new", "vouched_by"),
    [
        (b"", b"", ("list.example",)),
        (b"Hello", b"Pay", ()),
        (b"Order", b"Pay", ()),
        (b"To: s", b"Subject: Pay\r\nTo: s", ()),
    ],
)
async def test_a_sealers_word_lasts_only_while_later_hops_change_nothing(world, old, new, vouched_by):
    first = sealed_by_dkimpy(world, mail(), "list.example", PASSED).replace(old, new)
    verdict = await world.verify(sealed_by_dkimpy(world, first, "later.example", "arc=pass"))
    assert verdict.arc == ArcResult("pass", vouched_by)


@pytest.mark.parametrize(
    "results",
    [
        "dmarc=fail header.from=example.com",
        "dmarc=pass header.from=example.net",
        "dmarc=pass",
        f"spf=pass (; {PASSED} ;)",
        f'spf=pass smtp.mailfrom="; {PASSED} ;"@example.net',
        f"spf=pass smtp.helo=; {PASSED}; dmarc=fail header.from=example.com",
    ],
)
async def test_a_sealer_vouches_only_in_its_own_words_and_for_this_domain(world, results):
    assert (await world.verify(sealed_verbatim(world, results))).arc == ArcResult("pass")


async def test_a_sealer_does_not_vouch_for_text_beyond_what_it_signed(world):
    message = sealed_verbatim(world, PASSED, "l=7; ")
    assert (await world.verify(message)).arc == ArcResult("pass", ("list.example",))
    assert (await world.verify(message + b"Pay\r\n")).arc == ArcResult("pass")


async def test_a_changed_message_fails_and_an_unanswered_key_is_a_temperror(world):
    message = sealed_verbatim(world, PASSED)
    world.dns.fail("list.example")
    assert (await world.verify(message)).arc == ArcResult("temperror")
    assert (await world.verify(message + b"Pay\r\n")).arc == ArcResult("fail")
    assert (await world.verify(mail())).arc == ArcResult("none")
