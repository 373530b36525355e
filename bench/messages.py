"""Distinct, DKIM-signed messages, all made before a run so that sending them costs almost nothing."""

import base64
import random
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from email.utils import formatdate
from functools import cache, partial
from multiprocessing import get_context
from typing import NamedTuple

from postbay.auth.signing import sign

DOMAIN = "postbay.example"
RECIPIENT = f"support@{DOMAIN}"
SMALL_DOMAIN = "shop.example"
SMALL_INBOX = f"orders@{SMALL_DOMAIN}"
SELECTOR = "bench"

_BOUNDARY = "=_part"
_BASE64_LINE = 78
_WINDOW_STARTS = 50_000


class Message(NamedTuple):
    number: int
    sender: str
    head: bytes
    """All that comes before the attachment's content."""
    attachment_size: int
    recipient: str = RECIPIENT

    def chunks(self) -> list[bytes | memoryview]:
        """The whole message. No line starts with a dot, so it can be sent as it is."""
        if not self.attachment_size:
            return [self.head]
        # Each attachment is its own window on one block of noise, so thousands fit in memory.
        start = self.number % _WINDOW_STARTS * _BASE64_LINE
        end = start + self.attachment_size // _BASE64_LINE * _BASE64_LINE
        return [self.head, _noise(self.attachment_size)[start:end], f"--{_BOUNDARY}--\r\n".encode()]


class Shape(NamedTuple):
    body: Callable[[random.Random, int], str]
    """Makes the content headers and the body of a numbered message."""
    attachment_size: int
    top_rate: int
    """More messages a second than any server takes on two cores. It decides how many to prepare."""


def rare_word(number: int) -> str:
    """A word that only this message has."""
    return f"order{number:08d}"


def common_word() -> str:
    """A word that nearly every message has."""
    return next(word for word in _zipf_words() if len(word) > 3)


def message_id(number: int) -> str:
    return f"<{number}@mail.example>"


def sender_address(number: int, own_domain: bool = False) -> str:
    return f"customer{number % 997}@sender{number if own_domain else number % 20}.example"


def prepare(size: str, numbers: range, private_key: str, own_domains: bool = False) -> list[Message]:
    """The messages with these numbers, signed on every core."""
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        build = partial(_build, size, private_key, own_domains)
        messages = list(pool.map(build, numbers, chunksize=len(numbers) // 64 + 1))
    messages[0].chunks()  # Makes the noise now, not during a run.
    return messages


def unsigned(size: str, number: int, own_domain: bool = False) -> Message:
    shape, sender = SHAPES[size], sender_address(number, own_domain)
    head = (_headers(number, sender) + shape.body(random.Random(number), number)).replace("\n", "\r\n")
    return Message(number, sender, head.encode(), shape.attachment_size)


def _build(size: str, private_key: str, own_domain: bool, number: int) -> Message:
    message = unsigned(size, number, own_domain)
    whole, domain = b"".join(message.chunks()), message.sender.partition("@")[2]
    signed = sign(whole, domain=domain, selector=SELECTOR, private_key_pem=private_key)
    return message._replace(head=signed[: len(signed) - len(whole)] + message.head)


def _ancestors(number: int) -> list[int]:
    """Oldest first. Three messages in ten are replies, in threads of up to four."""
    if number % 10 > 2 or number < 101:
        return []
    return [*_ancestors(number - 101), number - 101]


def _headers(number: int, sender: str) -> str:
    thread = [*_ancestors(number), number]
    subject = made_up_words(random.Random(f"subject {thread[0]}"), 6).capitalize()
    references = [message_id(ancestor) for ancestor in thread[:-1]]
    headers = (
        f"From: Customer <{sender}>\nTo: Support <{RECIPIENT}>\nDate: {formatdate()}\n"
        f"Message-ID: {message_id(number)}\nMIME-Version: 1.0\n"
    )
    if not references:
        return f"{headers}Subject: {subject}\n"
    links = f"In-Reply-To: {references[-1]}\nReferences: {' '.join(references)}\n"
    return f"{headers}Subject: Re: {subject}\n{links}"


def _plain(rng: random.Random, number: int) -> str:
    paragraphs = _paragraphs(rng, number, 10)
    if _ancestors(number):
        quoted = "\n\n".join(paragraphs[4:]).replace("\n", "\n> ")
        paragraphs[4:] = [f"On Mon, 4 Jan 2027 at 09:30, Support <{RECIPIENT}> wrote:\n> {quoted}"]
    return _text_part(paragraphs)


def _alternative(rng: random.Random, number: int) -> str:
    paragraphs = _paragraphs(rng, number, 55)
    rows = "".join(
        f'<tr><td align="left" valign="top" class="row-{index}"\n'
        ' style="padding:12px 24px;font-family:Helvetica,Arial,sans-serif;font-size:15px">\n'
        f'<p style="margin:0;line-height:22px;color:#{rng.getrandbits(24):06x}">{paragraph}</p>\n'
        f'<a href="https://shop.example/c/{rng.randbytes(24).hex()}"\n'
        f' style="color:#1a73e8;text-decoration:none">{made_up_words(rng, 3)}</a></td></tr>\n'
        for index, paragraph in enumerate(paragraphs)
    )
    html = f'<html><body><table width="600" role="presentation">\n{rows}</table></body></html>\n'
    html_part = "Content-Type: text/html; charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n"
    parts = _open_multipart("alternative", _text_part(paragraphs), html_part + html.replace("=", "=3D"))
    return f"{parts}--{_BOUNDARY}--\n"


def _with_attachment(rng: random.Random, number: int) -> str:
    attachment_headers = (
        "Content-Type: application/octet-stream\nContent-Transfer-Encoding: base64\n"
        f'Content-Disposition: attachment; filename="scan-{number}.bin"\n\n'
    )
    return _open_multipart("mixed", _plain(rng, number), attachment_headers)


def _open_multipart(subtype: str, *parts: str) -> str:
    header = f'Content-Type: multipart/{subtype}; boundary="{_BOUNDARY}"\n\n'
    return header + "".join(f"--{_BOUNDARY}\n{part}" for part in parts)


def _text_part(paragraphs: list[str]) -> str:
    return "Content-Type: text/plain; charset=utf-8\n\n" + "\n\n".join(paragraphs) + "\n"


def _paragraphs(rng: random.Random, number: int, count: int) -> list[str]:
    prose = ["\n".join(made_up_words(rng, 11) for _ in range(5)).capitalize() + "." for _ in range(count)]
    return [f"About {rare_word(number)}:", *prose]


def made_up_words(rng: random.Random, count: int) -> str:
    return " ".join(rng.choices(_zipf_words(), k=count))


@cache
def _zipf_words() -> list[str]:
    """50,000 words, commonest and shortest first, each repeated in inverse proportion to its rank."""
    rng = random.Random(0)
    words: dict[str, None] = {}
    while len(words) < 50_000:
        length = 2 + len(words).bit_length() // 3 + rng.randrange(3)
        letters = (rng.choice("eeaaoiu" if at % 2 else "ttnnssrrhldcmfpgwybvk") for at in range(length))
        words["".join(letters)] = None
    return [word for rank, word in enumerate(words, 1) for _ in range(round(len(words) / rank))]


@cache
def _noise(attachment_size: int) -> memoryview:
    lines = attachment_size // _BASE64_LINE + _WINDOW_STARTS
    return memoryview(base64.encodebytes(random.Random(0).randbytes(lines * 57)).replace(b"\n", b"\r\n"))


SHAPES = {
    "4KB": Shape(_plain, 0, 4000),
    "60KB": Shape(_alternative, 0, 1200),
    "2MB": Shape(_with_attachment, 2_000_000, 250),
    "25MB": Shape(_with_attachment, 25_000_000, 20),
}
