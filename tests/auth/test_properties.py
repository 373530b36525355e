import hashlib
from dataclasses import replace
from functools import cache

from dkim.canonicalization import Relaxed, Simple
from hypothesis import example, given, settings
from hypothesis import strategies as st

from postbay.auth.body import CHUNK_BYTES, Body, canonical_body
from postbay.auth.dmarc_record import POLICIES, parse_record
from postbay.auth.evidence import gather_evidence
from postbay.auth.signature import Signature
from postbay.mail.parse import parse
from tests.auth.support import mail, stock_signature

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


HEADER = [
    b"From: Ann <ann@example.com>",
    b"To: b@example.org",
    b"Cc: c@example.org",
    b"Reply-To: d@example.com",
    b"Subject: Order",
    b"Date: Mon, 1 Jan 2024 00:00:00 +0000",
    b"Message-ID: <2@example.com>",
    b"In-Reply-To: <1@example.org>",
    b"References: <1@example.org>",
    b"Content-Type: text/plain",
    b"Content-Transfer-Encoding: 7bit",
    b"Content-Disposition: inline",
]
OPENINGS = [b"", b"\xef\xbb\xbf", b"From x\r\n", b">From x\r\n", b"From " + b"x" * 1000 + b"\r\n"]
ADDED = [line.partition(b":")[0] + b": <ceo@example.com>" for line in HEADER]
ADDED += [b"name=<ceo@example.com>:", b"charset=utf-7:", b"--x:", b"X: y", b"X: y\rTo: z", b" more", b"stray"]


@cache
def signed_lines():
    message = b"\r\n".join([*HEADER, b"", b"Hello\r\n"])
    names = [line.partition(b":")[0].lower() for line in HEADER]
    return (stock_signature(message, include_headers=names) + message).splitlines(keepends=True)


def as_shown(raw):
    return replace(parse(raw), parse_warnings=[])


@settings(seeded, max_examples=600)
@given(
    st.sampled_from(OPENINGS),
    st.lists(st.tuples(st.integers(0, len(HEADER)), st.sampled_from(ADDED)), max_size=2),
)
@example(OPENINGS[-1], [(1, b"name=<ceo@example.com>:")])
def test_added_lines_leave_a_whole_signature_only_where_they_change_nothing_that_is_shown(opening, additions):
    lines = [*signed_lines()]
    original, first_field = b"".join(lines), lines.index(HEADER[0] + b"\r\n")
    for place, line in additions:
        lines.insert(first_field + place, line + b"\r\n")
    changed = opening + b"".join(lines)
    (signed,) = gather_evidence(original, []).dkim
    for found in gather_evidence(changed, []).dkim:
        if isinstance(found, Signature) and (found.digest, found.gap) == (signed.digest, None):
            assert as_shown(changed) == as_shown(original)


@seeded
@given(st.lists(st.integers(0, 3 * CHUNK_BYTES) | st.integers(CHUNK_BYTES - 3, CHUNK_BYTES + 3), max_size=5))
def test_one_pass_gives_the_hash_at_every_length_limit(limits):
    text = b"a line\r\n" * (CHUNK_BYTES // 4)
    body = Body(text, 0, limits)
    for limit in [*limits, None]:
        expected = hashlib.sha256(text[:limit]).digest(), text[:limit] == text
        assert body.digest(relaxed=False, limit=limit) == expected
