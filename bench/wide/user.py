"""Each way in to one server, used as its users use it."""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from html import unescape
from pathlib import Path
from typing import Any

import httpx

from bench import BenchError
from bench.messages import RECIPIENT
from bench.servers import Postbay
from bench.wide.mail import SENDER
from postbay.api.mcp.paths import FULL_PATH
from postbay.config.values import HostPort
from postbay.testing.starting import attach

_FRAME = re.compile(r'<iframe src="([^"]+)"')


def command(config: Path, *arguments: str | Path, given: str = "") -> str:
    program = Path(sys.executable).with_name("postbay")
    ended = subprocess.run(
        [program, *arguments, "--config", config], input=given, capture_output=True, text=True
    )
    if ended.returncode:
        raise BenchError(f"postbay {arguments[0]} failed: {ended.stderr}")
    return ended.stdout


class User:
    def __init__(self, server: Postbay) -> None:
        self.fixture = attach(server.store, HostPort("127.0.0.1", server.smtp_port))
        self._config = server.folder / "config.toml"
        self._http = httpx.Client(
            base_url=self.fixture.url, follow_redirects=True, timeout=60, trust_env=False
        )
        self.web(self.rest("account_sign_in_link")["url"])

    def close(self) -> None:
        self._http.close()

    def smtp(self, raw: bytes, to: Sequence[str] = (RECIPIENT,)) -> str:
        """Returns the email's id."""
        return self.fixture.send(raw, to=to, mail_from=SENDER)

    def rest(self, operation: str, **arguments: object) -> Any:
        return self.fixture.client.call(operation, **arguments)

    def mcp(self, operation: str, **arguments: object) -> Any:
        call = {"method": "tools/call", "params": {"name": operation, "arguments": arguments}}
        headers = self.fixture.client.headers | {"Accept": "application/json, text/event-stream"}
        answer = self._http.post(FULL_PATH, json={"jsonrpc": "2.0", "id": 1, **call}, headers=headers)
        if result := answer.raise_for_status().json().get("result", {}).get("structuredContent"):
            return result
        raise BenchError(f"{operation} over MCP: {answer.text[:300]}")

    def cli(self, operation: str, **arguments: object) -> Any:
        words = [*operation.split("_"), *([str(arguments.pop("id"))] if "id" in arguments else [])]
        if "attachments" in arguments:  # too long for a command line
            words += ["--input", "-"]
        else:
            words += [f"--{name}={value}" for name, value in arguments.items()]
        return json.loads(command(self._config, *words, "--json", given=json.dumps(arguments)))

    def web(self, path: str) -> None:
        """The page, and then its frame if it has one."""
        if frame := _FRAME.search(self._http.get(path).raise_for_status().text):
            self._http.get(unescape(frame[1])).raise_for_status()
