"""SPF (RFC 7208): pyspf's evaluation over our own answers."""

import re
import socket
import warnings
from contextlib import suppress
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from postbay.auth.answers import Answers
from postbay.auth.exchange import DnsFailure, Question
from postbay.auth.results import SpfResult
from postbay.mail.domains import ascii_domain

with warnings.catch_warnings():  # compiling pyspf warns, which would fail test suites run with -W error
    warnings.filterwarnings("ignore", ".*invalid escape sequence")
    import spf

# All far above real use. pyspf's patterns take quadratic time in the length of a name.
MAX_POLICY_LENGTH = 32 * 1024  # of all the records that one check reads
MAX_NAMING_LENGTH = 3 * 1024  # of their terms other than ip4 and ip6
MAX_TERM_LENGTH = 300

_ADDRESS_TERM = re.compile(r" [-+?~]?ip[46]:[0-9a-f:./]{1,50}+(?![^ ])", re.IGNORECASE)
_MODIFIER_NAME = re.compile(r" (?:redirect|exp)=", re.IGNORECASE)


class SpfCheck:
    """One message's check. It runs again only when the answer at which it stopped has come."""

    def __init__(self, answers: Answers, client_ip: str | None, helo: str | None, mail_from: str) -> None:
        self._answers = answers
        self._client_ip = client_ip
        self._helo = helo or ""
        # The null sender is checked as postmaster at the HELO name (§2.4).
        local_part, at, domain = (mail_from or f"@{self._helo}").rpartition("@")
        self._local_part = local_part or "postmaster"
        self._domain = ascii_domain(domain) if at else None
        self._result: SpfResult | None = None
        self._stopped_at: Question | None = None

    def result(self) -> SpfResult:
        if self._result is None or self._can_go_on():
            self._result = self._evaluate()
        return self._result

    def _can_go_on(self) -> bool:
        if self._stopped_at is None:
            return False
        try:
            self._answers.get(*self._stopped_at)
        except DnsFailure:
            return False
        return True

    def _evaluate(self) -> SpfResult:
        if self._client_ip is None or self._domain is None:
            return SpfResult("none", self._domain)
        self._stopped_at = None
        try:
            query = _Query(self._answers, self._client_ip, self._local_part, self._domain, self._helo)
            code = query.check()[0]
        except Exception:  # pyspf lets assorted errors out on malformed records and addresses
            return SpfResult("permerror", self._domain)
        self._stopped_at = query.stopped_at
        return SpfResult(code, self._domain)


@lru_cache(maxsize=1024)
def _client_attributes(client_ip: str) -> dict[str, Any]:
    """What pyspf derives from the address, which is a third of the cost of a simple check."""
    client = SimpleNamespace()
    spf.query.set_ip(client, client_ip.partition("%")[0])
    return vars(client)


class _Query(spf.query):  # type: ignore[misc]
    void_lookups: int

    def __init__(self, answers: Answers, client_ip: str, local_part: str, domain: str, helo: str) -> None:
        super().__init__(None, f"postmaster@{domain}", helo)
        self.__dict__.update(_client_attributes(client_ip))
        # pyspf would split a quoted local part at its first @.
        self.l, self.s = local_part, f"{local_part}@{domain}"
        self.stopped_at: Question | None = None
        self._answers = answers
        self._policy_length = self._naming_length = 0

    def dns(self, name: str, qtype: str, cnames: object = None, ignore_void: bool = False) -> list[Any]:
        question = name.removesuffix(".").lower(), qtype
        try:
            records = self._answers.get(*question).records
        except DnsFailure:
            self.stopped_at = question
            raise spf.TempError("no answer from DNS") from None
        if not records and not ignore_void:
            self.void_lookups += 1
            if self.void_lookups > spf.MAX_VOID_LOOKUPS:
                raise spf.PermError("too many void look-ups")
        return [(record.encode(),) for record in records] if qtype == "TXT" else list(records)

    def dns_spf(self, domain: str) -> str | None:
        record: str | None = super().dns_spf(domain)
        if record is None:
            return None
        self._policy_length += len(record)
        naming_terms = _ADDRESS_TERM.sub("", record).split(" ")
        self._naming_length += sum(map(len, naming_terms))
        if (
            self._policy_length > MAX_POLICY_LENGTH
            or self._naming_length > MAX_NAMING_LENGTH
            or max(map(len, naming_terms)) > MAX_TERM_LENGTH
        ):
            raise spf.PermError("the policy is too long")
        # Modifier names ignore case (§4.6.1), which pyspf overlooks.
        return _MODIFIER_NAME.sub(lambda name: name[0].lower(), record)

    def dns_mx(self, domainname: str) -> list[str]:
        hosts = [record.partition(" ")[2] for record in self.dns(domainname, "MX")]
        if len(hosts) > spf.MAX_MX:
            raise spf.PermError("too many MX records")
        for host in hosts:  # so that all are looked up at once
            with suppress(DnsFailure):
                self._answers.get(host, self.A)
        # A host without an address of the client's family is no void look-up: the term had an answer.
        return [address for host in hosts for address in self.dns(host, self.A, ignore_void=True)]

    def cidrmatch(self, ipaddrs: list[str], n: int) -> bool:
        """As pyspf's, without the network objects on which it spends most of its time."""
        family = socket.AF_INET6 if self.v == "ip6" else socket.AF_INET
        client, host_bits = int(self.ipaddr), self.cidrmax - n
        return any(not (int.from_bytes(socket.inet_pton(family, ip)) ^ client) >> host_bits for ip in ipaddrs)

    def get_explanation(self, spec: str) -> None:
        """The sender's own text is never fetched or shown."""
