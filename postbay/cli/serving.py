"""The server as a process: its signals, its limits and its log."""

import asyncio
import ctypes
import gc
import os
import resource
import signal
import sys
from contextlib import suppress

import uvloop

from postbay.cli.banner import banner
from postbay.config.settings import Settings
from postbay.logs import configure_logging
from postbay.server import run_server

_OPEN_FILES = 65536
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h
_TRIM_SECONDS = 10


def serve_until_stopped(settings: Settings, *, capture: bool) -> None:
    os.umask(0o077)
    configure_logging(as_json=settings.log.format == "json", level=settings.log.level)
    _raise_limit_on_open_files()
    # The database's threads need the interpreter only briefly, but often.
    sys.setswitchinterval(0.001)
    _tune_allocator()
    uvloop.run(_serve(settings, capture))


def _tune_allocator() -> None:
    """Reuse memory for DATA instead of mapping it anew, but give a long text's blocks straight back.

    Left alone, glibc raises both thresholds with the largest block yet, and gives each thread an arena,
    which keeps the most that this thread has ever needed.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 4_000_000)
        mallopt(_M_TRIM_THRESHOLD, 16_000_000)
        mallopt(_M_ARENA_MAX, 3)  # with fewer, the loop and the two writers share one, and intake is slower


def _keep_trimming() -> None:
    """By itself, glibc gives back only the top of its heap, and not the free pages below."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(ctypes.c_size_t(0))
        asyncio.get_running_loop().call_later(_TRIM_SECONDS, _keep_trimming)


def _raise_limit_on_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):  # macOS has a ceiling below the hard limit that it reports
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


async def _serve(settings: Settings, capture: bool) -> None:
    stopping = asyncio.Event()
    for signal_number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(signal_number, stopping.set)
    async with run_server(settings, capture=capture) as server:
        server.services.metrics.smtp_connections = lambda: server.smtp.connection_count
        gc.freeze()
        gc.set_threshold(20_000)  # each message makes many objects and little garbage
        gc.enable()
        _keep_trimming()
        print(banner(server, capture=capture, on_terminal=sys.stdout.isatty()), flush=True)
        await stopping.wait()
        server.services.metrics.stopping = True
