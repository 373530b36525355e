import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from postbay.smtpd.arguments import parse_helo, parse_mail, parse_rcpt
from postbay.smtpd.replies import Rejection, Reply

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def refusal(parse, argument):
    with pytest.raises(Rejection) as caught:
        parse(argument)
    return caught.value.reply


@pytest.mark.parametrize(
    "address",
    [
        "Support+Tag@Example.COM",
        "you@localhost",
        "a@example.com.",
        "a..b.@example.com",
        "SRS0=HHH=TT=example.org=a/b@example.com",
        "x" * 300 + "@example.com",
        '"a b@c>\\"d"@example.com',
        "a@[192.0.2.1]",
        "a@[IPv6:2001:db8::1]",
        "用户@bär.example",
        "می\u200cخواهم@example.com",
        "=?utf-8?q?a=0D=0Ab?=@example.com",
    ],
)
def test_an_address_comes_back_as_it_was_sent(address):
    assert parse_mail(f"FROM:<{address}>") == (address, 0)
    assert parse_rcpt(f"TO:<{address}>") == address


@pytest.mark.parametrize(
    "argument",
    [
        "from: <a@example.org>",
        "FROM:a@example.org",
        "FROM: a@example.org BODY=7bit",
        "FROM:<@one.example,@two.example:a@example.org>",
        "FROM:<a@example.org>  AUTH=<> RET=HDRS ENVID=x SMTPUTF8 body=8bitmime",
    ],
)
def test_the_ways_real_senders_write_mail_from_are_read(argument):
    assert parse_mail(argument) == ("a@example.org", 0)


def test_a_sender_may_be_null_or_lack_a_domain():
    assert parse_mail("FROM:<> size=1459") == ("", 1459)
    assert parse_mail("FROM:<root>") == ("root", 0)


def test_only_postmaster_is_a_recipient_without_a_domain():
    assert parse_rcpt("TO:<PostMaster>") == "postmaster"
    for path in ("<>", "<root>", '<"a@example.com">'):
        assert refusal(parse_rcpt, f"TO:{path}") is Reply.BAD_RECIPIENT


@pytest.mark.parametrize(
    "path",
    [
        "",
        "<a@",
        "<a@>",
        "<@example.com>",
        "<@example.com:>",
        "a@example.com>",
        "<a@example.com>x",
        "<a@b@example.com>",
        "<a b@example.com>",
        "<a(comment)@example.com>",
        "<a@example..com>",
        "<a@example.com,b>",
        "<a\r@example.com>",
        '<"a\0"@example.com>',
        "<a\x85@example.com>",
        "<caf\udce9@example.com>",
        "<" + "x" * 1000 + "@example.com>",
    ],
)
def test_a_malformed_path_is_refused(path):
    assert refusal(parse_mail, f"FROM:{path}") is Reply.BAD_SENDER
    assert refusal(parse_rcpt, f"TO:{path}") is Reply.BAD_RECIPIENT


@pytest.mark.parametrize("parameter", ["SIZE", "SIZE=-1", "SIZE=1e3", "SIZE=٣", "SIZE=" + "9" * 21])
def test_a_size_that_is_not_a_number_is_refused(parameter):
    assert refusal(parse_mail, f"FROM:<> {parameter}") is Reply.BAD_SIZE


@pytest.mark.parametrize("parameter", ["REQUIRETLS", "BODY=BINARYMIME", "X=1"])
def test_a_parameter_whose_promise_we_would_not_keep_is_refused(parameter):
    assert refusal(parse_mail, f"FROM:<> {parameter}") is Reply.UNKNOWN_PARAMETER
    assert refusal(parse_rcpt, f"TO:<a@example.com> {parameter}") is Reply.UNKNOWN_PARAMETER


def test_a_greeting_may_name_anything_printable():
    assert parse_helo("Office Printer") == "Office Printer"
    assert parse_helo("B\udcfcro") == "B\ufffdro"
    for name in ("", "a\rb", "\x1b[2J", "x" * 256):
        assert refusal(parse_helo, name) is Reply.BAD_HELO


@seeded
@given(
    st.lists(st.sampled_from([*'"\\<>@ :,.[]\r\0\udc80é', "a", "a@b.c"]), max_size=5).map("".join),
    st.sampled_from(["<{}>", "{}", "<{}@example.com>", '<"{}"@example.com>', "<a@example.com> {}"]),
)
def test_any_path_is_refused_or_gives_a_clean_address_that_reads_back_the_same(text, shape):
    path = shape.format(text)
    try:
        sender, _ = parse_mail(f"FROM:{path}")
    except Rejection as rejection:
        assert rejection.detail.isprintable()
    else:
        assert sender in path
        assert not {"Cc", "Cs"} & set(map(unicodedata.category, sender))
        assert parse_mail(f"FROM:<{sender}>") == (sender, 0)
