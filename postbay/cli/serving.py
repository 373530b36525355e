"""The server as a process: its signals, its log, and what it prints at start."""

import asyncio
import gc
import os
import shlex
import signal
import sys

import uvloop

from postbay import __version__
from postbay.config.settings import Settings
from postbay.logs import configure_logging
from postbay.server import RunningServer, run_server


def serve_until_stopped(settings: Settings, *, capture: bool) -> None:
    os.umask(0o077)
    configure_logging()
    # The database's threads need the interpreter only briefly, but often.
    sys.setswitchinterval(0.001)
    uvloop.run(_serve(settings, capture))


async def _serve(settings: Settings, capture: bool) -> None:
    stopping = asyncio.Event()
    for signal_number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(signal_number, stopping.set)
    async with run_server(settings, capture=capture) as server:
        gc.freeze()
        gc.set_threshold(20_000)
        print(_first_steps(settings, server), flush=True)
        await stopping.wait()


def _first_steps(settings: Settings, server: RunningServer) -> str:
    domain = settings.domains[0] if settings.domains else "YOUR-DOMAIN"
    key = f"$(cat {shlex.quote(str(settings.admin_key_file))})"
    smtp = shlex.quote(str(server.smtp_addresses[0].reachable()))
    return f"""Postbay {__version__} is receiving mail for {", ".join(settings.domains) or "no domain yet"}
  SMTP  {", ".join(map(str, server.smtp_addresses))}
  HTTP  {server.url}

Send a message, then read it:
  swaks --server {smtp} --from you@localhost --to hello@{domain}
  curl -H "Authorization: Bearer {key}" {shlex.quote(f"{server.url}/api/v1/emails")}
"""
