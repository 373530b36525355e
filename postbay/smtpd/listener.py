"""The SMTP server: its sockets, a task for each client, one clock for them all, and a clean stop."""

import asyncio
from pathlib import Path
from time import monotonic

from postbay.config.smtp import SmtpSettings, TlsSettings
from postbay.config.values import HostPort
from postbay.inbound.intake import Intake
from postbay.smtpd.admission import Roster, normal_address, proxied_address
from postbay.smtpd.client import Client
from postbay.smtpd.dialogue import Dialogue, Service
from postbay.smtpd.dispatcher import silence_aiosmtpd
from postbay.smtpd.replies import Rejection, Reply
from postbay.smtpd.transfer import Room
from postbay.smtpd.wire import Wire
from postbay.tls import open_certificate

_BACKLOG = 4096


class SmtpListener:
    def __init__(
        self,
        intake: Intake,
        *,
        hostname: str,
        smtp: SmtpSettings,
        tls: TlsSettings,
        data_dir: Path,
        capture: bool,
    ) -> None:
        self.addresses: list[HostPort] = []
        self._intake = intake
        self._hostname = hostname
        self._settings = smtp
        self._tls = tls
        self._data_dir = data_dir
        self._capture = capture
        self._servers: list[asyncio.Server] = []
        self._tasks: dict[Client, asyncio.Task[None]] = {}
        self._next_sweep: asyncio.TimerHandle | None = None
        self._stopping = False

    @property
    def connection_count(self) -> int:
        return len(self._tasks)

    async def start(self) -> None:
        """Raises StartupError for a bad certificate, and OSError with the address as its `filename`."""
        silence_aiosmtpd()
        certificate = None if self._capture else open_certificate(self._tls, self._data_dir, self._hostname)
        room = Room(self._settings)
        self._service = Service(
            self._intake, self._hostname, self._settings, room, certificate, self._capture
        )
        self._roster = Roster(self._settings)
        for address in self._settings.listen:
            try:
                await self._listen(address)
            except OSError as error:
                await self.stop()
                error.filename = str(address)
                raise
        self._sweep()

    async def stop(self) -> None:
        """Messages already arriving get `shutdown_grace` to finish. Everyone else gets 421 at once."""
        self._stopping = True
        for server in self._servers:
            server.close()
        await asyncio.sleep(0)  # connections accepted just now
        for client in self._tasks:
            client.leave()
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=self._settings.shutdown_grace)
        for client in self._tasks:
            self._interrupt(client, Reply.SHUTTING_DOWN, "reached smtp.shutdown_grace")
        while self._tasks:
            await asyncio.wait(self._tasks.values())
        if self._next_sweep:
            self._next_sweep.cancel()
        await asyncio.sleep(0)  # transports close on the loop's next turn

    async def _listen(self, address: HostPort) -> None:
        server = await asyncio.get_running_loop().create_server(
            lambda: Wire(self._connected), address.host, address.port, backlog=_BACKLOG
        )
        self._servers.append(server)
        self.addresses += [HostPort(*socket.getsockname()[:2]) for socket in server.sockets]

    def _connected(self, wire: Wire) -> None:
        client = Client(wire, self._intake, self._settings)
        self._tasks[client] = asyncio.create_task(self._serve(client))
        if self._stopping:
            client.leave()

    async def _serve(self, client: Client) -> None:
        try:
            await self._admit(client)
            await Dialogue(client, self._service).run()
        except Rejection as rejection:
            client.hang_up(rejection.reply, rejection.detail)
        except ConnectionResetError:  # how every dialogue ends, whichever side ends it
            if client.wire.overrun:
                client.hang_up(Reply.REPLIES_UNREAD, "kept sending commands without reading the replies")
        finally:
            self._roster.remove(client)
            try:
                await client.wire.release()
            finally:
                del self._tasks[client]

    async def _admit(self, client: Client) -> None:
        if (peer := client.wire.peer) is None:
            raise ConnectionResetError
        address = normal_address(peer)
        client.envelope.client_ip = str(address)
        if any(address in network for network in self._settings.trusted_proxies):
            self._roster.admit(client)
            address = await proxied_address(client.wire, address)
            client.envelope.client_ip = str(address)
            self._roster.count_against(client, address)
        else:
            self._roster.count_against(client, address)  # first, so that nobody is evicted for nothing
            self._roster.admit(client)

    def _sweep(self) -> None:
        settings, now = self._settings, monotonic()
        interval = min(1, min(settings.idle_timeout, settings.total_timeout, settings.storage_timeout) / 4)
        self._next_sweep = asyncio.get_running_loop().call_later(interval, self._sweep)
        for client in self._tasks:
            if client.wire.waiting:
                client.enforce_timeouts(now)
            elif now - client.wire.active_at > settings.storage_timeout:
                self._interrupt(client, Reply.STORAGE_TIMEOUT, "reached smtp.storage_timeout")

    def _interrupt(self, client: Client, reply: Reply, detail: str) -> None:
        """Hang up even on a client that is waiting for us. A commit under way still completes."""
        client.hang_up(reply, detail)
        self._tasks[client].cancel()
