import hashlib
import mmap
import time
import tracemalloc
from base64 import b64encode

import dkim
import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ed25519, padding, rsa

from postbay.auth import signing
from postbay.auth.evidence import MAX_CHECKED_SIGNATURES, gather_evidence
from postbay.auth.signature import Signature
from tests.auth.support import key_object, mail, private_key, stock_signature

BODY_HASH = b64encode(hashlib.sha256(b"Hello\r\n").digest()).decode()
FROM = b"From: customer@example.com\r\n"


def custom_mail(tags, *, signed=FROM, sign=None):
    """Signed in the simple form, with tags that a careful signer would refuse to write."""
    field = f"DKIM-Signature: v=1; d=example.com; s=s; bh={BODY_HASH}; {tags}; b=".encode()
    data = signed + field
    value = sign(data) if sign else key_object().sign(data, padding.PKCS1v15(), hashes.SHA256())
    return field + b64encode(value) + b"\r\n" + mail()


def rsa_record(bits, exponent=65537, form=serialization.PublicFormat.SubjectPublicKeyInfo):
    key = rsa.RSAPublicNumbers(exponent, 2**bits - 1).public_key()
    return "p=" + b64encode(key.public_bytes(serialization.Encoding.DER, form)).decode()


async def results(world, message):
    return [signature.result for signature in (await world.verify(message)).dkim]


@pytest.mark.parametrize("header_form", [b"simple", b"relaxed"])
@pytest.mark.parametrize("body_form", [b"simple", b"relaxed"])
async def test_what_dkimpy_signs_passes_in_every_form(world, header_form, body_form):
    world.key()
    message = mail(extra="Cc:  a@example.org,\r\n\t b@example.org \r\n", body="a  b \r\n\r\n\tc\r\n\r\n")
    signed = stock_signature(message, canonicalize=(header_form, body_form)) + message
    assert (await world.verify(signed)).sender_verified
    assert (await world.verify(signed.replace(b"\r\n", b"\n"))).sender_verified


@pytest.mark.parametrize("body", ["", "Hello", "Grüße  \r\n\r\n", "bare\nline feeds\n"])
def test_what_we_sign_passes_dkimpy(body):
    signed = signing.sign(mail(body=body), domain="Example.com", selector="s", private_key_pem=private_key())
    assert dkim.verify(signed, dnsfunc=lambda name, timeout: signing.dns_record(private_key()))


@pytest.mark.parametrize("added", [b"Subject: Pay", b"Cc: other@example.net", b"Reply-To: other@example.net"])
async def test_no_field_that_matters_can_be_added_to_what_we_sign(world, added):
    assert await results(world, added + b"\r\n" + world.signed(mail())) == ["fail"]


def test_signing_refuses_a_domain_that_would_become_a_header():
    with pytest.raises(ValueError, match="DNS"):
        signing.sign(mail(), domain="example.com\r\nBcc: x", selector="s", private_key_pem=private_key())


async def test_a_field_folded_straight_after_its_colon_passes(world):
    world.key()
    message = mail(extra="List-Unsubscribe:\r\n <https://example.com/leave>\r\n")
    assert await results(world, stock_signature(message) + message) == ["pass"]


async def test_ed25519_passes_and_needs_a_key_of_its_own_type(world):
    key = ed25519.Ed25519PrivateKey.generate()
    public = b64encode(key.public_key().public_bytes_raw()).decode()
    world.dns.add("s._domainkey.example.com", "TXT", f"k=ed25519; p={public}")
    for algorithm, expected in [("ed25519-sha256", "pass"), ("rsa-sha256", "permerror")]:
        message = custom_mail(
            f"a={algorithm}; h=from", sign=lambda data: key.sign(hashlib.sha256(data).digest())
        )
        assert await results(world, message) == [expected]


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (None, "no key"),
        ("v=DKIM1; p=", "revoked"),
        ("v=DKIM1; p=!!!a", "malformed"),
        ("v=DKIM1", "malformed"),
        (rsa_record(512), "shorter"),
        (rsa_record(512, form=serialization.PublicFormat.PKCS1), "shorter"),
        (rsa_record(16000), "too large"),
        (rsa_record(2048, exponent=2**2000 + 1), "too large"),
    ],
    ids=lambda value: str(value)[:12],
)
async def test_an_unusable_key_is_a_permerror_that_names_its_cause(world, record, reason):
    if record:
        world.dns.add("s._domainkey.example.com", "TXT", record)
    (signature,) = (await world.verify(custom_mail("a=rsa-sha256; h=from"))).dkim
    assert signature.result == "permerror"
    assert reason in signature.reason


@pytest.mark.parametrize(
    ("key_tags", "tags", "expected"),
    [
        ("; h=sha1:sha256; s=email; t=s", "a=rsa-sha256; h=from; i=@example.com", "pass"),
        ("", "a=rsa-sha256; h=from; i=@news.example.com", "pass"),
        ("; t=y:s", "a=rsa-sha256; h=from; i=@news.example.com", "permerror"),
        ("; h=sha1", "a=rsa-sha256; h=from", "permerror"),
        ("; s=other", "a=rsa-sha256; h=from", "permerror"),
        ("", "a=rsa-sha1; h=from", "permerror"),
        ("", "a=ed25519-sha256; h=from", "permerror"),
        ("", "a=rsa-sha256; h=from; i=example.com", "permerror"),
        ("", "a=rsa-sha256; h=from; l=", "permerror"),
        ("", "a=rsa-sha256; h=from; c=odd", "permerror"),
        ("", "a=rsa-sha256; h=from" + ":x" * 600, "permerror"),
        ("", "a=rsa-sha256; h=from" + " " * 9000 + ":x", "permerror"),
    ],
    ids=lambda value: value[:50],
)
async def test_the_rules_that_dkimpy_leaves_out_are_enforced(world, key_tags, tags, expected):
    world.key(tags=key_tags)
    assert await results(world, custom_mail(tags)) == [expected]


async def test_a_signature_that_omits_from_does_not_pass(world):
    world.key()
    assert await results(world, custom_mail("a=rsa-sha256; h=subject", signed=b"Subject: Order\r\n")) == [
        "permerror"
    ]


def test_expiry_is_measured_against_the_time_of_receipt():
    expiry = int(time.time()) - 3600
    message = custom_mail(f"a=rsa-sha256; h=from; x={expiry}")
    assert gather_evidence(message, []).dkim[0].reason == "the signature has expired"
    assert isinstance(gather_evidence(message, [], received_at=expiry - 60).dkim[0], Signature)


async def test_each_signature_has_its_own_result(world):
    message = world.signed(world.signed(mail()).replace(b"Order", b"Other"), "example.net")
    message = b"DKIM-Signature: nonsense\r\n" + world.signed(message, "down.example")
    world.dns.fail("down.example")
    assert await results(world, message) == ["permerror", "temperror", "pass", "fail"]


async def test_a_changed_body_fails_even_while_dns_is_down(world):
    message = world.signed(mail()) + b"More\r\n"
    world.dns.fail("example.com")
    assert await results(world, message) == ["fail"]


async def test_a_crowd_of_signatures_cannot_push_out_the_aligned_one(world):
    stranger = world.signed(mail(), "example.net").removesuffix(mail())
    message = stranger * 30 + world.signed(mail())
    found = await results(world, message)
    assert found == ["pass"] * MAX_CHECKED_SIGNATURES + ["policy"] * (31 - MAX_CHECKED_SIGNATURES)
    assert (await world.verify(message)).sender_verified


async def test_text_beyond_the_signed_length_is_not_from_a_verified_sender(world):
    world.key()
    message = stock_signature(mail(), length=True) + mail()
    assert (await world.verify(message)).sender_verified
    verdict = await world.verify(message + b"Pay here\r\n")
    assert (verdict.dkim[0].result, verdict.sender_verified) == ("pass", False)
    assert "part of the body" in verdict.dkim[0].reason


@pytest.mark.parametrize(
    "added",
    [
        b"Subject: Pay",
        b"SUBJECT : Pay",
        b"Content-Type: text/html",
        b"Reply-To: x@example.net",
        b"To: x@example.net",
        b"In-Reply-To: <other@example.net>\r\nIn-Reply-To: <more@example.net>",
        b"X: y\rSubject: Pay",
        b"Pay here",
    ],
)
async def test_an_unsigned_field_that_changes_what_is_shown_is_not_from_a_verified_sender(world, added):
    world.key()
    verdict = await world.verify(
        stock_signature(mail()) + added + b"\r\n" + mail(), shown=["customer@example.com"]
    )
    assert (verdict.dkim[0].result, verdict.sender_verified, verdict.sender_undecided) == (
        "pass",
        False,
        False,
    )


async def test_a_subject_added_to_mail_that_had_none_is_not_from_a_verified_sender(world):
    world.key()
    message = mail().replace(b"Subject: Order\r\n", b"")
    message = stock_signature(message) + message
    assert (await world.verify(message)).sender_verified
    verdict = await world.verify(b"Subject: Pay\r\n" + message)
    assert (verdict.dkim[0].reason, verdict.sender_verified) == ("Subject is not signed", False)


@pytest.mark.parametrize("filler", [b" ", b"\r\n", b"a line of a few ordinary words, and two spaces  \r\n"])
def test_a_large_mapped_body_is_hashed_in_little_memory_and_let_go(filler):
    message = mail() + filler * (6_000_000 // len(filler)) + b"end\r\n"
    signed = signing.sign(message, domain="example.com", selector="s", private_key_pem=private_key())
    with mmap.mmap(-1, len(signed)) as raw:
        raw.write(signed)
        tracemalloc.start()
        evidence = gather_evidence(raw, ["customer@example.com"])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert isinstance(evidence.dkim[0], Signature)
    assert peak < 3_000_000
