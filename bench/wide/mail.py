"""Messages that are large in one respect."""

import base64
import random
import secrets
import textwrap
from collections.abc import Sequence

from bench.messages import RECIPIENT, made_up_words

SENDER = "customer@sender.example"
_BOUNDARY = "=_part"


def letter(content: str = "", *, to: Sequence[str] = (RECIPIENT,), thread: Sequence[str] = ()) -> bytes:
    """Never the same twice. `thread` lists Message-IDs, and ends with this message's own."""
    *earlier, own = thread or [new_message_id()]
    fields = {
        "From": f"Customer <{SENDER}>",
        "To": ",\n ".join(to),
        "Subject": "Re: Your order" if earlier else "Your order",
        "Message-ID": own,
        "References": "\n ".join(earlier[:1] + earlier[1:][-20:]),
        "MIME-Version": "1.0",
    }
    head = "".join(f"{name}: {value}\n" for name, value in fields.items() if value)
    content = content or (_reply() if earlier else text(2000))
    return f"{head}{content}-- \n{secrets.token_hex(8)}\n".replace("\n", "\r\n").encode()


def new_message_id() -> str:
    return f"<{secrets.token_hex(8)}@sender.example>"


def text(size: int) -> str:
    return f"Content-Type: text/plain; charset=utf-8\n\n{_prose(size)}\n"


def _reply() -> str:
    attribution = f"On Mon, 4 Jan 2027 at 09:30, Support <{RECIPIENT}> wrote:"
    return f"{text(1000)}\n{attribution}\n{textwrap.indent(_prose(3000), '> ')}\n"


def _prose(size: int) -> str:
    rng = random.Random(size)
    return "\n".join(made_up_words(rng, 11) for _ in range(size // 40))[:size]


def html(size: int) -> str:
    """A report, with a link in each row of its table, and no plain part."""
    rng, cell = random.Random(size), '<td style="padding:4px 8px;border-bottom:1px solid #ddd">'
    rows = "".join(
        f'<tr>{cell}<a href="https://shop.example/orders/{number}">Order {number}</a></td>\n'
        f"{cell}{made_up_words(rng, 8)}</td>{cell}<b>{rng.randrange(1000)}&nbsp;&euro;</b></td></tr>\n"
        for number in range(size // 300)
    )
    return f"Content-Type: text/html; charset=utf-8\n\n<html><body><table>{rows[:size]}\n"


def attachments(count: int) -> str:
    files = [
        f'Content-Type: application/pdf\nContent-Disposition: attachment; filename="scan-{number}.pdf"\n'
        f"Content-Transfer-Encoding: base64\n\n{base64.encodebytes(random.randbytes(10_000)).decode()}"
        for number in range(count)
    ]
    parts = "".join(f"--{_BOUNDARY}\n{part}" for part in (text(2000), *files))
    return f'Content-Type: multipart/mixed; boundary="{_BOUNDARY}"\n\n{parts}--{_BOUNDARY}--\n'
