import base64
import email
import email.policy
import hashlib
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from postbay.mail.model import Mailbox
from postbay.mail.parse import parse
from postbay.outbound.compose import Letter, compose
from postbay.outbound.drafts import FileToSend
from postbay.outbound.wording import reply_subject, without_subject_line, without_subject_markup
from tests.outbound.support import new_inbox, reply, send, unique
from tests.support.server import DOMAIN, mail


def file(name, content, **more):
    return {"filename": name, "content_base64": base64.b64encode(content).decode(), **more}


def addresses(header):
    return [one.addr_spec for one in header.addresses]


def test_text_html_pictures_and_files_arrive_and_can_be_read_back(sender, relay):
    to, content = unique("customer"), bytes(range(256)) * 2000
    sent = send(
        sender.api,
        from_=f"Müller, Büro <sales@{DOMAIN}>",
        to=[f'"Buyer, First" <{to}>'],
        subject="Größe 大",
        body_text="Grüße\n.\nEnde",
        body_html='<p>Grüße <img src="cid:logo"></p>',
        attachments=[file("Maße.pdf", content), file("logo.png", b"png", content_id="logo")],
    )
    taken = relay.first_for(to)
    message = taken.message
    assert taken.raw.isascii() and taken.mail_from == f"sales@{DOMAIN}"
    assert message["from"].addresses[0].display_name == "Müller, Büro"
    assert message["to"].addresses[0].display_name == "Buyer, First"
    assert message["subject"] == "Größe 大" and "auto-submitted" not in message
    assert [part.get_content_subtype() for part in message.walk()] == (
        ["mixed", "alternative", "plain", "related", "html", "png", "pdf"]
    )
    (attached,) = message.iter_attachments()
    assert (attached.get_filename(), attached.get_content()) == ("Maße.pdf", content)
    assert sender.get(f"/sent-emails/{sent['id']}")["body_text"].strip() == "Grüße\n.\nEnde"
    assert sender.get(f"/emails/{sent['id']}/attachments/1", source="sent")["size_bytes"] == len(content)
    assert sent["id"] not in sender.ids()


def test_bcc_is_in_the_envelope_alone(sender, relay):
    hidden = unique("hidden")
    sent = send(sender.api, bcc=[hidden])
    assert hidden.encode() not in relay.first_for(hidden).raw
    assert [one["address"] for one in sent["bcc"]] == [hidden]
    assert hidden not in str(sender.get(f"/conversations/{sent['id']}"))


@pytest.mark.parametrize(
    "values",
    [
        {"subject": "Hello\r\nBcc: other@far.example"},
        {"subject": "Hello\u2028Bcc: other@far.example"},
        {"to": ["a@far.example\r\nRCPT TO:<other@far.example>"]},
        {"to": ["a@far.example, other@far.example"]},
        {"to": ["a@far.example <other@far.example>"]},
        {"to": ["=?utf-8?q?other=40far.example=2C?=@far.example"]},
        {"to": ["no address"]},
        {"to": []},
        {
            "to": [f"a{number}@far.example" for number in range(60)],
            "cc": [f"b{n}@far.example" for n in range(60)],
        },
        {"from_": f"A\nX-Header: 1 <a@{DOMAIN}>"},
        {"attachments": [file("a\r\nX-Header: 1", b"")]},
        {"attachments": [file("a", b"", content_type="text/plain\n")]},
        {"attachments": [file("a", b"", content_id="a>\r\nX-Header: 1")]},
        {"attachments": [{"filename": "a", "content_base64": "not base64!"}]},
        {"body_text": " "},
        {"scheduled_at": "9999-01-01T00:00:00Z"},
    ],
)
def test_bad_input_is_refused(sender, values):
    assert send(sender.api, 422, **{"to": ["a@far.example"]} | values)["error"]["code"] != "internal_error"


_PIECES = [
    "=?utf-8?q?a=0D=0AX:_1?=",
    "\r\n",
    '"',
    "\\",
    "<a@b.example>",
    ",",
    " ",
    "é",
    "\n.\n",
    "x" * 950,
    "=",
]
_TEXT = st.lists(
    st.sampled_from(_PIECES) | st.text(st.characters(codec="utf-8", min_codepoint=1)), max_size=6
).map("".join)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(line=_TEXT, body=_TEXT)
def test_any_text_stays_text_in_short_ascii_lines(line, body):
    filename = "".join(filter(str.isprintable, line))[:255].strip() or "a"
    person = Mailbox("a@far.example", line)
    raw = compose(
        Letter(
            sender=person,
            to=[person],
            cc=[],
            reply_to=[],
            subject=f"a{line}",
            date=0,
            message_id="a@b",
            in_reply_to=None,
            references=[],
            by_agent=False,
            text=body,
            html=None,
            files=[FileToSend(filename=filename, content_base64="YQ==")],
        )
    )
    assert re.fullmatch(rb"(?:[\t -~]{0,998}\r\n)+", raw)
    message = email.message_from_bytes(raw, policy=email.policy.compat32)
    assert message.keys() == ["From", "To", "Subject", "Date", "Message-ID", "MIME-Version", "Content-Type"]
    assert [one.address for one in parse(raw).to] == ["a@far.example"]
    text, attached = message.get_payload()
    assert attached.get_filename().strip('"<>') == filename.strip('"<>')
    expected = re.sub(r"\r\n?", "\n", body).removesuffix("\n") + "\n"
    assert text.get_payload(decode=True).decode().replace("\r\n", "\n") == expected


def test_a_reply_goes_to_reply_to_with_the_subject_and_thread_headers(sender, relay):
    inbox, desk = new_inbox(sender), unique("desk")
    raw = mail(reply_to=f"Desk <{desk}>", message_id="<3@x>", references="<1@x> <2@x>", in_reply_to="<2@x>")
    asked = sender.receive(raw, to=inbox["address"])
    sent = reply(sender.api, asked["id"])
    message = relay.first_for(desk).message
    assert (message["from"], message["subject"]) == (inbox["address"], "Re: A question")
    assert (message["in-reply-to"], message["references"]) == ("<3@x>", "<1@x> <2@x> <3@x>")
    assert (sent["thread_id"], sent["in_reply_to"]) == (asked["thread_id"], asked["id"])
    assert sent["sender"]["source"] == "inbox"
    assert [one["id"] for one in sender.get(f"/emails/{asked['id']}")["replies"]] == [sent["id"]]


def test_reply_all_leaves_out_ourselves_and_repeats(sender, relay):
    ours, colleague = new_inbox(sender)["address"], new_inbox(sender)["address"]
    author, other = unique("author"), unique("other")
    raw = mail(
        from_=author, to=f"{ours.upper()}, {other}", cc=f"{ours.replace('@', '+x@')}, {author}, {colleague}"
    )
    sent = reply(sender.api, sender.send(raw, to=ours), reply_all=True)
    assert sent["accepted"] == [author, other, colleague]
    assert addresses(relay.first_for(author).message["cc"]) == [other, colleague]


def test_a_catch_all_answers_from_the_address_that_was_written_to(sender):
    written_to = unique("anything", DOMAIN)
    sent = reply(sender.api, sender.send(mail(), to=written_to))
    assert (sent["from"]["address"], sent["sender"]["source"]) == (written_to, "recipient")


def test_replies_to_mail_with_a_shared_or_no_message_id_keep_to_their_own_threads(sender):
    inbox = new_inbox(sender)
    for number, message_id in enumerate(["<same@x>", "<same@x>", None]):
        asked = sender.receive(mail(str(number), message_id=message_id), to=inbox["address"])
        assert reply(sender.api, asked["id"])["thread_id"] == asked["thread_id"]
    assert len(sender.get("/conversations", inbox_id=inbox["id"])["items"]) == 3


def test_an_international_address_goes_with_smtputf8(sender, relay):
    assert send(sender.api, to=["büro@bär.example"])["status"] == "delivered"
    assert "To: büro@xn--br-via.example".encode() in relay.first_for("büro@xn--br-via.example").raw
    assert any("SMTPUTF8" in command for command in relay.commands)


def test_a_message_over_the_size_limit_names_the_setting(start_server):
    server = start_server(smtp={"max_message_size": "10KB"})
    refusal = send(server.api, 422, to=[f"a@{DOMAIN}"], body_text="word " * 4000)
    assert "smtp.max_message_size" in refusal["error"]["message"]


@pytest.mark.parametrize("subject", ["Re: a", "RE: a", "AW: a", "Re[2]: a"])
def test_a_reply_prefix_is_not_doubled(subject):
    assert reply_subject(subject) == subject


@pytest.mark.parametrize(
    "line",
    ["Subject: a", "Betreff: a", "Asunto: a", "ASSUNTO: a", "Objet : a", "**Subject:** a", "\n件名：a"],
)
def test_a_stray_subject_line_is_dropped(line):
    assert without_subject_line(f"{line}\r\n\r\n  Hello.") == ("  Hello.", "a")


@pytest.mark.parametrize(
    "text", ["Subject to change: a\nb", "Hello\nSubject: a\nb", "Subject: nothing else\n"]
)
def test_other_openings_stay(text):
    assert without_subject_line(text) == (text, "")


@pytest.mark.parametrize(
    "html", ["<p>Subject: a</p>\n<p>Hi</p>", "<p><b>Betreff:</b> a<br><br>Hi</p>", "Subject: a\n<p>Hi</p>"]
)
def test_a_stray_subject_line_is_dropped_from_html(html):
    assert without_subject_markup(html) == "<p>Hi</p>"


def test_a_stray_line_gives_the_subject_only_when_there_is_none(sender):
    for given_subject, expected in (None, "Your order"), ("Chosen", "Chosen"):
        sent = send(
            sender.api, to=[unique("a")], subject=given_subject, body_text="Subject: Your order\n\nHello."
        )
        assert (sent["subject"], sent["body_text"].strip()) == (expected, "Hello.")


def test_a_large_file_in_wrapped_base64_arrives_whole_and_only_its_twin_is_a_replay(sender):
    to, content = unique("customer"), bytes(range(256)) * 2000

    def post(content):
        attached = {"filename": "a.bin", "content_base64": base64.encodebytes(content).decode()}
        return send(sender.api, to=to, body_text="Attached.", attachments=[attached])

    sent = post(content)
    assert sent["attachments"][0]["sha256"] == hashlib.sha256(content).hexdigest()
    assert [post(one)["idempotent_replay"] for one in (content, content[::-1])] == [True, False]
