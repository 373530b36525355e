"""Puts one question to the name servers."""

import asyncio
import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dns.asyncquery
import dns.exception
import dns.message
import dns.name
import dns.rcode

Nameserver = tuple[str, int]
Question = tuple[str, str]  # a lower-case name without its last dot, and a record type

_EDNS_BYTES = 1232  # fits any path without fragments
_RESEND_AFTER_SECONDS = (1, 2, 2)
_MAX_TTL = 3600
_MAX_NEGATIVE_TTL = 300
_UNSTATED_NEGATIVE_TTL = 30


class DnsFailure(Exception):
    """No answer for now; asking later may bring one."""


@dataclass(frozen=True, slots=True)
class Answer:
    records: tuple[str, ...]  # an MX record is its preference, a space and its host
    name_exists: bool
    expires: float  # by time.monotonic


async def ask(question: Question, nameservers: Sequence[Nameserver]) -> Answer:
    """Sends again when an answer is late, and still listens for the earlier ones. Sets no deadline."""
    name = dns.name.Name([*question[0].encode().split(b"."), b""])
    turns = itertools.cycle(nameservers)
    pauses = iter(_RESEND_AFTER_SECONDS)
    attempts: dict[asyncio.Task[Answer | None], Nameserver] = {}
    failed: set[Nameserver] = set()
    try:
        while not failed.issuperset(nameservers):
            server = next(server for server in turns if server not in failed)
            attempts[asyncio.create_task(_ask_one(name, question[1], server))] = server
            done, _ = await asyncio.wait(attempts, timeout=next(pauses, None), return_when="FIRST_COMPLETED")
            for attempt in done:
                if answer := attempt.result():
                    return answer
                failed.add(attempts.pop(attempt))
        raise DnsFailure
    finally:
        for attempt in attempts:
            attempt.cancel()
        await asyncio.gather(*attempts, return_exceptions=True)


async def _ask_one(name: dns.name.Name, record_type: str, server: Nameserver) -> Answer | None:
    try:
        response = await _send(dns.message.make_query(name, record_type, payload=_EDNS_BYTES), server)
        if response.rcode() == dns.rcode.FORMERR:  # a server without EDNS (RFC 6891 §7)
            response = await _send(dns.message.make_query(name, record_type), server)
        return _read(response, record_type)
    except OSError, EOFError, ValueError, dns.exception.DNSException:
        return None


async def _send(query: dns.message.Message, server: Nameserver) -> dns.message.Message:
    host, port = server
    response, _ = await dns.asyncquery.udp_with_fallback(
        query, host, port=port, ignore_unexpected=True, ignore_errors=True
    )
    return response


def _read(response: dns.message.Message, record_type: str) -> Answer | None:
    code = response.rcode()
    if code not in (dns.rcode.NOERROR, dns.rcode.NXDOMAIN) or not isinstance(
        response, dns.message.QueryMessage
    ):
        return None
    now = time.monotonic()
    try:
        chain = response.resolve_chaining()
    except dns.message.ChainTooLong:  # a CNAME loop, which asking again will not mend
        return Answer((), True, now + _UNSTATED_NEGATIVE_TTL)
    if chain.answer:
        records = tuple(_text(record, record_type) for record in chain.answer)
        return Answer(records, True, now + min(chain.minimum_ttl, _MAX_TTL))
    ttl = min(chain.minimum_ttl, _MAX_NEGATIVE_TTL if response.authority else _UNSTATED_NEGATIVE_TTL)
    return Answer((), code == dns.rcode.NOERROR or bool(chain.cnames), now + ttl)


def _text(record: Any, record_type: str) -> str:
    if record_type == "TXT":
        return b"".join(record.strings).decode(errors="replace")
    if record_type == "MX":
        return f"{record.preference} {record.exchange.to_text(omit_final_dot=True).lower()}"
    return str(record).removesuffix(".").lower()
