"""A message on its way in: in memory while it is small, in a file once it is large."""

import hashlib
import mmap
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from postbay.mail.model import Raw

SMALL_BLOB_BYTES = 256 * 1024


@contextmanager
def mapped(path: Path) -> Iterator[mmap.mmap]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as view:
        yield view


class Spool:
    def __init__(self, directory: Path) -> None:
        self.size = 0
        self.path: Path | None = None  # set once the message is large
        self._directory = directory
        self._unwritten = bytearray()
        self._file: IO[bytes] | None = None
        self._digest = hashlib.sha256()

    @property
    def sha256(self) -> str:
        return self._digest.hexdigest()

    def write(self, chunk: bytes) -> None:
        """Raises OSError when the disk fails or is full."""
        self.size += len(chunk)
        self._digest.update(chunk)
        if self.size <= SMALL_BLOB_BYTES:
            self._unwritten += chunk
            return
        if self._file is None:
            descriptor, name = tempfile.mkstemp(dir=self._directory)
            self.path, self._file = Path(name), os.fdopen(descriptor, "wb")
            chunk, self._unwritten = bytes(self._unwritten) + chunk, bytearray()
        self._file.write(chunk)
        self._file.flush()

    def sync(self) -> None:
        if self._file:
            os.fsync(self._file.fileno())

    @contextmanager
    def open(self) -> Iterator[Raw]:
        if self.path is None:
            yield bytes(self._unwritten)
        else:
            with mapped(self.path) as view:
                yield view

    def discard(self) -> None:
        """Free the memory and the file. Safe to call again, and after the message was stored."""
        self._unwritten = bytearray()
        if self.path and self._file:
            file, self._file = self._file, None
            self.path.unlink(missing_ok=True)
            try:
                file.close()
            except OSError:  # the bytes that a full disk refused are still in its buffer
                return
