"""What the benchmark needs of a server, and the two servers that have an API."""

import asyncio
import random
import shutil
import socket
import sys
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from time import perf_counter
from typing import Any
from urllib.parse import quote

from bench import BenchError
from bench.http_client import HttpClient
from bench.messages import DOMAIN, SMALL_DOMAIN, SMALL_INBOX, message_id, rare_word
from bench.processes import Processes
from bench.smtp_load import Sent

_SAMPLED_IDS = 2000


async def until(condition: Callable[[], Awaitable[object]], what: str, pause: float = 0.005) -> None:
    deadline = perf_counter() + 300
    while not await condition():
        if perf_counter() > deadline:
            raise BenchError(f"waited five minutes for {what}")
        await asyncio.sleep(pause)


class Server(ABC):
    title: str
    stop_grace = 30.0

    def __init__(self, folder: Path, certificate: Path) -> None:
        self.folder = folder
        self.store = folder / "store"
        self.certificate = certificate
        """The TLS key and certificate, in one file."""
        self.processes = Processes(folder / "log")
        with socket.create_server(("127.0.0.1", 0)) as smtp, socket.create_server(("127.0.0.1", 0)) as http:
            self.smtp_port: int = smtp.getsockname()[1]
            self.http_port: int = http.getsockname()[1]

    @classmethod
    def missing(cls) -> str | None:
        """What to do before this server can run here, if anything."""
        return None

    @abstractmethod
    def launch(self) -> None: ...

    @abstractmethod
    async def check(self, sent: Sent) -> None:
        """Raises unless just the mail sent is stored, with passing verdicts if this server gives any."""

    async def is_ready(self) -> bool:
        self.processes.require_alive()
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", self.smtp_port)
        except ConnectionRefusedError:
            return False
        greeting = await reader.readline()
        writer.close()
        return greeting.startswith(b"220")

    async def finished_at(self, sent: Sent) -> float:
        """When the clock of an intake run stops."""
        return sent.last_accepted

    def stop(self) -> None:
        self.processes.stop(self.stop_grace)


class ApiServer(Server):
    list_path: str
    """The newest 50 emails."""
    get_path: str
    search_path: str
    items_field: str
    id_field: str

    def __init__(self, folder: Path, certificate: Path) -> None:
        super().__init__(folder, certificate)
        self._clients: list[HttpClient] = []

    def client(self, key: str = "") -> HttpClient:
        self._clients.append(HttpClient(self.http_port, key))
        return self._clients[-1]

    @abstractmethod
    def pages(self) -> AsyncIterator[Any]:
        """Every page of the list of emails."""

    def ids_in(self, page: Any) -> list[str]:
        return [email[self.id_field] for email in page[self.items_field]]

    async def email_ids(self, numbers: range) -> list[str]:
        """Of the stored messages with these numbers, or of a fair sample."""
        return [email_id async for page in self.pages() for email_id in self.ids_in(page)]

    async def find(self, number: int) -> str:
        """The id of a message, by search. It must be there at the first try."""
        found = self.ids_in(await self.client().get(self.search_path.format(rare_word(number))))
        if len(found) != 1:
            raise BenchError(f"a search for accepted message {number} found {len(found)} emails")
        return found[0]

    async def is_ready(self) -> bool:
        if not await super().is_ready():
            return False
        client = HttpClient(self.http_port)
        try:
            await client.request("GET", "/readyz")
        except ConnectionError, BenchError:
            return False
        finally:
            client.close()
        return True

    def stop(self) -> None:
        for client in self._clients:
            client.close()
        super().stop()


def require_count(stored: int, sent: Sent, what: str = "stored") -> None:
    if stored != sent.count:
        raise BenchError(f"{sent.count} messages were accepted, but {stored} are {what}")


class Postbay(ApiServer):
    title = "Postbay"
    list_path = "/api/v1/emails?limit=50"
    get_path = "/api/v1/emails/{}"
    search_path = "/api/v1/emails/search?limit=50&q={}"
    items_field, id_field = "items", "id"
    extra_settings = ""

    def launch(self) -> None:
        config = self.folder / "config.toml"
        config.write_text(
            f'data_dir = "{self.store}"\ndomains = ["{DOMAIN}", "{SMALL_DOMAIN}"]\n'
            f'smtp.listen = ["127.0.0.1:{self.smtp_port}"]\nhttp.listen = "127.0.0.1:{self.http_port}"\n'
            f'dns.nameservers = ["127.0.0.1:53"]\n{self.extra_settings}'
        )
        self.processes.start(Path(sys.executable).with_name("postbay"), "serve", "--config", config)

    def client(self, key: str = "") -> HttpClient:
        return super().client(key or (self.store / "admin.key").read_text().strip())

    async def pages(self) -> AsyncIterator[Any]:
        client, path = self.client(), "/api/v1/emails?limit=100"
        yield (page := await client.get(path))
        while page["cursor"]:
            yield (page := await client.get(f"{path}&cursor={page['cursor']}"))

    async def email_ids(self, numbers: range) -> list[str]:
        client, sample = self.client(), random.sample(numbers, min(len(numbers), _SAMPLED_IDS))
        paths = (f"{self.list_path}&message_id={quote(message_id(number))}" for number in sample)
        return [self.ids_in(await client.get(path))[0] for path in paths]

    async def add_small_inbox(self) -> None:
        client = self.client()
        agent = await client.post("/api/v1/agents", name="clerk", kind="pull")
        await client.post("/api/v1/inboxes", address=SMALL_INBOX, agent_id=agent["id"])

    async def finished_at(self, sent: Sent) -> float:
        # The index may trail the 250, and catching up is part of the work.
        await self.find(sent.last_number)
        return perf_counter()

    async def check(self, sent: Sent) -> None:
        verified = [email["sender_verified"] async for page in self.pages() for email in page["items"]]
        require_count(len(verified), sent)
        require_count(sum(verified), sent, "verified")
        # Either of SPF and DKIM verifies a sender, so see that both were checked.
        auth = (await self.client().get(self.get_path.format(await self.find(sent.last_number))))["auth"]
        if [verdict["result"] for verdict in (auth["spf"], *auth["dkim"], auth["dmarc"])] != ["pass"] * 3:
            raise BenchError(f"the last message did not pass every check: {auth}")


class Mailpit(ApiServer):
    title = "Mailpit"
    list_path = "/api/v1/messages?limit=50"
    get_path = "/api/v1/message/{}"
    search_path = "/api/v1/search?limit=50&query={}"
    items_field, id_field = "messages", "ID"

    @classmethod
    def missing(cls) -> str | None:
        return (
            None if shutil.which("mailpit") else "put mailpit on PATH (conda install -c conda-forge mailpit)"
        )

    def launch(self) -> None:
        self.store.mkdir(exist_ok=True)
        self.processes.start(
            *("mailpit", "--max", "0", "--disable-version-check", "--smtp-disable-rdns"),
            *("--smtp", f"127.0.0.1:{self.smtp_port}", "--listen", f"127.0.0.1:{self.http_port}"),
            *("--smtp-tls-cert", self.certificate, "--smtp-tls-key", self.certificate),
            *("--database", self.store / "mailpit.db"),
        )

    async def pages(self) -> AsyncIterator[Any]:
        client, start = self.client(), 0
        while (page := await client.get(f"/api/v1/messages?limit=5000&start={start}"))["messages"]:
            yield page
            start += len(page["messages"])

    async def check(self, sent: Sent) -> None:
        require_count((await self.client().get(self.list_path))["total"], sent)
        await self.find(sent.last_number)
