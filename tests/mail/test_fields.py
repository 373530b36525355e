import pytest

from postbay.mail.headers import header_pairs
from postbay.mail.limits import MAX_ADDRESSES, MAX_HEADER_BYTES, MAX_IDS, MAX_SUBJECT_CHARS, MAX_VALUE_CHARS
from postbay.mail.parse import parse
from tests.mail.samples import mail_with

A, B = "a@example.org", "b@example.net"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (f'"Sales, North" <{A}>, {B}', [(A, "Sales, North"), (B, None)]),
        (f"Sales, North <{A}>", [(A, "Sales, North")]),
        (f"=?utf-8?q?Sales,_S=C3=BCd?= <{A}>", [(A, "Sales, Süd")]),
        (f"{A} (Sales)", [(A, "Sales")]),
        (f"<{A}> (Sales)", [(A, "Sales")]),
        (f"Sales {A}", [(A, "Sales")]),
        (f"Team: {A}, Sales <{B}>;", [(A, None), (B, "Sales")]),
        (f"{A}; {B}", [(A, None), (B, None)]),
        (f"<@relay.example,@other.example:{A}>", [(A, None)]),
        ("a (x) @ (y) example . org", [(A, "x y")]),
        ('"a"@example.org, "a b"@example.org', [(A, None), ('"a b"@example.org', None)]),
        ("büro@bücher.example, a@[IPv6:::1]", [("büro@bücher.example", None), ("a@[IPv6:::1]", None)]),
        (f'"Sales <{A}>', [(A, "Sales")]),
        (f"Sales :( <{A}", [(A, "(")]),
        ("root (Cron Daemon)", [("root", "Cron Daemon")]),
        ("Sales Team", [("", "Sales Team")]),
        ("=?utf-8?q?Sales_=3Ca=40example=2Eorg=3E?=", [(A, "Sales")]),
    ],
)
def test_addresses_are_read_in_every_form(value, expected):
    assert [(each.address, each.name) for each in parse(mail_with(f"From: {value}")).authors] == expected


@pytest.mark.parametrize(
    "value",
    [
        f'"{B}" <{A}>',
        f"{B} <{A}>",
        f'"Bank <{B}>" <{A}>',
        f'"Bank \\" <{B}>" <{A}>',
        f"(<{B}> (nested)) {A}",
        f"{A} (\\) <{B}>)",
        f"<{A}({B})>",
        f"=?utf-8?q?<{B}>,?= <{A}>",
        f"=?utf-8?q?=3Cb=40example.net=3E=00=0A?= {A}",
        f"=?utf-8?q?Bank <{B}>?= <{A}>",
        f'"<{B}>", {A}',
    ],
)
def test_an_address_in_a_name_or_comment_is_never_the_author(value):
    assert [each.address for each in parse(mail_with(f"From: {value}")).authors] == [A]


@pytest.mark.parametrize(
    "header",
    [
        f"From: <{A}> <{B}>",
        f"From: <{A}> {B}",
        f"From: {A} {B}",
        f"From: <{A}, {B}>",
        f"From: {A}: {B};",
        f"From: {A}\r\nfROM \t: {B}",
        f"From: {A}\r\nnot a field\r\nFrom: {B}",
        f"From: {A}\r\n--not a field\r\nFrom: {B}",
        f"From: {A}\r\nSubject: x\rFrom: {B}",
        pytest.param(f"From: {A}\r\nX: {'x' * MAX_HEADER_BYTES}\r\nFrom: {B}", id="past the header limit"),
    ],
)
def test_nothing_hides_a_second_author(header):
    assert [each.address for each in parse(f"{header}\r\n\r\nFrom: c@example.com\r\n".encode()).authors] == [
        A,
        B,
    ]


@pytest.mark.parametrize("name", ["--x", "x" * 2000], ids=["like a boundary", "long"])
def test_a_well_formed_field_that_anyone_could_add_to_signed_mail_never_becomes_body(name):
    added = f"{name}: pay elsewhere\r\n"
    assert parse(f"{added}From: {A}\r\n{added}\r\nsigned".encode()).body_text == "signed"


def test_a_missing_blank_line_does_not_cost_the_body():
    mail = parse(f"From: {A}\r\nSubject: x\r\nHello there\r\nNote: this too\r\n\r\nBye\r\n".encode())
    assert (mail.body_text, mail.parse_status) == ("Hello there\nNote: this too\n\nBye\n", "partial")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Tue, 1 Jul 2025 10:52:37 +0200 (CEST)", "2025-07-01T08:52:37"),
        ("1 jul 25 10:52 EDT", "2025-07-01T14:52:00"),
        ("Tue, 1 Jul 2025 ((a) b) 10 : 52 : 37 GMT+02:00", "2025-07-01T08:52:37"),
        ("Tue Jul  1 10:52:37 2025", "2025-07-01T10:52:37"),
        ("Tuesday, July 1, 2025 1:05 PM", "2025-07-01T13:05:00"),
        ("2025-07-01T10:52:37+02:00", "2025-07-01T08:52:37"),
        ("31 Dec 2016 23:59:60 +0000", "2016-12-31T23:59:59"),
    ],
)
def test_dates_are_given_in_utc(value, expected):
    assert parse(mail_with(f"Date: {value}")).sent_at.isoformat() == f"{expected}+00:00"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("<a@x><b@x>,\n <a@x>", ["a@x", "b@x"]),
        ("<a@x> (message from <customer@example.org>)", ["a@x"]),
        ("<long-and\n -folded@x>", ["long-and-folded@x"]),
        ("a@x b@x", ["a@x", "b@x"]),
        ("=?utf-8?q?=3Ca=40x=3E?=", ["a@x"]),
        ("Your message of Tuesday", []),
        ("<>", []),
    ],
)
def test_ids_are_read_in_every_form(value, expected):
    mail = parse(mail_with(f"Message-ID: {value}\nIn-Reply-To: {value}\nReferences: {value}"))
    assert (mail.message_id, mail.in_reply_to, mail.references) == (
        next(iter(expected), None),
        expected,
        expected,
    )


def test_header_pairs_are_ordered_unfolded_and_decoded():
    raw = b"X-B: one\r\n two\r\nx-a:=?utf-8?q?caf=C3=A9=0D=0Ax?=\r\nX-B: Qualit\xe4t\r\n\r\nX-C: body"
    assert header_pairs(raw) == [("X-B", "one two"), ("x-a", "café x"), ("X-B", "Qualität")]


def test_what_is_stored_in_a_row_is_bounded_and_says_so():
    many = ", ".join(f"<u{n}@example.org>" for n in range(MAX_ADDRESSES + 5))
    mail = parse(mail_with(f"To: {many}\nReferences: {many}\nSubject: {'s' * 9000}\nFrom: {'x' * 9000}{A}"))
    assert (len(mail.to), len(mail.references), len(mail.subject)) == (
        MAX_ADDRESSES,
        MAX_IDS,
        MAX_SUBJECT_CHARS,
    )
    assert (mail.references[0], mail.references[-1]) == (
        "u0@example.org",
        f"u{MAX_ADDRESSES + 4}@example.org",
    )
    assert len(mail.authors[0].address) == MAX_VALUE_CHARS
    assert mail.authors[0].address.endswith(A)
    assert len(mail.parse_warnings) == 3
