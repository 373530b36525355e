"""Watches a running server's system calls, or makes some of them fail."""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support.server import eventually

_DETACH_SECONDS = 10
_LINE = re.compile(r"(\d+) +(?:<\.\.\. \w+ resumed>|(?=\w+\())(.*?)( <unfinished \.\.\.>)?")
_CALL = re.compile(r"(\w+)\((?:\d+<([^>]*)>)?(.*)\) += (-?\d+).*")


class Call(NamedTuple):
    name: str
    path: str  # of the descriptor in its first argument
    arguments: str
    result: int
    began: int  # line numbers: strace writes one when it lets a call start, or lets its thread go on
    ended: int


@contextmanager
def attached(server, *options):
    """Yields the trace's file. Afterwards the same process runs on, untouched."""
    trace, pid = server.data_dir.with_suffix(".trace"), server.process.pid
    with subprocess.Popen(["strace", "-f", "-qq", "-y", "-o", trace, "-p", str(pid), *options]) as strace:
        try:
            eventually(lambda: strace.poll() is not None or _is_traced(pid))
            assert strace.poll() is None, "strace could not attach"
            yield trace
        finally:
            strace.terminate()
            try:
                strace.wait(_DETACH_SECONDS)
            except subprocess.TimeoutExpired:  # it can wait for ever on a process that died as it detached
                strace.kill()


def _is_traced(pid):
    threads = Path(f"/proc/{pid}/task").glob("*/status")
    try:
        return not any("TracerPid:\t0\n" in status.read_text() for status in threads)
    except OSError:  # one has just ended
        return False


def calls(trace):
    begun = {}
    with trace.open() as lines:
        for number, line in enumerate(lines):
            if parts := _LINE.fullmatch(line.rstrip("\n")):
                thread, text, unfinished = parts.groups()
                if unfinished:
                    begun[thread] = number, text
                    continue
                began, start = begun.pop(thread, (number, ""))
                if call := _CALL.fullmatch(start + text):
                    yield Call(call[1], call[2] or "", call[3], int(call[4]), began, number)
