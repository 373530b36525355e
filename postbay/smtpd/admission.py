"""Who is at the other end of a connection, and whether there is room for them."""

import asyncio
import heapq
import logging
import resource
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from time import monotonic

from aiosmtpd.proxy_protocol import V2_CMD, get_proxy

from postbay.auth.resolver import MAX_LOOKUPS
from postbay.config.smtp import SmtpSettings
from postbay.smtpd.client import Client
from postbay.smtpd.replies import Rejection, Reply
from postbay.smtpd.wire import Wire

log = logging.getLogger(__name__)

Address = IPv4Address | IPv6Address

PROXY_HEADER_SECONDS = 10
ABANDONED_AFTER_SECONDS = 10
_FILES_PER_CONNECTION = 2  # its socket, and the spool of a large message
_OTHER_FILES = 512  # the store, HTTP
_DNS_FILES = 4 * MAX_LOOKUPS  # sockets of unanswered look-ups, which never take more than half of the limit


def normal_address(text: str) -> Address:
    address = ip_address(text.partition("%")[0])
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


async def proxied_address(wire: Wire, proxy: Address) -> Address:
    """The client that a trusted proxy names. In a health check it names none, and is the client itself."""
    try:
        async with asyncio.timeout(PROXY_HEADER_SECONDS):
            header = await get_proxy(wire)
    except TimeoutError:
        raise Rejection(Reply.BAD_PROXY_HEADER, "is in smtp.trusted_proxies but sent no header") from None
    if not header.valid:
        raise Rejection(Reply.BAD_PROXY_HEADER, f"is in smtp.trusted_proxies, but: {header.error}")
    if header.command == V2_CMD.LOCAL or not isinstance(header.src_addr, Address):
        return proxy
    return normal_address(str(header.src_addr))


def make_room_for_connections(wanted: int) -> int:
    """Raise the limit on open files, and return how many connections it allows."""
    for_mail = wanted * _FILES_PER_CONNECTION + _OTHER_FILES
    needed = for_mail + min(for_mail, _DNS_FILES)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return wanted
    with suppress(ValueError, OSError):  # macOS has a ceiling below the hard limit that it reports
        raised = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        soft = raised
    left = soft - min(soft // 2, _DNS_FILES)
    allowed = min(wanted, max(left - _OTHER_FILES, left // 2) // _FILES_PER_CONNECTION)
    if allowed < wanted:
        log.log(
            logging.WARNING if allowed < wanted // 2 else logging.INFO,
            "Serving %d SMTP connections at most: smtp.max_connections needs %d open files, and the "
            "limit is %d. Raise it (ulimit -n, or LimitNOFILE in systemd).",
            *(allowed, needed, soft),
        )
    return allowed


class Roster:
    """The clients being served. When it is full, idle ones make way, so idling cannot keep mail out."""

    def __init__(self, settings: SmtpSettings) -> None:
        self._capacity = make_room_for_connections(settings.max_connections)
        self._per_address = settings.max_connections_per_address
        self._origins: dict[Client, bytes | None] = {}  # None until a proxy has named the client
        self._by_origin: dict[bytes, set[Client]] = {}

    def admit(self, client: Client) -> None:
        self._origins.setdefault(client, None)
        if len(self._origins) > self._capacity:
            # One in a hundred at a time, so that a flood does not pay for a search per connection.
            self._evict(self._origins, 1 + self._capacity // 100, 0, Reply.TOO_MANY_CONNECTIONS)
        if len(self._origins) > self._capacity:
            raise Rejection(Reply.TOO_MANY_CONNECTIONS, "reached smtp.max_connections")

    def count_against(self, client: Client, address: Address) -> None:
        origin = address.packed[:8]  # all of IPv4; the /64 of IPv6, which one host commonly has to itself
        neighbours = self._by_origin.get(origin, ())
        if len(neighbours) >= self._per_address:
            self._evict(neighbours, 1, ABANDONED_AFTER_SECONDS, Reply.TOO_MANY_FROM_ADDRESS)
        if len(neighbours) >= self._per_address:
            raise Rejection(Reply.TOO_MANY_FROM_ADDRESS, "reached smtp.max_connections_per_address")
        self._origins[client] = origin
        self._by_origin.setdefault(origin, set()).add(client)

    def remove(self, client: Client) -> None:
        if origin := self._origins.pop(client, None):
            self._by_origin[origin].remove(client)
            if not self._by_origin[origin]:
                del self._by_origin[origin]

    def _evict(self, clients: Iterable[Client], count: int, idle_seconds: float, reply: Reply) -> None:
        latest = monotonic() - idle_seconds
        idle = [client for client in clients if client.wire.active_at <= latest and client.wire.waiting]
        for client in heapq.nsmallest(count, idle, key=lambda client: client.wire.active_at):
            client.hang_up(reply, "idle the longest, and closed to make room for a new connection")
            self.remove(client)
