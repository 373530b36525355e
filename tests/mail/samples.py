"""Messages that several test files build on."""

import base64
import struct


def crlf(text):
    return (text.encode() if isinstance(text, str) else text).replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def mail_with(fields, body="hello\n"):
    """An ordinary message. `fields` come first, and replace the usual ones of the same name."""
    fields = crlf(fields) + b"\r\n" if fields else b""
    for usual in (b"From: customer@example.org", b"Subject: Question", b"Date: 1 Jul 2025 10:52:37 +0200"):
        if b"\n" + usual.partition(b" ")[0] not in b"\n" + fields:
            fields += usual + b"\r\n"
    return fields + b"\r\n" + crlf(body)


def multipart(subtype, *parts, boundary="b"):
    """The Content-Type field and the body, to be passed to `mail_with` or joined by `nested`."""
    body = b"".join(b"--%s\r\n%s\r\n" % (boundary.encode(), crlf(part)) for part in parts)
    return f"Content-Type: multipart/{subtype}; boundary={boundary}", body + f"--{boundary}--\r\n".encode()


def nested(subtype, *parts):
    field, body = multipart(subtype, *parts, boundary=subtype)
    return field.encode() + b"\r\n\r\n" + body


def encoded_part(fields, data):
    return crlf(f"{fields}\nContent-Transfer-Encoding: base64\n\n".encode() + base64.encodebytes(data))


def report(status_fields, fields="From: MAILER-DAEMON@example.net"):
    content_type, body = multipart(
        "report; report-type=delivery-status",
        "\nYour message could not be delivered.",
        f"Content-Type: message/delivery-status\n\nReporting-MTA: dns; mx.example.net\n\n{status_fields}\n",
        "Content-Type: text/rfc822-headers\n\nMessage-ID: <sent@example.com>\nSubject: Offer\n",
    )
    return mail_with(f"{fields}\n{content_type}", body)


BOUNCE = report(
    "Final-Recipient: rfc822; gone@example.net\nAction: failed\nStatus: 5.1.1\n"
    "Diagnostic-Code: smtp; 550 5.1.1\n No such user"
)
PROSE_BOUNCE = mail_with(
    "From: MAILER-DAEMON@example.net\nSubject: failure notice",
    "Delivery failed for these addresses. For help, contact help@example.net.\n\n"
    "<gone@example.net>:\nRemote host said: 550 Unknown user\n\n"
    "<full@example.net>:\nRemote host said: 552 5.2.2 Mailbox full\n\n"
    "--- Below this line is a copy of the message.\n\n"
    "Message-ID: <sent@example.com>\n\nWrite to sales@example.com\n",
)


def _attribute(level, name, data):
    return struct.pack("<BII", level, name, len(data)) + data + struct.pack("<H", sum(data) & 0xFFFF)


def _properties(properties):
    return struct.pack("<I", len(properties)) + b"".join(
        struct.pack("<HHII", kind, name, 1, len(value)) + value + bytes(-len(value) % 4)
        for kind, name, value in properties
    )


def tnef(properties, files):
    """winmail.dat, from the message's (type, id, value) properties and its (name, data) files."""
    data = struct.pack("<IH", 0x223E9F78, 1) + _attribute(1, 0x00069003, _properties(properties))
    for name, content in files:
        data += _attribute(2, 0x00069002, bytes(14)) + _attribute(2, 0x00018010, b"SHORT~1\0")
        data += _attribute(2, 0x0006800F, content)
        data += _attribute(2, 0x00069005, _properties([(0x1F, 0x3707, f"{name}\0".encode("utf-16-le"))]))
    return data


def tnef_mail(data):
    part = encoded_part("Content-Type: application/ms-tnef; name=winmail.dat", data)
    return mail_with(*multipart("mixed", "\n", part))


def compressed_rtf(rtf):
    """LZFu: a reference to the preset `{\\rtf1`, then literals, then the reference that ends it."""
    end = struct.pack(">H", (207 + len(rtf)) % 4096 << 4)
    tokens = [struct.pack(">H", 6 - 2), *(bytes([byte]) for byte in rtf[6:]), end]
    body = b""
    for at in range(0, len(tokens), 8):
        run = tokens[at : at + 8]
        body += bytes([sum(1 << bit for bit, token in enumerate(run) if len(token) == 2)]) + b"".join(run)
    return struct.pack("<II4sI", len(body) + 12, len(rtf), b"LZFu", 0) + body
