"""Finds the messages in a file or a tree of folders, as mail programs save them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from postbay import clock
from postbay.care import mbox
from postbay.care.progress import Progress
from postbay.mail.headers import field_finder, ignore_warning, message_start, read_header, with_readable_lines
from postbay.storage.spool import mapped

MAX_MESSAGE_BYTES = 200_000_000

_SNIFFED_BYTES = 64 * 1024
_MAIL_FIELDS = field_finder("from", "to", "received", "message-id", "mime-version", "subject")
_STARTS_WITH_FIELD = re.compile(rb"[\w-]++[ \t]*+:")
_MBOX_WITH_CR = re.compile(rb"From (?!:)[^\r\n]*+\r(?!\r*\n)")
_MAIL_SUFFIXES = {".eml", ".emlx", ".mbox", ".mbx", ".msg", ".pst", ".ost"}
_OTHER_FORMATS = {
    (b"\xff\xfe", b"\xfe\xff"): "is UTF-16 text, which mail never is. Save it again, as UTF-8",
    (b"\xd0\xcf\x11\xe0", b"!BDN"): "is in Outlook's own format. Save or convert it as .eml or mbox",
    (b"PK\x03\x04", b"\x1f\x8b"): "is compressed. Unpack it first",
}
_MAILDIR_TIME = re.compile(rf"(\d{{9,11}})\.(?:M(\d{{6}})\.[\w-]+\.({mbox.OUR_MARK})\b)?")
_MAILDIR_TRASHED = re.compile(r"[:;!]2,[A-Z]*T[A-Za-z]*$")  # Windows allows no colon in a name


@dataclass(slots=True)
class Found:
    raw: bytes
    filed_at: int  # by the mbox line, the Maildir name or the file's time
    exported: bool = False  # by Postbay, so that time is the time of receipt


class Sources:
    def __init__(self, path: Path, progress: Progress) -> None:
        self.deleted = 0
        self.other_files = 0
        self._path = path
        self._progress = progress
        self._total_bytes = sum(size for _, size in self._files(quietly=True))
        self._done_bytes = 0

    def __iter__(self) -> Iterator[Found]:
        for file, size in self._files(quietly=False):
            try:
                yield from self._read(file, size)
            except OSError as error:
                self._unreadable(error)
            self._done_bytes += size
            self._show(0)

    def _files(self, *, quietly: bool) -> Iterator[tuple[Path, int]]:
        if not self._path.is_dir():
            yield self._path, self._path.stat().st_size
            return
        for folder, folders, names in os.walk(self._path, onerror=None if quietly else self._unreadable):
            if "cur" in folders and "tmp" in folders:  # a Maildir's unfinished deliveries
                folders.remove("tmp")
            folders.sort()
            for name in sorted(names):
                file = Path(folder, name)
                if not name.startswith("._") and file.is_file():  # macOS keeps a file's attributes there
                    yield file, file.stat().st_size

    def _read(self, file: Path, size: int) -> Iterator[Found]:
        with file.open("rb") as opened:
            start = opened.read(_SNIFFED_BYTES)
        in_maildir = file.parent.name in ("cur", "new") and not file.name.startswith(".")
        named = _MAILDIR_TIME.match(file.name) if in_maildir else None
        exported = bool(named and named[3])
        filed_at = (
            int(named[1]) * clock.SECOND + int(named[2] or 0) if named else file.stat().st_mtime_ns // 1000
        )
        if in_maildir and _MAILDIR_TRASHED.search(file.name):
            self.deleted += 1
        elif mbox.is_mbox(start) and not named:
            yield from self._read_mbox(file, filed_at)
        elif not named and _MBOX_WITH_CR.match(start):
            self._progress.problem(
                f"{file} is an mbox whose lines end in CR alone. Convert them to LF first."
            )
        elif exported or _is_message(start):
            if self._fits(size, str(file)):
                yield Found(file.read_bytes(), filed_at, exported)
        elif start.strip() and (named or file == self._path or file.suffix.lower() in _MAIL_SUFFIXES):
            causes = (cause for signs, cause in _OTHER_FORMATS.items() if start.startswith(signs))
            self._progress.problem(f"{file} {next(causes, 'is neither an mbox nor a message')}.")
        else:
            self.other_files += 1

    def _read_mbox(self, file: Path, modified_at: int) -> Iterator[Found]:
        with mapped(file) as view:
            for number, entry in enumerate(mbox.entries(view), 1):
                if self._fits(entry.end - entry.start, f"Message {number} of {file}"):
                    raw, exported = mbox.message(view, entry), entry.sender == mbox.OUR_MARK.encode()
                    if raw is None:
                        self.deleted += 1
                    elif raw or exported:
                        yield Found(raw, entry.date or modified_at, exported)
                self._show(entry.end)

    def _fits(self, size_bytes: int, name: str) -> bool:
        if size_bytes > MAX_MESSAGE_BYTES:
            self._progress.problem(f"{name} is over {MAX_MESSAGE_BYTES // 10**6} MB and was left out.")
        return size_bytes <= MAX_MESSAGE_BYTES

    def _unreadable(self, error: OSError) -> None:
        self._progress.problem(f"Cannot read {error.filename}: {error.strerror}.")

    def _show(self, into_file: int) -> None:
        self._progress.show("Importing", self._done_bytes + into_file, self._total_bytes)


def _is_message(start: bytes) -> bool:
    lines = with_readable_lines(start)
    first = message_start(lines)
    if not _STARTS_WITH_FIELD.match(lines, first):
        return False
    return bool(read_header(lines, first, ignore_warning).fields(_MAIL_FIELDS))
