"""The one resolver: a bounded cache in front of shared, bounded look-ups."""

import asyncio
import ipaddress
import math
import resource
import time
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from weakref import WeakValueDictionary

import dns.resolver

from postbay.auth.exchange import Answer, DnsFailure, Nameserver, Question, ask
from postbay.auth.suffixes import load_suffix_list, registered_domain
from postbay.mail.domains import ascii_domain

__all__ = ["DnsFailure", "Resolver", "system_nameservers"]

LOOKUP_SECONDS = 7
FAILURE_MEMORY_SECONDS = 2
MAX_LOOKUPS = 2048
MAX_LOOKUPS_PER_DOMAIN = 16
MAX_CACHE_BYTES = 16 * 1024 * 1024

_ENTRY_BYTES = 600  # the name and Python's own overhead
_RECORD_BYTES = 64
_NO_RECORDS = Answer((), False, math.inf)


def system_nameservers() -> list[Nameserver]:
    try:
        return [(str(host), 53) for host in dns.resolver.Resolver().nameservers]
    except dns.resolver.NoResolverConfiguration:
        return [("127.0.0.1", 53)]  # as resolv.conf(5) says


class Resolver:
    """`nameservers` None means the system's. With none at all, every name has no records."""

    def __init__(self, nameservers: Sequence[Nameserver] | None) -> None:
        load_suffix_list()  # now, rather than while the first message waits
        self._nameservers = system_nameservers() if nameservers is None else list(nameservers)
        # Each answer, or None for a failure, with the time at which it expires.
        self._cache: OrderedDict[Question, tuple[Answer | None, float]] = OrderedDict()
        self._cache_bytes = 0
        self._in_flight: dict[Question, asyncio.Task[Answer | None]] = {}
        self._domain_slots: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def txt(self, name: str) -> list[str]:
        return list(await self._records(name, "TXT"))

    async def mx(self, name: str) -> list[tuple[int, str]]:
        """Preferences and hosts, the most preferred first. The host of a null MX (RFC 7505) is "."."""
        records = (record.split(" ", 1) for record in await self._records(name, "MX"))
        return sorted((int(preference), host) for preference, host in records)

    async def addresses(self, name: str) -> list[str]:
        """IPv4, then IPv6. One family is enough when the look-up of the other fails."""
        with suppress(ValueError):
            return [str(ipaddress.ip_address(name.strip("[]").lower().removeprefix("ipv6:")))]
        if ascii_domain(name) == "localhost":
            return ["127.0.0.1", "::1"]
        families = await asyncio.gather(
            self._records(name, "A"), self._records(name, "AAAA"), return_exceptions=True
        )
        found = [address for family in families if isinstance(family, tuple) for address in family]
        for family in families:
            if isinstance(family, BaseException) and not found:
                raise family
        return found

    async def close(self) -> None:
        lookups = list(self._in_flight.values())
        for lookup in lookups:
            lookup.cancel()
        await asyncio.gather(*lookups, return_exceptions=True)

    def known(self, question: Question) -> Answer | None:
        """The answer, if it takes no look-up. Raises DnsFailure when one has just failed."""
        answer, expires = self._cache.get(question, (None, 0))
        if expires <= time.monotonic():
            return None if self._nameservers and _is_in_dns(question[0]) else _NO_RECORDS
        if answer is None:
            raise _failure(question)
        self._cache.move_to_end(question)
        return answer

    def look_up(self, question: Question) -> asyncio.Task[Answer | None]:
        """The shared look-up, which yields None on failure. Use asyncio.wait, which never cancels it."""
        if question not in self._in_flight:
            lookup = self._in_flight[question] = asyncio.create_task(self._fetch(question))
            lookup.add_done_callback(lambda _: self._in_flight.pop(question))
        return self._in_flight[question]

    async def _records(self, name: str, record_type: str) -> tuple[str, ...]:
        question = ascii_domain(name) or "", record_type
        answer = self.known(question)
        if answer is None:
            lookup = self.look_up(question)
            await asyncio.wait([lookup])
            answer = None if lookup.cancelled() else lookup.result()
        if answer is None:
            raise _failure(question)
        return answer.records

    @cached_property
    def _slots(self) -> asyncio.Semaphore:
        """Sized at the first look-up, by when the server has raised its limit on open files."""
        return asyncio.Semaphore(_affordable_lookups())

    async def _fetch(self, question: Question) -> Answer | None:
        domain = registered_domain(question[0])
        domain_slots = self._domain_slots.setdefault(domain, asyncio.Semaphore(MAX_LOOKUPS_PER_DOMAIN))
        answer = None
        with suppress(TimeoutError, DnsFailure):
            async with asyncio.timeout(LOOKUP_SECONDS), domain_slots, self._slots:
                answer = await ask(question, self._nameservers)
        self._remember(question, answer)
        return answer

    def _remember(self, question: Question, answer: Answer | None) -> None:
        if question in self._cache:
            self._forget(question)
        self._cache[question] = (
            answer,
            answer.expires if answer else time.monotonic() + FAILURE_MEMORY_SECONDS,
        )
        self._cache_bytes += _size(answer)
        while self._cache_bytes > MAX_CACHE_BYTES:
            self._forget(next(iter(self._cache)))

    def _forget(self, question: Question) -> None:
        self._cache_bytes -= _size(self._cache.pop(question)[0])


def _affordable_lookups() -> int:
    """An unanswered look-up holds four sockets. Half of the open files are left for mail."""
    open_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return MAX_LOOKUPS if open_files == resource.RLIM_INFINITY else min(open_files // 8, MAX_LOOKUPS)


def _size(answer: Answer | None) -> int:
    return _ENTRY_BYTES + sum(_RECORD_BYTES + len(record) for record in (answer.records if answer else ()))


def _failure(question: Question) -> DnsFailure:
    return DnsFailure(f"DNS gave no answer for the {question[1]} record of {question[0]}")


def _is_in_dns(name: str) -> bool:
    """False for single labels, addresses, localhost (RFC 6761 §6.3) and what DNS cannot spell."""
    if not name.isascii() or len(name) > 253 or name.startswith("["):
        return False
    labels = name.split(".")
    if len(labels) < 2 or labels[-1] == "localhost" or labels[-1].isdigit():
        return False
    return all(0 < len(label) < 64 for label in labels)
