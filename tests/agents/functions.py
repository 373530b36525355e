"""Function agents for the tests. The subject says what to do."""

import asyncio
import os
import sys
import threading

loops = []


def plain(job):
    subject = job["data"]["email"]["subject"]
    if subject == "hang":
        threading.Event().wait()
    if subject == "crash":
        os._exit(1)
    if subject == "exit":
        sys.exit(3)
    if subject == "raise":
        raise KeyError("order")


async def coroutine(job):
    loops.append(asyncio.get_running_loop())
    if job["data"]["email"]["subject"] == "sleep":
        await asyncio.Event().wait()
    plain(job)


def declaring(name, **options):
    """Settings under which this function gets support@'s mail."""
    agent = {"name": name, "kind": "function", "function": f"{__name__}:{name}", **options}
    root = __file__.removesuffix("tests/agents/functions.py")
    return {
        "agents": {"declared": [agent], "first_retry": 0.01, "import_path": root},
        "inboxes": [{"address": "support@postbay.test", "agent": name}],
    }
