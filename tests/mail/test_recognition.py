import pytest

from postbay.mail.parse import parse
from tests.mail.samples import PROSE_BOUNCE, mail_with, multipart, report


def outcomes(mail):
    return [(each.recipient, each.status, each.hard) for each in mail.bounce]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("X-Postbay-Agent: support\nAuto-Submitted: auto-replied", "own"),
        ("Auto-Submitted: auto-generated", "auto_generated"),
        ("From: no-reply@example.org", "auto_generated"),
        ("List-Id: <news.example.org>\nPrecedence: bulk", "list"),
        ("List-Unsubscribe: <mailto:leave@example.org>", "list"),
        ("Precedence: bulk", "bulk"),
        ("Auto-Submitted: no", None),
        ("From: no-reply@example.org\nReply-To: customer@example.org", None),
        ("Subject: Re: Automatic reply: Question", None),
        ("Subject: Auto: Angebot", None),
        ("Subject: Undeliverable parcel", None),
        ("From: postmaster@example.org", None),
        ("From: postmaster@example.org\nSubject: Re: Undeliverable: Offer", None),
        ("From: no-reply@shop.example\nSubject: Your parcel could not be delivered", "auto_generated"),
    ],
)
def test_automatic_mail_is_told_from_a_persons(fields, expected):
    assert parse(mail_with(fields)).automated == expected


@pytest.mark.parametrize(
    ("fields", "status", "hard"),
    [
        ("Action: failed\nStatus: 5.1.1", "5.1.1", True),
        ("Action: failed\nStatus: 5.2.2\nDiagnostic-Code: smtp; 552 mailbox full", "5.2.2", False),
        ("Action: failed\nStatus: 5.0.0\nDiagnostic-Code: smtp; 550 5.1.2 bad", "5.1.2", True),
        ("Action: failed\nStatus: 5.7.1\nDiagnostic-Code: smtp; 550 Sender domain not found", "5.7.1", False),
        ("Action: failed\nDiagnostic-Code: smtp; 550 [10.5.1.1] No such user", "5.0.0", True),
        ("Action: failed\nStatus: 5.1.1\nDiagnostic-Code: x-unix; cannot write to mailbox", "5.1.1", False),
        ("Action: delayed\nStatus: 4.4.1 (no answer)", "4.4.1", False),
    ],
)
def test_a_report_gives_each_recipients_status(fields, status, hard):
    delivered = "Final-Recipient: rfc822; fine@example.net\nAction: delivered\nStatus: 2.0.0\n\n"
    forwarded = "Original-Recipient: rfc822;<a@example.net>\nFinal-Recipient: rfc822; b@example.net\n"
    mail = parse(report(delivered + forwarded + fields))
    assert (mail.automated, mail.bounced_message_id) == ("bounce", "sent@example.com")
    assert outcomes(mail) == [("a@example.net", status, hard)]


def test_each_recipients_own_action_says_whether_the_server_gave_up():
    fields = "Final-Recipient: rfc822; {0}@example.net\nAction: {0}\nStatus: 4.4.1\n\n"
    mail = parse(report(fields.format("failed") + fields.format("delayed")))
    assert [each.is_final for each in mail.bounce] == [True, False]


@pytest.mark.parametrize(
    ("opening", "is_final"),
    [
        ("This is a permanent error, and the server has given up.", True),
        ("This is a warning only.", False),
        ("The message is delayed, and will be returned if that lasts too long.", False),
    ],
)
def test_prose_with_a_temporary_status_is_final_only_when_it_says_just_that(opening, is_final):
    prose = f"{opening}\n\n<a@example.net>:\nNo connection could be made. (#4.4.1)\n"
    (failed,) = parse(mail_with("From: MAILER-DAEMON@example.net", prose)).bounce
    assert (failed.status, failed.is_final) == ("4.4.1", is_final)


def test_a_report_of_success_is_no_bounce():
    mail = parse(report("Final-Recipient: rfc822; a@example.net\nAction: relayed\nStatus: 2.0.0"))
    assert (mail.automated, mail.bounce) == ("report", [])


def test_a_bounce_in_prose_gives_only_the_failed_recipients():
    mail = parse(PROSE_BOUNCE)
    assert (mail.automated, mail.bounced_message_id) == ("bounce", "sent@example.com")
    assert outcomes(mail) == [("gone@example.net", "5.0.0", True), ("full@example.net", "5.2.2", False)]


def test_a_bounce_that_a_person_forwards_is_that_persons_mail():
    mail = parse(mail_with(*multipart("mixed", "\nWhy?", b"Content-Type: message/rfc822\n\n" + PROSE_BOUNCE)))
    assert (mail.automated, mail.bounce) == (None, [])


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        ("message/feedback-report\n\nFeedback-Type: abuse", "abuse_report"),
        ("message/feedback-report\n\nFeedback-Type: auth-failure", "report"),
        (
            "message/disposition-notification\n\nDisposition: manual-action/MDN-sent-manually; displayed",
            "report",
        ),
    ],
)
def test_other_reports_name_the_message_that_they_are_about(part, expected):
    returned = "Content-Type: message/rfc822\n\nMessage-ID: <sent@example.com>\n\nOffer"
    mail = parse(mail_with(*multipart("report", "\nA report.", f"Content-Type: {part}", returned)))
    assert (mail.automated, mail.bounced_message_id, mail.bounce) == (expected, "sent@example.com", [])
