"""Public test mail. docs/parsing.md explains each exception."""

import json

import pytest

from tests.mail.samples import crlf, tnef_mail
from tests.support.corpus import CORPUS

pytestmark = pytest.mark.external

MIME, BOUNCES = CORPUS / "mime", CORPUS / "bounces"
STALWART_EXCEPTIONS = {"rfc/000", *(f"thirdparty/{n}" for n in ("000", "001", "002", "005", "015"))}
HARD_TO_US = {"rfc3464-01", "rfc3464-35"}
HARD_TO_US |= {f"lhost-{name}-01" for name in ("apachejames", "mailfoundry", "mfilter")}
MISSED_BOUNCES = {"lhost-fml-02"}


def on_the_wire(path):
    return crlf(path.read_bytes()).removesuffix(b"\r\n") + b"\r\n"


def words(text):
    return (text or "").split()


def test_every_message_is_readable(receive):
    paths = [*MIME.rglob("*.eml"), *BOUNCES.rglob("*.eml"), *CORPUS.glob("[mb]*/mimekit/*.txt")]
    assert len(paths) == 241
    for path in paths:
        email, _ = receive(on_the_wire(path))
        assert email["parse_status"] != "failed", path
        assert "internal error" not in str(email["parse_warnings"]), path


def test_mikel_mails_subjects_texts_and_file_names_agree(receive):
    cases = json.loads((MIME / "mikel-mail/expected.json").read_bytes())["cases"]
    assert len(cases) == 17
    for name, expected in cases.items():
        email, _ = receive(on_the_wire(MIME / "mikel-mail" / name))
        filenames = [each["filename"] for each in email["attachments"]]
        assert email["subject"] == expected.get("subject", email["subject"]), name
        assert words(email["body_text"]) == words(expected.get("text", email["body_text"])), name
        assert filenames == expected.get("filenames", filenames), name


def stalwart_file(body):
    """The bytes of an attachment, or None for an attached message, which is given already parsed."""
    [(kind, content)] = body.items()
    return None if kind == "Message" else bytes(content) if "Binary" in kind else content.encode()


def agrees_with_stalwart(email, files, expected):
    parts = expected["parts"]
    subjects = [each["value"]["Text"] for each in parts[0]["headers"] if each["name"] == "subject"]
    assert words(email["subject"]) == words("".join(subjects))
    for field, listed, kind in (("body_text", "text_body", "Text"), ("body_html", "html_body", "Html")):
        if words(email[field]) != words("\n".join(parts[n]["body"].get(kind, "") for n in expected[listed])):
            return False
    wanted = [stalwart_file(parts[n]["body"]) for n in expected["attachments"]]
    return len(wanted) == len(files) and all(
        want is None or want.rstrip(b"\r\n") == got.rstrip(b"\r\n")
        for want, got in zip(wanted, files, strict=True)
    )


def test_stalwarts_subjects_bodies_and_attachments_agree(receive):
    paths = list((MIME / "stalwart-mail-parser").rglob("*.eml"))
    assert len(paths) == 30
    differing = set()
    for path in paths:
        email, files = receive(on_the_wire(path))
        if not agrees_with_stalwart(email, files, json.loads(path.with_suffix(".crlf.json").read_bytes())):
            differing.add(f"{path.parent.name}/{path.stem}")
    assert differing == STALWART_EXCEPTIONS


def test_real_winmail_dat_gives_its_files_and_text(receive):
    folder = MIME / "mimekit-tnef"
    email, files = receive(tnef_mail((folder / "attachments.tnef").read_bytes()))
    assert [each["filename"] for each in email["attachments"]] == [
        "zappa_av1.jpg",
        "bookmark.htm",
        "winmail.dat",
    ]
    assert files[0] == (folder / "attachments/zappa_av1.jpg").read_bytes()
    assert files[1] == crlf((folder / "attachments/bookmark.htm").read_bytes())
    assert words(email["body_text"])[0] in (folder / "attachments/message.rtf").read_text()

    email, files = receive(tnef_mail((folder / "winmail.tnef").read_bytes()))
    assert files[:2] == [(folder / f"winmail/Untitled Attachment.{n}").read_bytes()[16:] for n in (1, 2)]
    assert words(email["body_text"])[0] in (folder / "winmail/message.rtf").read_text()


def test_bounces_give_their_recipients_and_classes(receive):
    cases = json.loads((BOUNCES / "sisimai/expected.json").read_bytes())["cases"]
    assert len(cases) == 80
    missed, other_hardness = set(), set()
    for name, expected in cases.items():
        path = BOUNCES / "sisimai" / name
        email, _ = receive(on_the_wire(path))
        if not expected:
            assert email["automated"] is None, name
        elif expected[0]["reason"] == "vacation":
            assert email["automated"] == "auto_reply", name
        elif expected[0]["reason"] == "feedback":
            assert email["automated"] == (
                "abuse_report" if expected[0]["feedback_type"] == "abuse" else "report"
            )
        elif [each["status"][0] for each in email["bounce"]] != [each["status"][0] for each in expected]:
            missed.add(path.stem)
        else:
            assert email["automated"] == "bounce", name
            assert all(each["recipient"].encode() in path.read_bytes() for each in email["bounce"]), name
            if [each["hard"] for each in email["bounce"]] != [each["hard"] for each in expected]:
                other_hardness.add(path.stem)
    assert (missed, other_hardness) == (MISSED_BOUNCES, HARD_TO_US)


def test_mimekits_delivery_reports_give_what_their_fields_say(receive):
    paths = list((BOUNCES / "mimekit").glob("delivery-status*.txt"))
    assert len(paths) == 4
    for path in paths:
        email, files = receive(on_the_wire(path))
        [failed] = email["bounce"]
        lines = b"".join(files).decode("latin-1").lower().splitlines()
        assert any("-recipient:" in line and failed["recipient"] in line for line in lines), path
        assert (email["automated"], failed["status"][0]) == ("bounce", "5"), path


def test_a_report_that_a_gateway_mangled_is_read_from_its_prose(receive):
    email, _ = receive(on_the_wire(BOUNCES / "mimekit/bounce.txt"))
    [failed] = email["bounce"]
    assert (failed["status"], failed["hard"]) == ("5.1.1", True)
    assert f"<{failed['recipient']}>: Recipient address rejected" in failed["diagnostic"]
