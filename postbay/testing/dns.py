"""A name server on loopback, so that tests decide what DNS says and when."""

import asyncio
import socket
import threading
from contextlib import suppress
from typing import Self

import dns.exception
import dns.message
import dns.name
import dns.rcode
import dns.rdata
import dns.rrset
from dns.name import Name
from dns.rdataclass import IN
from dns.rdatatype import RdataType
from dns.rdtypes.ANY.TXT import TXT

_HOST = "127.0.0.1"
_TXT_STRING_BYTES = 255
_PLAIN_UDP_BYTES = 512
_TCP_BYTES = 65535
_PORT_ATTEMPTS = 20


class DnsServer:
    """Serves UDP and TCP on a free port, from its own thread, for the length of a `with` block.

    `queries` lists each (name, type) asked. Resolvers may remember for `negative_ttl` seconds that a
    record was missing.
    """

    def __init__(self, *, negative_ttl: int = 60) -> None:
        self.queries: list[tuple[str, str]] = []
        self._soa = dns.rrset.from_text(".", negative_ttl, "IN", "SOA", f". . 1 1 1 1 {negative_ttl}")
        self._records: dict[Name, dict[RdataType, dns.rrset.RRset]] = {}
        self._delays: dict[Name, float] = {}
        self._failing: set[Name] = set()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        udp, tcp = _bind_both()
        self.nameserver: tuple[str, int] = udp.getsockname()
        self.address = f"{_HOST}:{self.nameserver[1]}"
        self._loop = asyncio.SelectorEventLoop()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=(udp, tcp), name="test-dns", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def add(self, name: str, type: str, value: str | bytes, ttl: int = 300) -> None:
        """A TXT value is the text itself, of any length. Others are written as in a zone file."""
        owner, kind = dns.name.from_text(name), RdataType.make(type)
        data = value.encode() if isinstance(value, str) else value
        record: dns.rdata.Rdata
        if kind == RdataType.TXT:
            starts = range(0, len(data) or 1, _TXT_STRING_BYTES)
            record = TXT(IN, kind, [data[at : at + _TXT_STRING_BYTES] for at in starts])
        else:
            record = dns.rdata.from_text(IN, kind, data.decode(), origin=dns.name.root, relativize=False)
        with self._lock:
            self._records.setdefault(owner, {}).setdefault(kind, dns.rrset.RRset(owner, IN, kind)).add(
                record, ttl
            )

    def remove(self, name: str) -> None:
        """Removes every record of exactly this name."""
        with self._lock:
            self._records.pop(dns.name.from_text(name), None)

    def delay(self, name: str, seconds: float) -> None:
        """Answers late for this name and all below it."""
        with self._lock:
            self._delays[dns.name.from_text(name)] = seconds

    def fail(self, name: str) -> None:
        """Answers SERVFAIL for this name and all below it."""
        with self._lock:
            self._failing.add(dns.name.from_text(name))

    def heal(self, name: str) -> None:
        """Ends the delays and failures that were set on this name or below it."""
        healed = dns.name.from_text(name)
        with self._lock:
            self._delays = {
                zone: wait for zone, wait in self._delays.items() if not zone.is_subdomain(healed)
            }
            self._failing = {zone for zone in self._failing if not zone.is_subdomain(healed)}

    def respond(self, query: dns.message.Message) -> dns.message.Message:
        """Answers as a recursive resolver would, following CNAMEs."""
        response = dns.message.make_response(query, recursion_available=True)
        name, kind = query.question[0].name, query.question[0].rdtype
        if any(name.is_subdomain(zone) for zone in self._failing):
            response.set_rcode(dns.rcode.SERVFAIL)
            return response
        while (alias := self._records.get(name, {}).get(RdataType.CNAME)) and kind != RdataType.CNAME:
            if alias in response.answer:
                return response
            response.answer.append(alias)
            name = alias[0].target
        if records := self._records.get(name, {}).get(kind):
            response.answer.append(records)
            return response
        response.authority.append(self._soa)
        if not any(owner.is_subdomain(name) for owner in self._records):
            response.set_rcode(dns.rcode.NXDOMAIN)
        return response

    async def _reply(self, wire: bytes, *, over_tcp: bool) -> bytes:
        query = dns.message.from_wire(wire)
        name, kind = query.question[0].name, query.question[0].rdtype
        self.queries.append((name.to_text(omit_final_dot=True).lower(), kind.name))
        with self._lock:
            delay = max((wait for zone, wait in self._delays.items() if name.is_subdomain(zone)), default=0)
        await asyncio.sleep(delay)
        size = _TCP_BYTES if over_tcp else max(query.payload, _PLAIN_UDP_BYTES)
        with self._lock:
            return self.respond(query).to_wire(max_size=size, prefer_truncation=True, prepend_length=over_tcp)

    def _run(self, udp: socket.socket, tcp: socket.socket) -> None:
        with udp, tcp, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(udp, tcp))

    async def _serve(self, udp: socket.socket, tcp: socket.socket) -> None:
        tasks: set[asyncio.Task[None]] = set()

        def take(listener: socket.socket) -> None:
            with suppress(OSError):
                if listener is udp:
                    task = self._loop.create_task(self._serve_datagram(udp, *udp.recvfrom(_TCP_BYTES)))
                else:
                    connection = tcp.accept()[0]
                    task = self._loop.create_task(self._serve_connection(connection))
                    task.add_done_callback(lambda _: connection.close())
                tasks.add(task)
                task.add_done_callback(tasks.discard)

        for listener in (udp, tcp):
            self._loop.add_reader(listener, take, listener)
        await self._stop.wait()
        for listener in (udp, tcp):
            self._loop.remove_reader(listener)

    async def _serve_datagram(self, udp: socket.socket, wire: bytes, client: tuple[str, int]) -> None:
        with suppress(OSError, IndexError, dns.exception.DNSException):
            udp.sendto(await self._reply(wire, over_tcp=False), client)

    async def _serve_connection(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        received = b""
        with suppress(OSError, IndexError, dns.exception.DNSException):
            while data := await self._loop.sock_recv(connection, _TCP_BYTES):
                received += data
                while len(received) >= (end := 2 + int.from_bytes(received[:2])):
                    await self._loop.sock_sendall(
                        connection, await self._reply(received[2:end], over_tcp=True)
                    )
                    received = received[end:]


def _bind_both() -> tuple[socket.socket, socket.socket]:
    """A port that is free for TCP may be taken for UDP."""
    for _ in range(_PORT_ATTEMPTS):
        tcp = socket.create_server((_HOST, 0))
        udp = socket.socket(type=socket.SOCK_DGRAM)
        try:
            udp.bind(tcp.getsockname())
        except OSError:
            tcp.close()
            udp.close()
            continue
        tcp.setblocking(False)
        udp.setblocking(False)
        return udp, tcp
    raise OSError("found no loopback port that is free for both UDP and TCP")
