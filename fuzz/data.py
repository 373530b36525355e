"""DATA, however it is cut into chunks, reads as RFC 5321 §4.5.2 says, and any message survives the trip."""

from tests.smtpd.test_data_reader import read, read_by_lines
from tests.support.smtp import stuffed

SEEDS = [b"\1\2\3Subject: a\r\n\r\n..b\r\n.\r\nQUIT\r\n", b"\0\0\0a\n.\nb\r.\r\n.\r\n"]
WORDS = ["\r\n", "\r\n.", "\r\n.\r\n", "\r\n..", "\n.\n", "\r.\r"]


def check(data: bytes) -> None:
    sizes, wire = [1 + byte for byte in data[:3]] or [1], data[3:]
    assert read(wire, sizes) == read_by_lines(wire)
    message = wire + b"\r\n"
    assert read(stuffed(message) + wire, sizes) == (message, wire)
