import logging
import socket

import pytest

from tests.support.smtp import MESSAGE, stuffed

ENVELOPE = b"MAIL FROM:<customer@example.org>\r\nRCPT TO:<support@postbay.test>\r\nDATA\r\n"


def test_ehlo_lists_the_extensions_and_no_auth(mx):
    client = mx.connect()
    client.expect("220 mx.postbay.test ESMTP")
    assert client.say("EHLO client.example.org").splitlines() == [
        "250-mx.postbay.test",
        "250-SIZE 50000000",
        "250-STARTTLS",
        "250-PIPELINING",
        "250-8BITMIME",
        "250-SMTPUTF8",
        "250 ENHANCEDSTATUSCODES",
    ]
    client.say("AUTH PLAIN AGEAYg==", "502 5.5.1")
    client.say("HELO client.example.org", "250 mx.postbay.test")
    client.say("QUIT", "221 2.0.0")
    client.expect_hang_up()


def test_the_250_names_the_email_which_records_its_envelope(mx):
    email_id = mx.hello().send("Support+x@postbay.test", sender="Customer@example.org")
    assert mx.raw(email_id) == MESSAGE
    assert mx.envelope(email_id) == {
        "mail_from": "Customer@example.org",
        "rcpt_to": ["Support+x@postbay.test"],
        "tag": "x",
        "client_ip": "127.0.0.1",
        "helo": "client.example.org",
        "tls": False,
    }


def test_commands_out_of_order_are_refused_and_change_nothing(mx):
    client = mx.connect()
    client.expect("220 ")
    client.say("MAIL FROM:<a@example.org>", "503 5.5.1")
    client.say("helo client.example.org", "250 ")
    client.say("RCPT TO:<support@postbay.test>", "503 5.5.1")
    client.say("DATA", "503 5.5.1")
    client.say("MAIL FROM:<a@example.org>", "250 2.1.0")
    client.say("MAIL FROM:<b@example.org>", "503 5.5.1")
    client.say("DATA", "554 5.5.1")
    client.say("RCPT TO:<support@postbay.test>", "250 2.1.5")
    client.say("DATA now", "501 5.5.4")
    client.say("DATA", "354 ")
    client.write(stuffed(MESSAGE))
    assert mx.envelope(client.stored_id())["mail_from"] == "a@example.org"


@pytest.mark.parametrize("command", ["RSET", "EHLO again.example.org"])
def test_a_reset_forgets_the_transaction(mx, command):
    client = mx.hello()
    client.say("MAIL FROM:<a@example.org>", "250 ")
    client.say("RCPT TO:<first@postbay.test>", "250 ")
    client.say(command, "250")
    client.say("DATA", "503 ")
    assert mx.envelope(client.send("second@postbay.test"))["rcpt_to"] == ["second@postbay.test"]


def test_the_lesser_commands_have_enhanced_codes_and_echo_nothing(mx):
    client = mx.hello()
    client.say("NOOP x", "250 2.0.0")
    client.say("HELP", "214 2.0.0")
    client.say("VRFY support", "252 2.0.0")
    client.say("EXPN staff", "502 5.5.1")
    for junk in (b"", b"BDAT 10", b"\xff\xfe", b"X\r250-injected"):
        assert client.say(junk) == "500 5.5.2 Command not recognized"


@pytest.mark.parametrize(
    "recipient",
    ["a@example.net", "a@postbay.test.example.net", '"a@postbay.test"@example.net', "a@[127.0.0.1]"],
)
def test_other_domains_are_never_relayed_to(mx, refusals, recipient):
    client = mx.hello()
    client.say("MAIL FROM:<a@postbay.test>", "250 ")
    client.say(f"RCPT TO:<{recipient}>", "550 5.7.1")
    client.say("DATA", "554 ")
    assert [(each["reason"], each["recipient"]) for each in refusals] == [("unknown_domain", recipient)]


def test_malformed_addresses_get_501_and_are_recorded(mx, refusals):
    client = mx.hello()
    client.say("EHLO a\rb", "501 5.5.4")
    client.say("MAIL FROM:<a@", "501 5.1.7")
    client.say(b"MAIL FROM:<caf\xe9@example.org>", "501 5.1.7")
    client.say("MAIL FROM:<>", "250 ")
    client.say("RCPT TO:<>", "501 5.1.3")
    assert [each["reason"] for each in refusals] == ["bad_helo", "bad_sender", "bad_sender", "bad_recipient"]


def test_parameters_that_senders_use_unasked_are_tolerated(mx):
    client = mx.hello()
    client.say("MAIL FROM:<a@example.org> SIZE=1459 AUTH=<> RET=HDRS ENVID=1", "250 ")
    client.say("RCPT TO:<b@postbay.test> NOTIFY=DELAY,FAILURE ORCPT=rfc822;b@postbay.test", "250 ")


def test_the_null_sender_reaches_the_bare_postmaster(mx):
    envelope = mx.envelope(mx.hello().send("Postmaster", sender=""))
    assert not envelope["mail_from"]
    assert envelope["rcpt_to"][0].startswith("postmaster")


def test_a_repeated_recipient_gets_one_copy(mx):
    message = b"Subject: Repeated\r\n\r\nOnce.\r\n"
    mx.hello().send("a@postbay.test", "a@postbay.test", "A@POSTBAY.TEST", message=message)
    assert mx.copies(message) == 1


def test_long_and_international_addresses_are_delivered(start_mx):
    mx = start_mx(domains=["postbay.test", "xn--br-via.example"])
    long = "x" * 600 + "@postbay.test"
    client = mx.hello()
    for recipient in (long, "jörg@bär.example", "a@xn--br-via.example"):
        envelope = mx.envelope(client.send(recipient, sender="用户@例え.example"))
        assert (envelope["mail_from"], envelope["rcpt_to"]) == ("用户@例え.example", [recipient])


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(b"x" * 1_000_000 + b"\r\n", id="one long line"),
        pytest.param(b"https://example=\r\n.com/a.png\r\n.\r\n..\r\n", id="leading dots"),
        pytest.param(b"bare\nline\rends \0 \xff\n" * 200 + b"\r\n", id="bare line ends and binary"),
        pytest.param(b"\r\n" * 200_000, id="empty lines"),
    ],
)
def test_the_bytes_are_stored_unchanged(mx, body):
    assert mx.raw(mx.hello().send("a@postbay.test", message=MESSAGE + body)) == MESSAGE + body


@pytest.mark.parametrize(
    "false_end",
    [b"\n.\n", b"\n.\r\n", b"\r\n.\n", b"\r.\r", b"\r.\r\n", b"\r\n.\r", b"\r\n\0.\r\n", b"\r\n.\0\r\n"],
)
def test_a_smuggled_message_stays_inside_the_first(mx, false_end):
    client = mx.hello()
    client.begin("a@postbay.test")
    client.write(MESSAGE + b"text" + false_end + ENVELOPE + b"Subject: Forged\r\n\r\n.\r\nQUIT\r\n")
    email_id = client.stored_id()
    client.expect_hang_up("221 ")
    assert mx.raw(email_id).endswith(ENVELOPE + b"Subject: Forged\r\n\r\n")


def test_a_whole_pipelined_session_is_answered_after_a_half_close(mx):
    messages = [MESSAGE + b"First\r\n", MESSAGE + b"Second\r\n"]
    client = mx.hello()
    client.write(b"".join(ENVELOPE + stuffed(message) for message in messages) + b"QUIT\r\n")
    client.socket.shutdown(socket.SHUT_WR)
    for message in messages:
        client.expect("250 2.1.0", "250 2.1.5", "354 ")
        assert mx.raw(client.stored_id()) == message
    client.expect_hang_up("221 ")


def test_the_replies_to_pipelined_commands_arrive_together(mx):
    client = mx.hello()
    client.write(ENVELOPE)
    assert client.socket.recv(1000).count(b"\r\n") == 3


def test_a_sender_that_missed_the_250_and_sends_again_makes_one_email(mx):
    message = b"Message-ID: <retry@example.org>\r\n" + MESSAGE
    with mx.hello() as first:
        first.begin("a@postbay.test")
        first.write(stuffed(message))
    email_id = mx.hello().send("a@postbay.test", message=message)
    assert mx.copies(message) == 1
    assert mx.hello().send("a@postbay.test", message=message) == email_id


def test_a_blind_copy_is_routed_by_its_envelope(mx):
    email_id = mx.hello().send("hidden@postbay.test", message=b"To: other@example.org\r\n" + MESSAGE)
    email = mx.server.get(f"/emails/{email_id}")
    assert [each["address"] for each in email["to"]] == ["other@example.org"]
    assert email["envelope"]["rcpt_to"] == ["hidden@postbay.test"]
    assert mx.server.ids(to="hidden@postbay.test") == [email_id]


def test_a_browser_cannot_post_commands(mx):
    client = mx.connect()
    client.write(b"POST / HTTP/1.1\r\n\r\nHELO x\r\n" + ENVELOPE + stuffed(MESSAGE))
    client.expect_hang_up("220 ", "421 4.7.0")


def test_capture_mode_takes_any_login_and_logs_none_of_it(start_mx, caplog):
    caplog.set_level(logging.DEBUG)
    client = start_mx(capture=True).hello()
    extensions = client.say("EHLO app")
    assert "250-AUTH PLAIN LOGIN" in extensions
    assert "STARTTLS" not in extensions
    client.say("STARTTLS", "502 ")
    client.say("AUTH CRAM-MD5", "504 ")
    client.say("AUTH PLAIN AGEAc2VjcmV0", "235 ")
    client.say("auth plain", "334 ")
    client.say("*", "501 ")
    client.say("AUTH LOGIN", "334 VXNlcm5hbWU6")
    client.say("YQ==", "334 UGFzc3dvcmQ6")
    client.say("c2VjcmV0", "235 ")
    client.say("AUTH LOGIN YQ==", "334 UGFzc3dvcmQ6")
    client.say("c2VjcmV0", "235 ")
    client.send("anyone@example.net")
    assert "c2VjcmV0" not in caplog.text
    assert not [record for record in caplog.records if record.name.startswith("mail.")]
