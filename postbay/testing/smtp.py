"""Handing a message to a server, byte for byte."""

import smtplib
from collections.abc import Sequence


def send(server: tuple[str, int], raw: bytes, *, to: str | Sequence[str], mail_from: str) -> str:
    """Returns the id in the 250. A last line without CRLF gets one, as SMTP requires."""
    recipients = [to] if isinstance(to, str) else to
    commands = [f"MAIL FROM:<{mail_from}> SMTPUTF8", *(f"RCPT TO:<{one}>" for one in recipients), "DATA"]
    with smtplib.SMTP(*server, local_hostname="client.sender.example", timeout=60) as smtp:
        smtp.ehlo()
        smtp.command_encoding = "utf-8"
        for command in commands:
            _expect(smtp.docmd(command))
        stuffed = (b"\r\n" + raw).replace(b"\r\n.", b"\r\n..")[2:]
        smtp.send(stuffed + (b".\r\n" if raw.endswith(b"\r\n") else b"\r\n.\r\n"))
        return _expect(smtp.getreply()).split()[-1].decode()


def _expect(reply: tuple[int, bytes]) -> bytes:
    if reply[0] >= 400:
        raise smtplib.SMTPResponseException(*reply)
    return reply[1]
