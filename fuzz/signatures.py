"""DKIM evidence: a change that leaves the sender verified must not change what the reader is shown."""

import base64
import hashlib
import traceback

from dkim.canonicalization import Relaxed, Simple

from postbay.auth import arc
from postbay.auth.body import Body, with_crlf
from postbay.auth.evidence import gather_evidence
from postbay.auth.signature import BadSignature, Signature, SignedMessage
from postbay.mail.parse import parse

_NOW = 1_750_000_000
_BODY = b"Pay 10 to account 1.\r\n"
_TAGS = b"a=rsa-sha256; d=example.org; s=mail; b=AAAA; c=relaxed/relaxed; bh=%b; h=%b" % (
    base64.b64encode(hashlib.sha256(_BODY).digest()),
    b"from:reply-to:subject:content-type:content-transfer-encoding",
)
_GENUINE = (
    b"DKIM-Signature: v=1; %b\r\nX-Unsigned: a\r\n"
    b"From: Billing <billing@example.org>\r\nReply-To: sales@example.org\r\nSubject: An invoice\r\n"
    b"Content-Type: text/plain\r\nContent-Transfer-Encoding: 7bit\r\nX-Unsigned: b\r\n\r\n%b"
) % (_TAGS, _BODY)
_ARC_SET = (
    b"ARC-Seal: i=1; a=rsa-sha256; cv=none; d=example.net; s=arc; t=1; b=AAAA\r\n"
    b"ARC-Message-Signature: i=1; %b\r\n"
    b"ARC-Authentication-Results: i=1; example.net; dmarc=pass header.from=example.org\r\n"
) % _TAGS
SEEDS = [
    _GENUINE,
    _ARC_SET + _GENUINE,
    _GENUINE.replace(b"v=1;", b"v=1; l=22; i=@a.example.org; x=1999999999;"),
]
WORDS = [
    *(
        "\r\n",
        "\r",
        "\n",
        "\r\n ",
        "\r\n\r\n",
        "\x0b",
        "\x0c",
        "\0",
        "\x85",
        "\ufeff",
        "From ",
        "; l=",
        "; t=",
    ),
    *("From: forger@example.net\r\n", "Subject: Forged\r\n", "Subject : Forged\r\n", "simple", "; q=dns/txt"),
    *("Reply-To: forger@example.net\r\n", "Content-Transfer-Encoding: base64\r\n", "ed25519-sha256"),
]


def _vouched_for(raw: bytes) -> tuple[set[bytes], list[object]]:
    """The digests that would verify the sender, and what the reader would see."""
    mail = parse(raw)
    evidence = gather_evidence(raw, [author.address for author in mail.authors], received_at=_NOW)
    whole = {one.digest for one in evidence.dkim if isinstance(one, Signature) and one.gap is None}
    addresses = [[one.address for one in people] for people in (mail.authors, mail.reply_to)]
    shown = [*addresses, (mail.subject or "").split(), (mail.body_text or "").split()]
    return whole if evidence.authors.sole_domain else set(), shown


(_DIGEST,), _SHOWN = _vouched_for(_GENUINE)


def check(data: bytes) -> None:
    digests, shown = _vouched_for(data)
    assert _DIGEST not in digests or shown == _SHOWN, shown
    _check_no_fault_is_hidden(SignedMessage(data, _NOW))
    body = with_crlf(data) + b"\r\n"
    if body.count(b"\r") == body.count(b"\n"):  # RFC 6376 does not say what a bare CR is
        for form in Simple, Relaxed:
            expected = hashlib.sha256(form.canonicalize_body(body)).digest()
            assert Body(body, 0).digest(relaxed=form is Relaxed) == (expected, True)


def _check_no_fault_is_hidden(message: SignedMessage) -> None:
    """`gather_evidence` catches whatever dkimpy raises, which would cover a fault in our own lines too."""
    steps = [lambda field=field: message.read_dkim(field) for field in message.head.all(b"dkim-signature")]
    if any(kinds := [message.head.all(name) for name in arc._NAMES]):
        steps.append(lambda: arc._read_sets(message, arc._sets(*kinds), "example.org"))
    for step in steps:
        try:
            step()
        except BadSignature, ValueError, KeyError:  # a tag that is malformed or missing
            pass
        except Exception as error:
            *_, (frame, _) = traceback.walk_tb(error.__traceback__)
            if frame.f_globals["__name__"].startswith("postbay."):
                raise
