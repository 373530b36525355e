"""The mbox format (RFC 4155). Lines are quoted as in mboxrd, which also reads mboxo."""

import mmap
import re
import time
from collections.abc import Iterator
from typing import NamedTuple

from postbay import clock
from postbay.mail.dates import parse_date
from postbay.mail.model import Raw

# In place of the sender, it says that the date beside it is the time of receipt.
OUR_MARK = "postbay"

# Some programs leave body lines unquoted, so "From " alone is not enough: it takes a date in the usual
# form, or something like a sender or a time and then a header that is a message's.
_FROM_LINE = rb"""From\ (?:
    (?P<sender>\S{1,300}+)\ {1,9}+
    (?P<date>\w{3}\ \w{3}\ [\ \d]?\d\ \d\d:\d\d[\w\ :+-]{0,20}\d{4}[\w\ +-]{0,40}+)\r?\n
    | (?P<other>\S{0,300}+\ {0,9}+|[^\n]{1,300}\d:\d\d[^\n]{0,40}+)\r?\n(?=%s)
)"""
_FIELD_NAME = rb"[!-9;-~]{1,100}+:"
_MESSAGE_HEADER = (
    rb"(?:%s.*+\n(?:[\ \t].*+\n)*+){0,100}?(?i:from|received|return-path|message-id|mime-version|x-[\w-]++):"
    % _FIELD_NAME
)
_FIRST = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]{0,100}+" + _FROM_LINE % _FIELD_NAME, re.X)
_NEXT = re.compile(rb"\n" + _FROM_LINE % _MESSAGE_HEADER, re.X)
_QUOTED = re.compile(rb"\n>(?=>*+From )")
_TO_QUOTE = re.compile(rb"\n(?=>*+From )")
_HEADER_END = re.compile(rb"\n\r?\n|\Z")
_MOZILLA_FIELD = re.compile(
    rb"^X-Mozilla-(Status2?|Keys):[ \t]*+([0-9a-f]*+).*+\n(?:[ \t].*+\n)*+", re.I | re.M
)
_MOZILLA_DELETED = {b"status": 0x0008, b"status2": 0x0020_0000}  # expunged; marked as deleted over IMAP
_MAPPED_BYTES = 16 * 1024 * 1024


class Entry(NamedTuple):
    start: int
    end: int
    sender: bytes
    date: int | None


def is_mbox(start: Raw) -> bool:
    return _FIRST.match(start) is not None


def entries(view: mmap.mmap) -> Iterator[Entry]:
    line, released = _FIRST.match(view), 0
    while line:
        following = _NEXT.search(view, line.end() - 1)
        end = following.start() + 1 if following else len(view)
        moment = parse_date(line["date"].decode()) if line["date"] else None
        yield Entry(
            line.end(),
            max(line.end(), end - _padding(view[end - 3 : end], line)),
            (line["sender"] or line["other"]).strip(),
            clock.from_datetime(moment) if moment else None,
        )
        if end - released > _MAPPED_BYTES:  # so that memory stays flat
            view.madvise(mmap.MADV_DONTNEED)
            released = end
        line = following


def _padding(ending: bytes, line: re.Match[bytes]) -> int:
    """The length of the line end that the writer put after the message."""
    if line["sender"] == OUR_MARK.encode() and not line[0].endswith(b"\r\n"):
        return int(ending.endswith(b"\n"))
    return 2 if ending == b"\n\r\n" else int(ending.endswith(b"\n\n"))


def message(view: mmap.mmap, entry: Entry) -> bytes | None:
    """None for one that Thunderbird has deleted and not yet compacted away."""
    raw = _QUOTED.sub(b"\n", view[entry.start - 1 : entry.end])[1:]
    return _without_mozilla_fields(raw) if entry.sender.partition(b" ")[0] in (b"-", b"") else raw


def _without_mozilla_fields(raw: bytes) -> bytes | None:
    """They change whenever the mail is read or tagged, which must not make it new mail."""
    end = next(_HEADER_END.finditer(raw)).start() + 1
    header = raw[:end]
    for name, flags in _MOZILLA_FIELD.findall(header):
        if int(flags or b"0", 16) & _MOZILLA_DELETED.get(name.lower(), 0):
            return None
    return _MOZILLA_FIELD.sub(b"", header) + raw[end:]


def written(raw: Raw, received_at: int) -> bytes:
    """Line ends stay as they are, so that the same bytes can be read back."""
    line = f"From {OUR_MARK} {time.asctime(time.gmtime(received_at // clock.SECOND))}"
    return line.encode() + _TO_QUOTE.sub(b"\n>", b"\n" + raw[:]) + b"\n"
