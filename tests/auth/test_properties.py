import hashlib

from dkim.canonicalization import Relaxed, Simple
from hypothesis import given, settings
from hypothesis import strategies as st

from postbay.auth.body import CHUNK_BYTES, Body, canonical_body
from postbay.auth.dmarc_record import POLICIES, parse_record
from postbay.auth.evidence import gather_evidence
from tests.auth.support import mail

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def joined(*pieces):
    return st.lists(st.sampled_from(pieces) | st.binary(max_size=2), max_size=25).map(b"".join)


@seeded
@given(st.lists(st.sampled_from([b" ", b"\t", b"\r", b"\n", b"\r\n", b"a"]), max_size=20).map(b"".join))
def test_the_canonical_body_is_dkimpys_wherever_the_chunks_are_cut(start):
    body = start + b"\r\n"
    as_dkimpy_reads_it = body.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    cuts = [[body[:at], body[at:]] for at in range(len(body))] + [[bytes([byte]) for byte in body]]
    for form in (Simple, Relaxed):
        for chunks in cuts:
            assert b"".join(canonical_body(chunks, relaxed=form is Relaxed)) == form.canonicalize_body(
                as_dkimpy_reads_it
            )


@seeded
@given(joined(b";", b"=", b" ", b"p=", b"sp=", b"np=", b"t=y", b"reject", b"none", b"psd=y"))
def test_any_dmarc_record_has_a_policy(tags):
    assert parse_record("v=DMARC1;" + tags.decode(errors="replace")).nonexistent_policy in POLICIES


@seeded
@given(joined(b";", b"=", b"i=", b"l=", b"x=", b"t=", b"c=", b"1", b"/", b"@", b"example.com", b"\r\n "))
def test_any_signature_text_gets_a_result(tags):
    value = b" v=1; a=rsa-sha256; d=example.com; s=s; h=from; bh=AAAA; b=AAAA;" + tags + b"\r\n"
    evidence = gather_evidence(b"ARC-Seal:" + value + b"DKIM-Signature:" + value + mail(), [])
    assert evidence.arc.result == "fail"
    assert [signature.result for signature in evidence.dkim] in (["fail"], ["permerror"], [])


@seeded
@given(
    joined(b"From:", b"\r", b"\n", b" ", b'"', b"(", b")", b"\\", b"@", b".", b"example.com", "ü".encode()),
    joined(b"@", b".", b"example.com").map(lambda text: text.decode(errors="replace")),
)
def test_any_header_is_read_and_a_sole_author_is_the_only_one(header, address):
    for shown in (address, "a@example.com"):
        authors = gather_evidence(header, [shown]).authors
        assert authors.sole_domain is None or authors.domains == (authors.sole_domain,)


@seeded
@given(st.lists(st.integers(0, 3 * CHUNK_BYTES) | st.integers(CHUNK_BYTES - 3, CHUNK_BYTES + 3), max_size=5))
def test_one_pass_gives_the_hash_at_every_length_limit(limits):
    text = b"a line\r\n" * (CHUNK_BYTES // 4)
    body = Body(text, 0, limits)
    for limit in [*limits, None]:
        expected = hashlib.sha256(text[:limit]).digest(), text[:limit] == text
        assert body.digest(relaxed=False, limit=limit) == expected
