"""Verifies a message's sender, within the time that its origin allows."""

from collections.abc import Sequence
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_address

from pydantic import TypeAdapter

from postbay.auth.evidence import Evidence
from postbay.auth.results import Verdict
from postbay.auth.verifier import Verifier
from postbay.inbound.envelope import Envelope
from postbay.inbound.policy import Case
from postbay.storage.messages import Message

DNS_SECONDS = 5
_TRUSTED_DNS_SECONDS = 1  # also for our own mail, which its signature verifies without DNS
_VERDICT = TypeAdapter(Verdict)


class Judge:
    def __init__(self, verifier: Verifier, trusted_networks: Sequence[IPv4Network | IPv6Network]) -> None:
        self._verifier = verifier
        self._trusted_networks = trusted_networks
        self._is_trusted = lru_cache(maxsize=10_000)(self._in_trusted_network)

    async def case(
        self,
        evidence: Evidence,
        authors: Sequence[str],
        envelope: Envelope,
        dns_seconds: float | None = None,
    ) -> Case:
        trusted = envelope.client_ip is not None and self._is_trusted(envelope.client_ip)
        is_quick = trusted or envelope.client_ip is None
        verdict = await self._verifier.verify(
            evidence,
            client_ip=envelope.client_ip,
            helo=envelope.helo,
            mail_from=envelope.mail_from,
            timeout=_TRUSTED_DNS_SECONDS if is_quick else dns_seconds or DNS_SECONDS,
        )
        return Case(authors, envelope.mail_from, verdict, trusted)

    def _in_trusted_network(self, client_ip: str) -> bool:
        address = ip_address(client_ip)
        return any(address in network for network in self._trusted_networks)


def record_verdict(message: Message, verdict: Verdict) -> None:
    message.sender_verified = verdict.sender_verified
    message.auth = _VERDICT.dump_python(verdict, include={"spf", "dkim", "dmarc", "arc"})
