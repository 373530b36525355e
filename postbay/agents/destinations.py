"""Where webhooks may go. No message here repeats a URL, which may hold a secret."""

import asyncio
import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from pathlib import Path

from postbay.agents.threads import in_own_thread
from postbay.auth.resolver import DnsFailure, Resolver
from postbay.networks import is_public

_HOSTS_FILE = Path("/etc/hosts")
_CHECK_SECONDS = 3


class BadDestination(ValueError):
    pass


def refusal(address: str) -> str:
    return f"{address} is private or reserved; to let webhooks reach it, add it to agents.allow_networks"


def literal_address(host: str) -> str | None:
    """Also the spellings that only the C library reads, such as 2130706433, 0x7f.1 and 0177.0.0.1."""
    with suppress(ValueError):
        return str(ip_address(host))
    with suppress(OSError, ValueError):
        return str(IPv4Address(socket.inet_aton(host.removesuffix("."))))
    return None


class Destinations:
    """Without a resolver, names are looked up as by any other program on this machine."""

    def __init__(self, allowed: Sequence[IPv4Network | IPv6Network], resolver: Resolver | None) -> None:
        self._allowed = allowed
        self._resolver = resolver

    def admits(self, address: str) -> bool:
        return is_public(ip_address(address)) or self._is_listed(address)

    def _is_listed(self, address: str) -> bool:
        parsed = ip_address(address)
        if isinstance(parsed, IPv6Address):
            parsed = parsed.ipv4_mapped or parsed
        return any(parsed in network for network in self._allowed)

    def checked_host(self, url: str) -> str:
        """As much as can be checked without a look-up. Raises BadDestination."""
        from yarl import URL  # the parser that the request will go through

        try:
            parsed = URL(url)
            host = parsed.raw_host if parsed.scheme in ("http", "https") and parsed.port else None
        except ValueError:
            host = None
        if not host or not url.isprintable() or " " in url:
            raise BadDestination("must be an http:// or https:// URL, such as https://example.com/mail")
        if address := literal_address(host):
            if not self.admits(address):
                raise BadDestination(refusal(address))
            if address != host and ":" not in host:
                raise BadDestination(f"write the address as {address}")
        return host

    async def check(self, url: str) -> None:
        """A name that does not resolve yet passes: every connection is checked again."""
        host = self.checked_host(url)
        with suppress(OSError):
            async with asyncio.timeout(_CHECK_SECONDS):
                found = await self.resolve(host)
            refused = [address for address in found if not self.admits(address)]
            # `localhost` is also ::1, and must work when only 127.0.0.0/8 is listed.
            if refused and not any(map(self._is_listed, found)):
                raise BadDestination(refusal(refused[0]))

    async def resolve(self, host: str) -> list[str]:
        """Raises OSError when there is no address."""
        name = host.lower().removesuffix(".")
        if address := literal_address(name):
            return [address]
        if name.rpartition(".")[2] == "localhost":  # RFC 6761 §6.3
            return ["127.0.0.1", "::1"]
        found: list[str] = []
        with suppress(OSError, UnicodeError, DnsFailure):
            if self._resolver:
                found = _in_hosts_file(name) or await self._resolver.addresses(name)
            else:
                infos = await in_own_thread(lambda: socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))
                found = [str(info[4][0]) for info in infos]
        if not found:
            raise OSError(None, "DNS gave no address for its name")
        return found


def _in_hosts_file(name: str) -> list[str]:
    text = _HOSTS_FILE.read_text(encoding="utf-8", errors="replace") if _HOSTS_FILE.exists() else ""
    lines = (line.partition("#")[0].lower().split() for line in text.splitlines())
    return [address for words in lines if name in words[1:] and (address := literal_address(words[0]))]
