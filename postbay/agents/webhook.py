"""Posts a job, signed by the Standard Webhooks scheme. Imported on first use: aiohttp is slow to load."""

import asyncio
import codecs
import io
import os
import socket
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from pydantic_core import from_json
from standardwebhooks.webhooks import Webhook

from postbay import __version__, clock
from postbay.agents.answers import SHOWN_CHARS, outcome_of, shown
from postbay.agents.attempts import LONGEST_RETRY_AFTER_SECONDS, Outcome
from postbay.agents.destinations import Destinations, refusal
from postbay.config.agents import AgentsSettings
from postbay.stages import next_stage
from postbay.storage.agents import Agent
from postbay.views.job import JobView

_HEADERS = {
    "content-type": "application/json",
    "accept-encoding": "identity",
    "user-agent": f"Postbay/{__version__}",
}
_KEEP_ALIVE_SECONDS = 1.5  # less than common servers wait, so that we do not write as they hang up
_OTHER_BODY_BYTES = 64 * 1024


class _Names(AbstractResolver):
    def __init__(self, destinations: Destinations) -> None:
        self._destinations = destinations

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found = await self._destinations.resolve(host)
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in list(filter(self._destinations.admits, found)) or found[:1]
        ]

    async def close(self) -> None:
        """There is nothing to release."""


class WebhookCaller:
    def __init__(self, settings: AgentsSettings, destinations: Destinations) -> None:
        self._settings = settings
        self._destinations = destinations
        connector = aiohttp.TCPConnector(
            limit=0,
            keepalive_timeout=_KEEP_ALIVE_SECONDS,
            resolver=_Names(destinations),
            socket_factory=self._checked_socket,
        )
        self._session = aiohttp.ClientSession(
            connector=connector,
            headers=_HEADERS,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None),
            auto_decompress=False,
            trust_env=False,
        )

    async def close(self) -> None:
        await self._session.close()

    def _checked_socket(self, info: tuple[Any, ...]) -> socket.socket:
        """Every connection is made from here, to this very address, whatever DNS said before."""
        family, kind, protocol, _, (address, *_) = info
        if not self._destinations.admits(address):
            raise OSError(None, refusal(address))
        return socket.socket(family, kind, protocol)

    async def __call__(self, agent: Agent, job: JobView) -> Outcome:
        body, now = job.as_json(), datetime.now(UTC)
        headers = {
            "webhook-id": job.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(agent.secret).sign(job.id, now, body),
        }
        await next_stage()
        # aiohttp warns about plain bytes of over 1 MB, but only they go out in one packet with the headers.
        data = body if len(body) < 2**20 else aiohttp.BytesIOPayload(io.BytesIO(body))
        try:
            async with (
                asyncio.timeout(agent.timeout),
                self._session.post(
                    agent.target, data=data, headers=headers, allow_redirects=False
                ) as response,
            ):
                content, is_whole = await self._read(response)
        except TimeoutError:
            return Outcome("retry", f"the webhook did not answer within {agent.timeout:g} s")
        except aiohttp.ClientConnectorError as error:
            return Outcome("retry", shown(f"cannot connect to the webhook: {_cause(error)}"))
        except (aiohttp.ClientError, OSError, ValueError) as error:  # their own text may hold the URL
            return Outcome("retry", f"the webhook gave no complete HTTP answer ({type(error).__name__})")
        outcome = self._outcome(response, content, is_whole)
        outcome.status = response.status
        outcome.response = shown(content[: 4 * SHOWN_CHARS].decode(errors="replace"))
        return outcome

    async def _read(self, response: aiohttp.ClientResponse) -> tuple[bytes, bool]:
        """Only what may hold a reply is read far."""
        content, most = bytearray(), _OTHER_BODY_BYTES
        while chunk := await response.content.readany():
            content += chunk
            if 200 <= response.status < 300 and _as_json(bytes(content[:1000])):
                most = self._settings.max_response_size
            if len(content) > most:
                return bytes(content), False
        return bytes(content), True

    def _outcome(self, response: aiohttp.ClientResponse, content: bytes, is_whole: bool) -> Outcome:
        status = response.status
        if status == 202:
            return Outcome("accepted", seconds=self._settings.accepted_timeout)
        if 200 <= status < 300:
            return _success(_as_json(content), is_whole)
        error = f"the webhook answered {status}"
        if status in (410, 422):
            return Outcome("failed", error)
        if 300 <= status < 400:
            error += ", and redirects are not followed: set the agent's url to the final address"
        return Outcome("retry", error, retry_after(response.headers.get("retry-after", "")))


def _as_json(content: bytes) -> bytes:
    """Empty unless it starts like a JSON object. Receivers often send no Content-Type."""
    content = content.removeprefix(codecs.BOM_UTF8).lstrip()
    return content if content.startswith(b"{") else b""


def _success(json: bytes, is_whole: bool) -> Outcome:
    if b'"reply"' not in json:
        return Outcome("processed")
    if not is_whole:
        return Outcome("failed", "the answer with the reply is larger than agents.max_response_size")
    try:
        return outcome_of(from_json(json))
    except ValueError as error:
        return Outcome("failed", f"the answer with the reply is not JSON: {error}")


def _cause(error: aiohttp.ClientConnectorError) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return f"its certificate is not trusted ({getattr(error.certificate_error, 'verify_message', '')})"
    cause = error.os_error
    if isinstance(cause, ssl.SSLError):
        return f"TLS failed ({cause.reason})"
    return os.strerror(cause.errno) if cause.errno else cause.strerror or str(cause) or type(cause).__name__


def retry_after(value: str) -> float | None:
    """Seconds or a date (RFC 9110 §10.2.3). At least a second, so that attempts are not spent in a burst."""
    with suppress(ValueError, OverflowError):
        if value.isdecimal():
            seconds = float(value)
        else:
            seconds = (clock.from_datetime(parsedate_to_datetime(value)) - clock.now()) / clock.SECOND
        return min(max(seconds, 1), LONGEST_RETRY_AFTER_SECONDS)
    return None
