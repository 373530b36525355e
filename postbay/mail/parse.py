"""Reads a message: the one entry to parsing."""

import logging

from postbay.mail.addresses import parse_addresses
from postbay.mail.attachments import attachment_chunks, describe
from postbay.mail.automated import AUTOMATION_FIELDS, recognise
from postbay.mail.bodies import Layout, lay_out, read_bodies
from postbay.mail.dates import parse_date
from postbay.mail.headers import (
    Fields,
    field_finder,
    first_text,
    hidden_from_values,
    message_start,
    read_header,
    with_readable_lines,
)
from postbay.mail.limits import MAX_ADDRESSES, MAX_IDS, MAX_SUBJECT_CHARS
from postbay.mail.message_ids import first_id, parse_ids
from postbay.mail.mime import CONTENT_FIELDS, Part, read_tree
from postbay.mail.model import Mailbox, ParsedMail, Raw
from postbay.mail.tnef import TnefReader, is_tnef
from postbay.mail.words import decode_words, field_text

log = logging.getLogger(__name__)

_MESSAGE_FIELDS = field_finder(
    "from",
    "to",
    "cc",
    "reply-to",
    "subject",
    "date",
    "message-id",
    "in-reply-to",
    "references",
    CONTENT_FIELDS,
    *AUTOMATION_FIELDS,
)


def parse(raw: Raw, *, with_spare_html: bool = True) -> ParsedMail:
    """Never raises: damage and limits give the best reading, with `parse_warnings`.

    HTML is spare beside a real plain body: it adds nothing to the summary or the search index.
    """
    mail = ParsedMail()
    try:
        _read(with_readable_lines(raw), mail, with_spare_html)
    except Exception as error:
        # A fault of ours must not cost the message. Its text stays out of the log.
        log.error("Parsing stopped at an unexpected %s", type(error).__name__)
        mail.warn(f"Reading stopped at an internal error ({type(error).__name__}).")
    if not (mail.authors or mail.subject or mail.body_text or mail.body_html or mail.attachments or mail.to):
        mail.warn("Nothing in the message could be read.")
        mail.parse_status = "failed"
    return mail


def _read(raw: Raw, mail: ParsedMail, with_spare_html: bool) -> None:
    start = message_start(raw)
    header = read_header(raw, start, mail.warn)
    fields = header.fields(_MESSAGE_FIELDS)
    if hidden := list(hidden_from_values(raw, start, header)):
        fields[b"from"] = fields.get(b"from", []) + hidden
    root = read_tree(raw, fields, header.body_start, mail.warn)
    layout = lay_out(root)
    charset = next((part.charset for part in (root, *layout.text, *layout.html) if part.charset), None)
    _read_fields(fields, charset, mail)
    mail.body_text, mail.body_html = read_bodies(raw, layout, mail.warn, with_spare_html)
    if layout.files:
        _read_files(raw, layout, charset, mail)
    recognise(raw, fields, root, mail)


def _read_fields(fields: Fields, charset: str | None, mail: ParsedMail) -> None:
    mail.authors = _mailboxes(fields, b"from", charset, mail)
    mail.to = _mailboxes(fields, b"to", charset, mail)
    mail.cc = _mailboxes(fields, b"cc", charset, mail)
    mail.reply_to = _mailboxes(fields, b"reply-to", charset, mail)
    if b"subject" in fields:
        subject = decode_words(first_text(fields, b"subject", charset))
        if len(subject) > MAX_SUBJECT_CHARS:
            mail.warn(f"The subject is longer than {MAX_SUBJECT_CHARS} characters and was cut.")
        mail.subject = subject[:MAX_SUBJECT_CHARS]
    if date := first_text(fields, b"date"):
        mail.sent_at = parse_date(date)
        if mail.sent_at is None:
            mail.warn("The Date field names no real time.")
    mail.message_id = first_id(first_text(fields, b"message-id"))
    mail.in_reply_to = _ids(fields, b"in-reply-to", mail)
    mail.references = _ids(fields, b"references", mail)


def _mailboxes(fields: Fields, name: bytes, charset: str | None, mail: ParsedMail) -> list[Mailbox]:
    mailboxes: list[Mailbox] = []
    for value in fields.get(name, ()):
        found = parse_addresses(field_text(value, charset))
        # An author's name is worth showing by itself; a recipient without an address is nobody.
        mailboxes += found if name == b"from" else [each for each in found if each.address]
        if len(mailboxes) > MAX_ADDRESSES:
            mail.warn(
                f"{name.decode().title()} has more than {MAX_ADDRESSES} addresses; the rest are left out."
            )
            return mailboxes[:MAX_ADDRESSES]
    return mailboxes


def _ids(fields: Fields, name: bytes, mail: ParsedMail) -> list[str]:
    if name not in fields:
        return []
    ids = parse_ids(field_text(b" ".join(fields[name])))
    if len(ids) > MAX_IDS:
        mail.warn(f"{name.decode().title()} has more than {MAX_IDS} ids; the first and the latest are kept.")
        del ids[1 : 1 - MAX_IDS]
    return ids


def _read_files(raw: Raw, layout: Layout, charset: str | None, mail: ParsedMail) -> None:
    parts: dict[int, Part] = {part.start: part for part in layout.files}
    for start in sorted(parts):
        mail.attachments.append(describe(raw, parts[start], charset, mail.warn))
    if any(map(is_tnef, mail.attachments)):
        _unpack_tnef(raw, mail)
    for index, attachment in enumerate(mail.attachments):
        attachment.part_index = index


def _unpack_tnef(raw: Raw, mail: ParsedMail) -> None:
    """The container stays, after its files: it may hold more than we read, such as a meeting."""
    reader = TnefReader(mail.warn)
    attachments = []
    for attachment in mail.attachments:
        if is_tnef(attachment):
            attachments += reader.read_files(attachment, attachment_chunks(raw, attachment))
        attachments.append(attachment)
    mail.attachments = attachments
    text, html = reader.bodies()
    if text and not (mail.body_text or "").strip():
        mail.body_text = text
    mail.body_html = mail.body_html or html
