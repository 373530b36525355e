import json
import re

import pytest

from tests.mail.samples import crlf
from tests.support.corpus import CORPUS

pytestmark = pytest.mark.external

# Two of the three sources remove signatures, which Postbay keeps.
SIGNATURE = re.compile(
    r"\s*(?:--?\s?\w|--\s|__|Sent from |Get Outlook |Envoyé à partir |Gesendet von |Regards,)"
)
HISTORY = re.compile(r"^>|wrote:|^From:", re.MULTILINE)


def cases():
    for index in sorted((CORPUS / "replies").glob("*/expected.json")):
        for name, case in json.loads(index.read_text())["cases"].items():
            path = index.parent / name
            kind = "html" if path.suffix == ".html" else "plain"
            header = "" if path.suffix == ".eml" else f"Content-Type: text/{kind}; charset=utf-8\n\n"
            yield name, header.encode() + path.read_bytes(), case["reply"]


def after(expected, text):
    """What follows the expected words in `text`, or None if they are not all there."""
    match = re.match(r"\s*" + r"\s+".join(map(re.escape, expected.split())), text)
    return text[match.end() :] if match else None


def test_public_replies_are_mostly_exact_and_keep_their_text(shared_server):
    rests = {}
    for number, (name, raw, expected) in enumerate(cases()):
        rests[number, name] = after(expected, shared_server.receive(crlf(raw))["reply_text"] or "")
    lost = [name for name, rest in rests.items() if rest is None]
    inexact = [
        name for name, rest in rests.items() if rest and (HISTORY.search(rest) or not SIGNATURE.match(rest))
    ]
    print(f"{len(rests)} replies; lost text: {lost}; left a quote: {inexact}")
    assert len(rests) > 100
    assert len(lost) <= 0.01 * len(rests)
    assert len(lost) + len(inexact) <= 0.1 * len(rests)
