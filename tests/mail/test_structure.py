import binascii

import pytest

from postbay.mail import limits
from postbay.mail.attachments import attachment_chunks
from postbay.mail.parse import parse
from tests.mail.samples import compressed_rtf, mail_with, multipart, nested, tnef, tnef_mail

HTML = "Content-Type: text/html\n\n<p>hi</p>"


def contents(raw):
    return [b"".join(attachment_chunks(raw, each)) for each in parse(raw).attachments]


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        (b"filename=my report (1).pdf; size=3", "my report (1).pdf"),
        (b'FILENAME = "a;b \\"c\\".pdf"', 'a;b "c".pdf'),
        (b"filename=plain.pdf; filename*=UTF-8''%E2%82%AC.pdf", "€.pdf"),
        (b"filename*1*=%AC;\n filename*0*=utf-8'en'%E2%82; filename*2=\"%20.pdf\"", "€%20.pdf"),
        (b'filename="=?koi8-r?b?096j1A==?=\n =?koi8-r?q?.pdf?="', "счёт.pdf"),
        (b"filename==?utf-8?q?=E2=82=AC.pdf?=", "€.pdf"),
        (b'filename="Qualit\xe4t.pdf"', "Qualität.pdf"),
        (b'\nfilename="unindented.pdf"', "unindented.pdf"),
        (b'filename="unclosed.pdf', "unclosed.pdf"),
        (b'filename="C:\\temp\\a.pdf"', "a.pdf"),
        (b"filename*=utf-8''..%2F..%2Fa%00%E2%80%AE.pdf", "a.pdf"),
        (b'filename=".."', None),
        (b"filename=" + b"n" * 300 + b".pdf", "n" * 251 + ".pdf"),
    ],
)
def test_file_names_are_read_in_every_spelling(parameters, expected):
    part = b"Content-Type: application/pdf\nContent-Disposition: attachment; " + parameters + b"\n\ndata"
    raw = mail_with(*multipart("mixed", "\nhi", part))
    assert ([each.filename for each in parse(raw).attachments], contents(raw)) == ([expected], [b"data"])


@pytest.mark.parametrize(
    ("encoding", "body", "expected"),
    [
        ("BASE64", "aGVsbG8", b"hello"),
        ("base64", "aGU=\nbGxv", b"hello"),
        ("base64", "aG!V\n sb*G8=", b"hello"),
        ("base64", "aGVsbG8=\n\nSent through a list\n", b"hello"),
        ("Quoted-Printable", "he= \nl=6co =ZZ", b"hello =ZZ"),
        ("x-uuencode", f"begin 644 a\n{binascii.b2a_uu(b'hello').decode()}`\nend\n", b"hello"),
        ("unheard-of", "hello", b"hello"),
    ],
)
def test_damaged_and_rare_transfer_encodings_give_the_file(encoding, body, expected):
    assert contents(mail_with(f"Content-Type: image/png\nContent-Transfer-Encoding: {encoding}", body)) == [
        expected
    ]


@pytest.mark.parametrize("body", ["aGVsbG8K\n-- \nThe list\n", "hello -- The list\n"])
def test_plain_text_under_a_base64_label_is_kept(body):
    mail = parse(mail_with("Content-Transfer-Encoding: base64", body))
    assert (mail.body_text.split(), mail.parse_status) == (["hello", "--", "The", "list"], "partial")


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("multipart/mixed; boundary=b", "--b\n\nhello"),
        ("multipart/mixed; boundary=b", "hello"),
        ("multipart/mixed; boundary=wrong", "--b\nContent-Type: text/plain\n\nhello\n--b--\n"),
        ("multipart/mixed", "--b\nContent-Type: text/plain\n\nhello\n--b--\n"),
        (
            "multipart/mixed; boundary=b",
            "--b\nContent-Type: multipart/mixed; boundary=c\n\n--c\n\nhello\n--b--",
        ),
    ],
)
def test_broken_boundaries_give_the_text_and_a_warning(content_type, body):
    mail = parse(mail_with(f"Content-Type: {content_type}", body))
    assert (mail.body_text, mail.parse_status, mail.attachments) == ("hello", "partial", [])


def test_an_inner_multipart_may_reuse_the_outer_boundary():
    inner = (
        b"Content-Type: multipart/alternative; boundary=b\n\n" + multipart("alternative", "\none", HTML)[1]
    )
    mail = parse(mail_with(*multipart("mixed", inner, "\ntwo")))
    assert (mail.body_text, mail.body_html, mail.parse_status) == ("one\ntwo", "<p>hi</p>", "ok")


def test_whatever_is_not_body_is_an_attachment():
    related = nested("related", HTML, "Content-Type: text/html\nContent-ID: <frame@x>\n\nframe")
    alternative = nested(
        "alternative", "\nhi", related, "Content-Type: text/calendar; method=REQUEST\n\nBEGIN"
    )
    notes = "Content-Type: text/plain; charset=KOI8-R; name=notes.txt\n\nnotes"
    mail = parse(mail_with(*multipart("mixed", alternative, notes, nested("digest", "\nSubject: x\n\ny"))))
    assert (mail.body_text, mail.body_html) == ("hi", "<p>hi</p>")
    assert [(each.content_type, each.content_id, each.charset) for each in mail.attachments] == [
        ("text/html", "frame@x", None),
        ("text/calendar", None, None),
        ("text/plain", None, "koi8-r"),
        ("message/rfc822", None, None),
    ]


def test_a_body_that_changes_from_plain_to_html_is_whole_in_the_html():
    mail = parse(mail_with(*multipart("mixed", "\n1 < 2", "Content-Type: image/png\n\npicture", HTML)))
    assert (mail.body_text, mail.body_html) == ("1 < 2", "<pre>1 &lt; 2</pre>\n<p>hi</p>")
    assert parse(mail_with(*multipart("mixed", "\nhi", HTML))).body_html == "<p>hi</p>"


def test_html_alone_gives_no_plain_text_and_may_name_its_own_charset():
    mail = parse(mail_with("Content-Type: text/html", '<meta charset="koi8-r">счёт'.encode("koi8-r")))
    assert (mail.body_text, mail.body_html) == (None, '<meta charset="koi8-r">счёт')


@pytest.mark.parametrize(
    ("parameters", "body", "expected"),
    [
        (
            "",
            "one \ntwo\n From here\n> a \n> b\n>> c \nd\n-- \nme\n",
            "one two\nFrom here\n> a b\n>> c \nd\n-- \nme\n",
        ),
        ("; DelSp=Yes", "請求 \n書\n", "請求書\n"),
    ],
)
def test_flowed_text_is_joined(parameters, body, expected):
    assert (
        parse(mail_with(f"Content-Type: text/plain; format=flowed{parameters}", body)).body_text == expected
    )


@pytest.mark.parametrize(
    ("properties", "text", "html"),
    [
        ([(0x1F, 0x1000, "счёт\r\n\0".encode("utf-16-le"))], "счёт\n", None),
        ([(0x102, 0x1013, "<p>счёт</p>".encode())], None, "<p>счёт</p>"),
        (
            rb"{\rtf1{\fonttbl{\f1\fcharset204 Arial;}}caf\'e9 {\f1\'e4\'e0}\par\u-10179?\u-8638?\{}",
            "café да\n🙂{",
            None,
        ),
        (
            rb"{\rtf1\fromhtml1{\*\htmltag <p>}\htmlrtf {x\htmlrtf0 hi\htmlrtf }\htmlrtf0{\*\htmltag </p>}}",
            None,
            "<p>hi</p>",
        ),
    ],
)
def test_the_body_in_winmail_dat_is_read_in_each_form(properties, text, html):
    if isinstance(properties, bytes):
        properties = [(0x102, 0x1009, compressed_rtf(properties))]
    mail = parse(tnef_mail(tnef(properties, [])))
    assert (mail.body_text or None, mail.body_html, mail.parse_status) == (text, html, "ok")


def test_a_cut_winmail_dat_gives_its_whole_files_and_stays_an_attachment():
    data = tnef([], [("one.txt", b"1"), ("two.txt", b"2" * 500)])[:-300]
    assert contents(tnef_mail(data)) == [b"1", data]
    assert parse(tnef_mail(data)).parse_warnings == ["winmail.dat is cut short; it is kept as an attachment."]


def too_deep():
    fields = (
        f"Content-Type: multipart/mixed; boundary=b{n}\n\n--b{n}\n" for n in range(limits.MAX_DEPTH + 1)
    )
    return "".join(fields) + "\nlast"


PAST_A_LIMIT = {
    "deep": too_deep,
    "parts": lambda: nested("mixed", *["\nx"] * limits.MAX_PARTS, "\nlast"),
    "parts' headers": lambda: nested("mixed", *[f"X: {'x' * 400_000}\n\nx"] * 3, "\nlast"),
    "resemble a boundary": lambda: nested(
        "mixed", "Content-Type: a/b\n\n" + "--mixed!\n" * (limits.MAX_FALSE_BOUNDARIES + 1), "\nlast"
    ),
    "body is longer": lambda: "\n" + "x" * limits.MAX_BODY_BYTES + "last",
}


@pytest.mark.parametrize("reason", PAST_A_LIMIT)
def test_past_a_limit_the_message_says_why_and_the_rest_is_an_attachment(reason):
    raw = mail_with(*multipart("mixed", "\nfirst", PAST_A_LIMIT[reason]()))
    mail = parse(raw)
    assert (mail.body_text[:5], mail.parse_status) == ("first", "partial")
    assert reason in mail.parse_warnings[0]
    assert b"last" in contents(raw)[-1]


def test_a_message_with_nothing_in_it_has_failed():
    assert parse(b"").parse_status == "failed"
