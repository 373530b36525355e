"""Publishes SPF, DKIM and DMARC records for every sender domain, at a cost that does not grow with them."""

import asyncio
import struct
from typing import cast

from bench.messages import SELECTOR

_TXT = 16
_TTL = 3600


class NameServer(asyncio.DatagramProtocol):
    """Reads the wire format itself: a DNS library would take processor time from the servers."""

    def __init__(self, dkim_record: str) -> None:
        # By the labels in front of the sender's domain.
        self._answers = {
            (): _txt_answer("v=spf1 ip4:127.0.0.1 -all"),
            (b"_dmarc",): _txt_answer("v=DMARC1; p=reject"),
            (SELECTOR.encode(), b"_domainkey"): _txt_answer(dkim_record),
        }

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.DatagramTransport, transport)

    def datagram_received(self, query: bytes, client: tuple[str, int]) -> None:
        labels, at = [], 12
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].lower())
            at += 1 + length
        is_sender = len(labels) > 1 and labels[-2].startswith(b"sender")
        wants_txt = int.from_bytes(query[at + 1 : at + 3]) == _TXT
        answer = self._answers.get(tuple(labels[:-2]), b"") if is_sender and wants_txt else b""
        header = struct.pack("!2sHHHHH", query[:2], 0x8580, 1, bool(answer), 0, 0)  # RFC 1035 4.1.1
        self._transport.sendto(header + query[12 : at + 5] + answer, client)


def _txt_answer(text: str) -> bytes:
    strings = [text[at : at + 255].encode() for at in range(0, len(text), 255)]
    data = b"".join(bytes([len(string)]) + string for string in strings)
    return struct.pack("!HHHIH", 0xC00C, _TXT, 1, _TTL, len(data)) + data
