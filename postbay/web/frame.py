"""The sandboxed page that shows a message's HTML."""

import asyncio
import logging
import os
import re
import subprocess
import sys

from pydantic_core import to_json
from starlette.responses import HTMLResponse, Response

log = logging.getLogger(__name__)

# The same origin lets the page around the frame measure it. That is safe only without allow-scripts.
SANDBOX = "allow-same-origin allow-popups allow-popups-to-escape-sandbox"

# A tree builder may copy every open element at every tag, so its worst case is tags times characters.
_MAX_COST_IN_PROCESS = 10_000_000
_MAX_CHARS_IN_PROCESS = 50_000
_MAX_CHILDREN = 2
_MAX_PAGE_BYTES = 32 << 20
_TOO_COSTLY = (
    "<!doctype html><p>This HTML is too large or too tangled to show. Read it as text, or download it."
)
# One pattern for each start, in lower case: a fixed start is found many times faster.
_REMOTE_PICTURES = [
    re.compile(rf"""{start}\s*+(?:["']|&quot;|&#39;)?\s*+(?:https?:)?//""".encode())
    for start in (r"src\s*+=", r"background\s*+=", r"url\(")
]


def has_remote_pictures(html: str) -> bool:
    """Only decides whether to offer them."""
    lower = html.encode(errors="replace").lower()
    return any(pattern.search(lower) for pattern in _REMOTE_PICTURES)


class Framer:
    def __init__(self) -> None:
        self._children = asyncio.Semaphore(_MAX_CHILDREN)

    async def page(self, html: str, inline: dict[str, str], *, allow_remote: bool) -> Response:
        if len(html) <= _MAX_CHARS_IN_PROCESS and len(html) * html.count("<") <= _MAX_COST_IN_PROCESS:
            from postbay.web.cleaner import clean

            page = (await asyncio.to_thread(clean, html, inline, allow_remote)).encode()
        else:
            async with self._children:
                page = await asyncio.to_thread(_clean_in_child, to_json([html, inline, allow_remote]))
        pictures = "'self' data:" + (" https: http:" if allow_remote else "")
        policy = (
            f"sandbox {SANDBOX}; default-src 'none'; style-src 'unsafe-inline'; img-src {pictures}; "
            "form-action 'none'; base-uri 'none'; frame-ancestors 'self'"
        )
        return HTMLResponse(
            page, headers={"content-security-policy": policy, "referrer-policy": "no-referrer"}
        )


def _clean_in_child(arguments: bytes) -> bytes:
    """The child limits its own time and memory. It is told none of our secrets."""
    child = subprocess.run(
        [sys.executable, "-P", "-S", "-m", f"{__package__}.cleaner"],
        input=arguments,
        capture_output=True,
        env={"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
    )
    if child.returncode or len(child.stdout) > _MAX_PAGE_BYTES:
        log.warning("HTML was not shown: exit status %d, %d bytes", child.returncode, len(child.stdout))
        return _TOO_COSTLY.encode()
    return child.stdout
