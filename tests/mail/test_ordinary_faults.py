"""Ordinary mail that has broken other receivers."""

import pytest

from tests.mail.samples import BOUNCE, crlf, encoded_part, mail_with, multipart, nested, tnef, tnef_mail

PICTURE = b"\x89PNG\r\n\x1a\n\0picture"
QUOTED_PRINTABLE = "Content-Transfer-Encoding: quoted-printable"


def test_a_stuffed_dot_after_a_soft_break_is_one_dot(receive):
    email, _ = receive(mail_with(QUOTED_PRINTABLE, "https://example=\n.com/a.png\n..\n.\n"))
    assert email["body_text"] == "https://example.com/a.png\n..\n.\n"


def test_text_is_read_under_narrow_unknown_and_wrong_labels(receive):
    cases = [
        ("gb2312", "御見積".encode("gbk"), "御見積"),
        ("ks_c_5601-1987", "똠방".encode("cp949"), "똠방"),
        ("shift_jis", "①髙".encode("cp932"), "①髙"),
        ("big5", "€廣".encode("cp950"), "€廣"),
        ("iso-8859-1", b"It\x92s", "It’s"),
        ("iso-2022-jp", b'a\x1b$B$"-!|b$$\x1b(I1\x1b(Bz', "aあ①髙いｱz"),
        ("euc-jp", b"\xa4\xa2\xad\xa1", "あ①"),
        ("unicode-1-1-utf-7", b"caf+AOk-", "café"),
        ("utf-16", "café".encode("utf-16"), "café"),
        ("CP-850", b"caf\x82", "café"),
        ("unknown-8bit", b"It\x92s", "It’s"),
        ("x-unheard-of", "It’s".encode(), "It’s"),
        ("us-ascii", "ほげ".encode(), "ほげ"),
        ("iso-2022-jp", "ほげ".encode(), "ほげ"),
        ("windows-1251", "Добрый день".encode(), "Добрый день"),
        ("utf-8", b"Qualit\xe4t", "Qualität"),
        ("utf-8", "é".encode() + b"\xff", "é\ufffd"),
    ]
    parts = [encoded_part(f'Content-Type: text/plain; charset="{label}"', data) for label, data, _ in cases]
    email, _ = receive(mail_with(*multipart("mixed", *parts)))
    assert email["body_text"].split("\n") == [text for _, _, text in cases]


def test_header_text_is_read_from_raw_bytes_and_split_words(receive):
    for value, charset, expected in [
        (b"Qualit\xe4t", b"us-ascii", "Qualität"),
        ("Qualität".encode(), b"koi8-r", "Qualität"),
        ("счёт".encode("koi8-r"), b"koi8-r", "счёт"),
        (b"=?UTF-8?Q?a=C4?= =?UTF-8?Q?=97b?=", b"utf-8", "aėb"),
        (b"=?utf-8?B?YcQ=?=\n =?UTF-8?b?l2I?=", b"utf-8", "aėb"),
        (b"=?shift_jis?Q?=82?= =?shift_jis?Q?=A0?= =?latin1?Q?=E9?= x", b"utf-8", "あé x"),
    ]:
        fields = b"Subject: %s\nFrom: %s <a@example.org>\nContent-Type: text/plain; charset=%s"
        email, _ = receive(mail_with(fields % (value, value, charset)))
        assert (email["subject"], email["from"]["name"]) == (expected, expected)


def test_mail_to_an_empty_group_is_delivered_by_its_envelope(receive):
    email, _ = receive(mail_with("To: undisclosed-recipients:;\nCc: Undisclosed recipients\nReply-To: <>"))
    assert (email["to"], email["cc"], email["reply_to"]) == ([], [], [])


def test_an_impossible_date_is_unknown(receive):
    for date in [
        "Wed, 05 Sep 2018 29:24:05 +0700",
        "6/7/2022 11:57:13 AM",
        "31 Feb 2020 01:00:00 +0000",
        "x",
    ]:
        email, _ = receive(mail_with(f"Date: {date}\nResent-Date: {date}"))
        assert (email["sent_at"], email["body_text"]) == (None, "hello\n")


def test_a_nul_neither_cuts_nor_loses_the_text(receive, shared_server):
    fields = f"Subject: =?utf-8?q?a=00b?= c\0d\nMessage-ID: <a\0@x>\n{QUOTED_PRINTABLE}"
    email, _ = receive(mail_with(fields, "hello=00 world\0\n"))
    assert (email["subject"], email["body_text"]) == ("ab cd", "hello world\n")
    for word in ("hello", "world"):
        assert email["id"] in shared_server.ids("/emails/search", q=word)


@pytest.mark.parametrize(("subtype", "field"), [("plain", "body_text"), ("html", "body_html")])
def test_a_body_split_around_a_file_is_whole(receive, subtype, field):
    before, after = (f"Content-Type: text/{subtype}\n\n{word}" for word in ("before", "after"))
    picture = encoded_part("Content-Type: image/png\nContent-Disposition: inline; filename=a.png", PICTURE)
    email, files = receive(mail_with(*multipart("mixed", before, picture, after)))
    assert (email[field], files) == ("before\nafter", [PICTURE])


def test_an_inline_picture_that_nothing_refers_to_is_listed(receive):
    picture = encoded_part("Content-Type: image/png\nContent-Disposition: inline\nContent-ID: <p@x>", PICTURE)
    related = nested("related", "Content-Type: text/html\n\n<p>hi</p>", picture)
    email, files = receive(mail_with(*multipart("alternative", "\nhi", related)))
    assert [(each["content_id"], each["inline"]) for each in email["attachments"]] == [("p@x", True)]
    assert files == [PICTURE]


def test_winmail_dat_gives_its_body_and_files(receive):
    container = tnef([(0x1E, 0x1000, b"See the screenshot\0")], [("écran.png", PICTURE)])
    email, files = receive(tnef_mail(container))
    assert (email["body_text"], files) == ("See the screenshot", [PICTURE, container])
    assert [(each["filename"], each["content_type"]) for each in email["attachments"]] == [
        ("écran.png", "image/png"),
        ("winmail.dat", "application/ms-tnef"),
    ]


def test_an_attached_message_is_one_file_whose_ids_are_not_the_outer_ones(receive):
    earlier, _ = receive(mail_with("Message-ID: <earlier@example.org>"))
    inner = mail_with("Message-ID: <inner@example.org>\nIn-Reply-To: <earlier@example.org>", "inner body\n")
    part = crlf("Content-Type: message/rfc822\n\n") + inner
    email, files = receive(mail_with(*multipart("mixed", "\nsee attached", part)))
    assert (email["body_text"], email["message_id"], files) == ("see attached", None, [inner])
    assert not email["in_reply_to"]
    answer_to_inner, _ = receive(mail_with("In-Reply-To: <inner@example.org>"))
    assert len({each["thread_id"] for each in (earlier, email, answer_to_inner)}) == 3


def test_inline_and_bottom_answers_are_kept(receive):
    email, _ = receive(mail_with("Subject: Re: Order", "Thanks\n> Q1\nA1\n> Q2\nA2\n"))
    assert [line for line in email["reply_text"].split("\n") if line] == [
        "Thanks",
        "> Q1",
        "A1",
        "> Q2",
        "A2",
    ]
    quote = "On 2 March 2026 at 09:14, support@example.com wrote:\n> Did it arrive?\n"
    email, _ = receive(mail_with("Subject: Re: Order", f"{quote}\nIt did.\n"))
    assert email["reply_text"] == "It did."


def test_a_bare_forward_is_kept_whole(receive):
    forward = (
        "---------- Forwarded message ---------\nFrom: Sales <sales@example.net>\n"
        "Date: Mon, Mar 2, 2026 at 9:14 AM\nSubject: Offer\nTo: <customer@example.org>\n\nHalf price."
    )
    email, _ = receive(mail_with("", f"{forward}\n"))
    assert email["reply_text"] == forward


def test_an_out_of_office_answer_is_flagged(receive):
    for sign in [
        "Auto-Submitted: Auto-Replied (vacation)",
        "X-Autoreply: yes",
        "Precedence: auto_reply",
        "Subject: Automatische Antwort: Question",
    ]:
        email, _ = receive(mail_with(sign))
        assert email["automated"] == "auto_reply"


def test_a_bounce_from_the_null_sender_is_flagged(receive):
    email, _ = receive(BOUNCE, sender="")
    assert email["automated"] == "bounce"
    assert email["bounce"] == [
        {
            "recipient": "gone@example.net",
            "status": "5.1.1",
            "hard": True,
            "diagnostic": "550 5.1.1 No such user",
        }
    ]
