import base64
import email
import email.policy
import hashlib
import mmap
import random
from email.headerregistry import Address
from email.message import EmailMessage

import pytest
from pydantic import TypeAdapter

from postbay.mail.attachments import attachment_chunks
from postbay.mail.charsets import decode_text
from postbay.mail.headers import header_pairs
from postbay.mail.limits import CHUNK_BYTES
from postbay.mail.model import Mailbox, ParsedMail
from postbay.mail.parse import parse
from postbay.storage.search.index import body_of
from tests.mail.samples import BOUNCE, PROSE_BOUNCE, compressed_rtf, tnef, tnef_mail

READING = TypeAdapter(ParsedMail)
WORDS = {
    "utf-8": ["naïve", "請求書", "🙂", "a=b", "--", "From", "x" * 90, "(x)", '"q"', "a;b", "50%"],
    "iso-8859-15": ["œuvre", "€5", "plain"],
    "koi8-r": ["счёт", "оплата", "plain"],
    "shift_jis": ["請求書", "ソフト", "plain"],
}
SPLINTERS = [
    *(bytes([byte]) for byte in b"\0\r\n\t \"'(),:;<=>?@[\\]*%\x1b\x80\xff"),
    *(
        b"\r\n\r\n",
        b"\r\n--",
        b"--\r\n",
        b"=?utf-7?q?+2AA-?=",
        b"=?x?b?",
        b"?=",
        b"*0*=",
        b"\x1b$B",
        b"\xff\xfe",
    ),
    *(
        b"\r\nContent-Type: multipart/mixed\r\n",
        b"\r\nContent-Transfer-Encoding: x-uue\r\n\r\nbegin 644 a\r\n",
    ),
]


def phrase(rng, charset="utf-8", most=6):
    return " ".join(rng.choices(WORDS[charset], k=rng.randint(1, most)))


def text_part(rng, subtype):
    part, charset = EmailMessage(), rng.choice(list(WORDS))
    text = "".join(phrase(rng, charset) + "\n" for _ in range(rng.randint(1, 5)))
    part.set_content(text, subtype, charset, rng.choice(["8bit", "base64", "quoted-printable"]))
    return part, text


def tree(rng, sent, depth):
    """A random part. What a reader should find in it is added to `sent`."""
    part = EmailMessage()
    kind = rng.choice(["text", "file", "alternative", "mixed", "mixed"] if depth < 4 else ["text", "file"])
    if kind == "text":
        part, text = text_part(rng, "plain")
        sent["plain"] += text
    elif kind == "file":
        name, data = phrase(rng, most=2) + ".bin", rng.randbytes(rng.choice([0, 1, 2, 57, 1000]))
        part.set_content(data, "application", "octet-stream", filename=name)
        sent["files"].append((name, data))
    elif kind == "alternative":
        part.make_alternative(boundary=f"=_{rng.random()}")
        for subtype in ("plain", "html"):
            version, text = text_part(rng, subtype)
            part.attach(version)
            sent[subtype] += text
    else:
        part.make_mixed(boundary="b" * (depth + 1))  # each is a prefix of the next
        for _ in range(rng.randint(1, 3)):
            part.attach(tree(rng, sent, depth + 1))
    return part


def generated(rng):
    sent = {
        "plain": "",
        "html": "",
        "files": [],
        "subject": phrase(rng),
        "name": rng.choice(WORDS["utf-8"][:6]),
    }
    message = tree(rng, sent, 0)
    message["From"] = Address(sent["name"], "customer", "example.org")
    message["Subject"] = sent["subject"]
    message["Date"] = "Tue, 01 Jul 2025 10:52:37 +0200"
    return message.as_bytes(policy=rng.choice([email.policy.SMTP, email.policy.default])), sent


def files_of(raw, mail):
    files = [(each.filename, b"".join(attachment_chunks(raw, each))) for each in mail.attachments]
    for index, (each, (_, data)) in enumerate(zip(mail.attachments, files, strict=True)):
        assert (each.part_index, each.size_bytes) == (index, len(data))
        assert each.sha256 == hashlib.sha256(data).hexdigest()
    return files


def test_generated_trees_come_back_whole_and_agree_with_the_standard_library():
    rng = random.Random(1)
    for _ in range(100):
        raw, sent = generated(rng)
        mail = parse(raw)
        assert mail.parse_warnings == []
        assert (mail.subject, mail.authors) == (
            sent["subject"],
            [Mailbox("customer@example.org", sent["name"])],
        )
        assert (mail.body_text or "", mail.body_html or "") == (sent["plain"], sent["html"])
        assert files_of(raw, mail) == sent["files"]

        standard = email.message_from_bytes(raw, policy=email.policy.default)
        files = [
            (part.get_filename(), part.get_content()) for part in standard.walk() if part.is_attachment()
        ]
        texts = [part.get_content() for part in standard.walk() if part.get_content_type() == "text/plain"]
        assert files == sent["files"]
        assert "".join(texts).replace("\r\n", "\n") == (mail.body_text or "")
        assert standard["Date"].datetime == mail.sent_at


def test_leaving_out_spare_html_changes_nothing_else():
    rng, left_out = random.Random(4), 0
    stub = b"Content-Type: multipart/alternative; boundary=b\n\n--b\n\nView it in your browser.\n"
    stub += b"--b\nContent-Type: text/html\n\n<p>The offer in full, with every price.\n--b--\n"
    for raw in [stub, BOUNCE, *(generated(rng)[0] for _ in range(60))]:
        whole, lean = parse(raw), parse(raw, with_spare_html=False)
        assert body_of(lean) == body_of(whole)
        left_out += lean.body_html != whole.body_html
        lean.body_html = whole.body_html
        assert lean == whole
    assert left_out


@pytest.mark.parametrize(
    "front", [b"\xef\xbb\xbf", b"From a@example.org Tue Jul  1 10:52:37 2025\n", b"\r\n"]
)
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_saved_mail_reads_the_same_as_clean_mail(front, line_end):
    rng = random.Random(2)
    for clean in [BOUNCE, *(generated(rng)[0] for _ in range(5))]:
        saved = front + clean.replace(b"\r\n", b"\n").replace(b"\n", line_end)
        one, other = parse(clean), parse(saved)
        assert header_pairs(saved) == header_pairs(clean)
        if clean is not BOUNCE:
            assert files_of(saved, other) == files_of(clean, one)
        one.attachments = other.attachments = []
        assert other == one


@pytest.mark.parametrize("ending", [b"", b"\n"])
def test_mail_with_only_carriage_returns_reads_the_same(ending):
    clean = BOUNCE.replace(b"\r\n", b"\n")
    saved = clean.replace(b"\n", b"\r") + ending
    assert (parse(saved), header_pairs(saved)) == (parse(clean), header_pairs(clean))
    assert files_of(saved, parse(saved)) == files_of(clean, parse(clean))


def assert_reads_soundly(raw):
    mail = parse(raw)
    assert not any("internal error" in warning for warning in mail.parse_warnings), raw
    stored = READING.dump_json(mail)  # fails on a lone surrogate
    assert b"\\u0000" not in stored.replace(b"\\\\", b""), raw
    assert READING.validate_json(stored) == mail
    assert b"\0" not in "".join(name + value for name, value in header_pairs(raw)).encode()
    files_of(raw, mail)


def mutated(rng, raw):
    for _ in range(rng.randint(1, 8)):
        at = rng.randrange(len(raw) + 1)
        insert = rng.choice(
            [rng.choice(SPLINTERS), rng.randbytes(2), raw[rng.randrange(len(raw) + 1) :][:40]]
        )
        raw = raw[:at] + insert + raw[at + rng.choice([0, 0, 1, 2, 30]) :]
    return raw


def test_mutations_of_good_mail_are_read_without_a_fault():
    rng = random.Random(3)
    good = [BOUNCE, PROSE_BOUNCE] * 5 + [generated(rng)[0] for _ in range(20)]
    for _ in range(1500):
        assert_reads_soundly(mutated(rng, rng.choice(good)))


def test_mutations_of_winmail_dat_are_read_without_a_fault():
    rng = random.Random(4)
    rtf = compressed_rtf(rb"{\rtf1\ansicpg932\fromhtml1{\*\htmltag <p>}\u-10179?\'82\'a0 text text\par}")
    good = tnef([(0x102, 0x1009, rtf)], [("a.png", b"picture")])
    for _ in range(500):
        at = rng.randrange(len(good))
        assert_reads_soundly(tnef_mail(good[:at] + rng.randbytes(1) + good[at + rng.choice([1, 1, 1, 99]) :]))


def test_any_bytes_are_read_without_a_fault():
    rng = random.Random(5)
    names = [
        b"From",
        b"To",
        b"Date",
        b"Subject",
        b"References",
        b"Content-Type",
        b"Content-Disposition",
        b"X",
    ]
    for _ in range(1500):
        noise = b"".join(rng.choices([*SPLINTERS, b"a", b"1", b"name"], k=rng.randint(0, 20)))
        assert_reads_soundly(rng.choice([rng.randbytes(40), noise, rng.choice(names) + b":" + noise]))


def test_any_bytes_decode_to_storable_text_under_any_label():
    rng = random.Random(6)
    labels = [
        "utf-7",
        "utf-16",
        "utf-32",
        "iso-2022-jp",
        "iso-2022-jp-2",
        "iso-2022-kr",
        "hz-gb-2312",
        "euc-jp",
    ]
    labels += ["iso-2022-jp-2004", "gb2312", "big5", "cp874", "x-user-defined", "idna", "\0", None]
    pieces = [*SPLINTERS, b"\x1b(B", b"\x1b.J", b"\x1bN", b"\x1b$)C", b"\x0e", b"~{", b"+2AA", b"\xd8", b"-!"]
    for _ in range(5000):
        text = decode_text(b"".join(rng.choices(pieces, k=rng.randint(0, 8))), rng.choice(labels))
        assert b"\0" not in text.encode()


@pytest.mark.parametrize("width", [76, 75, 10**9])
@pytest.mark.parametrize("encoding", ["base64", "quoted-printable"])
def test_a_large_mapped_attachment_streams_in_bounded_pieces(tmp_path, encoding, width):
    data = random.Random(7).randbytes(CHUNK_BYTES + 1000)
    if encoding == "base64":
        text, line_end = base64.b64encode(data), b"\r\n"
    else:
        text, line_end, width = b"=" + data.hex("=").upper().encode(), b"=\r\n", width // 3 * 3
    body = line_end.join(text[at : at + width] for at in range(0, len(text), width))
    path = tmp_path / "large.eml"
    path.write_bytes(
        b"Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\nContent-Type: application/pdf\r\n"
        b"Content-Transfer-Encoding: %s\r\n\r\n%s\r\n--b--\r\n" % (encoding.encode(), body)
    )
    # Closing the map fails if anything still refers to its memory.
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as raw:
        mail = parse(raw)
        assert mail.parse_warnings == []
        assert files_of(raw, mail) == [(None, data)]
        assert max(map(len, attachment_chunks(raw, mail.attachments[0]))) <= CHUNK_BYTES
