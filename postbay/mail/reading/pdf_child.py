"""A program that turns the PDF on its standard input into text. The server runs it and never imports it.

It imports nothing from Postbay, so it runs by its path however Postbay was installed.
Arguments: seconds, bytes of memory, characters. Exit status 0: the output is the text; 3: it is the
reason why there is none.
"""

import contextlib
import io
import logging
import os
import resource
import sys

from pypdf import PageObject, PdfReader
from pypdf.errors import FileNotDecryptedError, LimitReachedError

REFUSED = 3


class Refusal(Exception):
    pass


def read(data: bytes, max_chars: int) -> str:
    # A PDF that is encrypted only to restrict printing opens with the empty password, which pypdf tries.
    pages: list[str | None] = []
    size = 0
    for page in PdfReader(io.BytesIO(data)).pages:
        pages.append(text := page_text(page))
        size += len(text or "")
        if size > max_chars:
            raise Refusal(f"The PDF has more than {max_chars:,} characters of text.")
    if size:
        return "\n\n".join(
            f"[Page {number} is damaged.]" if text is None else text
            for number, text in enumerate(pages, 1)
            if text != ""
        )
    if not pages or None in pages:
        raise Refusal("The PDF is damaged.")
    raise Refusal("The PDF has no text: it is probably a scan.")


def page_text(page: PageObject) -> str | None:
    try:
        return page.extract_text().strip()
    except Exception as error:
        if is_over_limit(error):
            raise
        return None


def is_over_limit(error: BaseException | None) -> bool:
    """pypdf wraps some errors in its own."""
    if error is None:
        return False
    return isinstance(error, MemoryError | LimitReachedError) or is_over_limit(error.__context__)


def answer(max_chars: int) -> tuple[int, str]:
    try:
        return 0, read(sys.stdin.buffer.read(), max_chars)
    except Refusal as refusal:
        return REFUSED, str(refusal)
    except FileNotDecryptedError:
        return REFUSED, "The PDF is encrypted and needs a password."
    except Exception as error:
        if is_over_limit(error):
            return REFUSED, "The PDF is over the limit on memory for reading it."
        return REFUSED, "The PDF is damaged."


def main() -> int:
    seconds, memory, max_chars = map(int, sys.argv[1:])
    logging.disable()
    os.nice(10)  # receiving mail comes first
    # The limit on processor time also ends a child whose server was killed.
    limits = {resource.RLIMIT_CPU: seconds, resource.RLIMIT_AS: memory, resource.RLIMIT_CORE: 0}
    for limit, value in limits.items():
        with contextlib.suppress(ValueError):  # a lower limit is in force, or macOS has none to set
            resource.setrlimit(limit, (value, value))
    status, output = answer(max_chars)
    sys.stdout.buffer.write(output.encode("utf-8", "replace"))
    return status


if __name__ == "__main__":
    sys.exit(main())
