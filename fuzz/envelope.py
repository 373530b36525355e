"""EHLO, MAIL and RCPT: an address is taken as sent or refused, and can be sent on without injection."""

import unicodedata
from contextlib import suppress

from postbay.mail.domains import address_key
from postbay.smtpd.arguments import MAX_ADDRESS_LENGTH, parse_helo, parse_mail, parse_rcpt
from postbay.smtpd.replies import Rejection

SEEDS = [
    b"<customer@example.org> SIZE=100 BODY=8BITMIME",
    b'<@relay.example:"a b\\"c"@[127.0.0.1]> NOTIFY=NEVER',
    " <büro+tag@bücher.example> SMTPUTF8".encode(),
    b"<>",
    b"Postmaster",
]
WORDS = ["SIZE=", "AUTH=<>", "ORCPT=", "xn--", "[IPv6:::1]", "。", "ß", "İ", "\u200d", "\u2028", "＠", '\\"']


def check(data: bytes) -> None:
    text = data.decode(errors="surrogateescape")
    with suppress(Rejection):
        _check_clean(parse_helo(text))
    sender = recipient = None
    with suppress(Rejection):
        sender, size = parse_mail(f"FROM:{text}")
    with suppress(Rejection):
        recipient = parse_rcpt(f"TO:{text}")
    if sender is not None:
        _check_address(sender, text)
        assert size >= 0
        assert parse_mail(f"FROM:<{sender}>") == (sender, 0)
    if recipient is not None and recipient != "postmaster":
        _check_address(recipient, text)
        assert parse_rcpt(f"TO:<{recipient}>") == recipient


def _check_address(address: str, sent: str) -> None:
    _check_clean(address)
    assert address in sent and len(address) <= MAX_ADDRESS_LENGTH
    key = address_key(address)
    assert address_key(key) == key


def _check_clean(text: str) -> None:
    assert not {unicodedata.category(char) for char in text} & {"Cc", "Cs", "Zl", "Zp"}
