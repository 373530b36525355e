"""How soon accepted mail reaches the code that waits for it."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from statistics import median
from time import perf_counter
from typing import cast

from httptools import HttpRequestParser

from bench import BenchError
from bench.lab import Lab
from bench.messages import RECIPIENT, Message
from bench.report import figure, latency, table
from bench.servers import Postbay, until
from bench.smtp_load import Load, send

_IDLE_PAUSE = 0.05


class _PostbayWithWebhooks(Postbay):
    extra_settings = 'agents.allow_networks = ["127.0.0.0/8"]\n'


async def run(lab: Lab) -> None:
    if Postbay not in lab.kinds:
        return
    few = lab.messages(Load())[: int(lab.options.seconds * 10) + 1]
    webhook, wait = await _idle_webhook(lab, few), await _idle_wait(lab, few)
    runs = [await _full_rate(lab) for _ in range(lab.options.rounds)]
    accepted, delivered, lag = (figure(median(column)) for column in zip(*runs, strict=True))
    rows = [
        ["From the 250 to a webhook when idle, median / p99 in ms", latency(webhook)],
        ["From the 250 to a woken `emails_wait`, median / p99 in ms", latency(wait)],
        ["Full intake with a webhook agent, messages a second", accepted],
        ["Webhooks delivered, a second", delivered],
        ["From the last 250 to the last webhook, s", lag],
    ]
    table("Agents", ["", Postbay.title], rows)


async def _idle_webhook(lab: Lab, messages: list[Message]) -> list[float]:
    delays = []
    async with _with_webhook(lab) as (server, arrivals):
        for count, message in enumerate(messages, 1):
            await asyncio.sleep(_IDLE_PAUSE)
            sent = await send(server.smtp_port, [message], Load(connections=1))
            delays.append(await _arrival_of(count, arrivals) - sent.last_accepted)
    return delays


async def _idle_wait(lab: Lab, messages: list[Message]) -> list[float]:
    async with lab.running(Postbay) as server:
        client = server.client()
        cursor = (await client.post("/api/v1/inboxes", address=RECIPIENT))["cursor"]

        async def wait(since: str) -> tuple[str, float]:
            answer = await client.get(f"/api/v1/emails/wait?since={since}")
            if not answer["email"]:
                raise BenchError("emails_wait timed out on accepted mail")
            return answer["cursor"], perf_counter()

        delays = []
        for message in messages:
            waiting = asyncio.create_task(wait(cursor))
            await asyncio.sleep(_IDLE_PAUSE)
            sent = await send(server.smtp_port, [message], Load(connections=1))
            cursor, woken = await waiting
            delays.append(woken - sent.last_accepted)
    return delays


async def _full_rate(lab: Lab) -> tuple[float, float, float]:
    """Messages accepted a second, webhooks delivered a second, and seconds between the last of each."""
    async with _with_webhook(lab) as (server, arrivals):
        sent, rate, _ = await lab.intake(server, Load())
        last = await _arrival_of(sent.count, arrivals)
        await server.check(sent)
    return rate, sent.count / (last - sent.started), last - sent.last_accepted


async def _arrival_of(count: int, arrivals: dict[str, float]) -> float:
    """When the webhook had that many emails."""

    async def arrived() -> bool:
        return len(arrivals) >= count

    await until(arrived, f"webhook {count}")
    return max(arrivals.values())


@asynccontextmanager
async def _with_webhook(lab: Lab) -> AsyncIterator[tuple[Postbay, dict[str, float]]]:
    """A server whose inbox has a webhook agent, and the time at which each email first arrives there."""
    arrivals: dict[str, float] = {}
    receiver = await asyncio.get_running_loop().create_server(lambda: _Receiver(arrivals), "127.0.0.1", 0)
    url = f"http://127.0.0.1:{receiver.sockets[0].getsockname()[1]}/"
    async with receiver, lab.running(_PostbayWithWebhooks) as server:
        client = server.client()
        agent = await client.post("/api/v1/agents", name="bench", kind="webhook", url=url)
        await client.post("/api/v1/inboxes", address=RECIPIENT, agent_id=agent["id"])
        yield server, arrivals


class _Receiver(asyncio.Protocol):
    def __init__(self, arrivals: dict[str, float]) -> None:
        self._arrivals = arrivals
        self._parser = HttpRequestParser(self)
        self._body = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, data: bytes) -> None:
        self._body += data

    def on_message_complete(self) -> None:
        now = perf_counter()
        self._transport.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        self._arrivals.setdefault(json.loads(self._body)["data"]["email"]["id"], now)
        self._body = b""
