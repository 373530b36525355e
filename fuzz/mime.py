"""Any bytes are read without an internal error, can be stored, and give back the files that were listed."""

import dataclasses
import json
import mmap

from postbay import clock
from postbay.inbound.content import summarise
from postbay.inbound.returns import read_return
from postbay.mail.attachments import attachment_chunks, size_and_sha256
from postbay.mail.model import ParsedMail
from postbay.mail.parse import parse
from postbay.storage.blobs import Blob
from postbay.storage.reader import _parse, pack_reading
from postbay.storage.search.index import Document, body_of
from tests.mail import samples
from tests.mail.samples import encoded_part, mail_with, multipart, nested

_RTF = samples.compressed_rtf(rb"{\rtf1\ansi\ansicpg1252\fromhtml1 {\*\htmltag <p>}caf\'e9 \u8364?\par}")
_TNEF = samples.tnef([(0x102, 0x1009, _RTF)], [("report.txt", b"figures")])
SEEDS = [
    mail_with(
        'From: =?utf-8?q?B=C3=BCro?= <office@example.org>\nTo: team: "A, B" <a@example.org>, (c) b@[::1];\n'
        "Subject: =?iso-2022-jp?b?GyRCRnxLXBsoQg==?=\nMessage-ID: <1@a>\nReferences: <2@a> <3@a>\n"
        "Content-Type: text/plain; format=flowed; delsp=yes; charset=utf-7\nList-Id: <a.example.org>",
        "> one \n> two\n",
    ),
    mail_with(
        *multipart(
            "mixed",
            nested("alternative", "\ntext", "Content-Type: text/html\n\n<meta charset=koi8-r><p>text"),
            encoded_part("Content-Disposition: attachment; filename*0*=utf-8''%C3%A9; filename*1=.a", b"x"),
            "Content-Type: message/rfc822\nContent-Transfer-Encoding: quoted-printable\n\nA: b=\n=3D\n\nc",
            "Content-Type: a/b; name=c\nContent-Transfer-Encoding: x-uuencode\n\nbegin 644 c\n#86)C\n`\nend",
        )
    ),
    mail_with("Content-Type: application/ms-tnef", "") + _TNEF,
    samples.BOUNCE,
    samples.PROSE_BOUNCE,
]
WORDS = [
    *("\r\n", "\r\n\r\n", "\r\n ", "\r\n--b\r\n", "\r\n--b--", "Content-Type: ", "Content-ID: <a>", "Cc: "),
    *("Content-Transfer-Encoding: ", "base64", "quoted-printable", "multipart/related", "multipart/digest"),
    *("; charset=", "utf-16", "utf-7", "gb18030", "=?utf-8?b?", "=?utf-16?q?", "?=", "=00", "%00", "+2AA-"),
    *("Date: 31 Dec 9999 23:59:59 -2359", "Date: 1 Jan 0001 00:00 +2359", "Auto-Submitted: auto-replied"),
    *("\\u-10179?", "\\u0?", "\\bin9 ", "\\uc2", "\\'00", "&#0;", "&#xd800;", "../", "\u202e"),
]


def check(data: bytes) -> None:
    mail = parse(data)
    assert not any("internal error" in warning for warning in mail.parse_warnings), mail.parse_warnings
    assert (mail.parse_status == "ok") == (not mail.parse_warnings)
    _check_storable(mail)
    for index, file in enumerate(mail.attachments):
        assert file.part_index == index
        assert size_and_sha256(attachment_chunks(data, file)) == (file.size_bytes, file.sha256)
        assert not set(file.filename or "") & set("/\\\r\n") and file.filename not in ("", ".", "..")
    if mail.bounce:
        read_return(data, mail)
    if data:
        with mmap.mmap(-1, len(data)) as mapped:  # as a large message is read
            mapped[:] = data
            assert parse(mapped) == mail


def _check_storable(mail: ParsedMail) -> None:
    assert _parse(Blob("", location="a file", reading=pack_reading(mail))) == mail
    body = body_of(mail)
    summary, document = summarise(mail, body, null_sender=False), Document.of(mail, body)
    if summary["sent_at"] is not None:
        clock.to_datetime(summary["sent_at"])
    texts = json.dumps([dataclasses.asdict(mail), summary, document], ensure_ascii=False, default=str)
    assert b"\\u0000" not in texts.replace("\\\\", "").encode()  # which refuses a lone surrogate
