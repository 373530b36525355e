"""Audits the DNS records of our own host and domains, with checkdmarc."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Literal

import dns.exception
import dns.nameserver
import dns.resolver

from postbay.auth.dmarc_record import parse_record
from postbay.auth.exchange import Nameserver
from postbay.auth.resolver import system_nameservers
from postbay.mail.domains import ascii_domain

Level = Literal["ok", "warning", "fault"]

_LOOKUP_SECONDS = 4


@dataclass(frozen=True, slots=True)
class Finding:
    level: Level
    subject: str
    message: str
    fix: str | None = None


def audit_domain(
    domain: str,
    *,
    hostname: str,
    nameservers: Sequence[Nameserver] | None,
    dkim: tuple[str, str] | None = None,
) -> list[Finding]:
    """Blocks. Asks the name servers (None: the system's) and contacts no other host.

    `dkim` is the name and value of the record that our signing key needs.
    """
    name = ascii_domain(domain)
    if name is None:
        return [Finding("fault", "Domain", f"{domain!r} is not a domain name", "Correct its spelling.")]
    servers = system_nameservers() if nameservers is None else nameservers
    if not servers:
        return [Finding("warning", f"DNS of {name}", "not checked: no name server", "Set dns.nameservers.")]
    audit = _Audit(name, ascii_domain(hostname) or hostname, servers)
    return [
        *audit.findings("MX", audit.mx),
        *audit.findings("SPF", audit.spf),
        *(audit.findings("DKIM", lambda: audit.dkim(*dkim)) if dkim else []),
        *audit.findings("DMARC", audit.dmarc),
    ]


def audit_host(hostname: str, *, nameservers: Sequence[Nameserver] | None, ipv6: bool) -> list[Finding]:
    """Our own address records. `ipv6` is whether mail is taken over IPv6."""
    audit = _Audit(hostname, hostname, nameservers or system_nameservers())
    return audit.findings("Addresses", lambda: audit.addresses(ipv6))


def zone_line(name: str, record_type: str, value: str) -> str:
    """As a zone file has it, where no string of a TXT record is longer than 255 (RFC 1035 §3.3)."""
    if record_type == "TXT":
        value = " ".join(f'"{value[at : at + 255]}"' for at in range(0, len(value), 255))
    return f"{name}. {record_type} {value}"


_Note = tuple[Level, str, str | None]


class _Audit:
    def __init__(self, domain: str, hostname: str, servers: Sequence[Nameserver]) -> None:
        self.checkdmarc = _import_checkdmarc()
        # It would repeat answers for half an hour, whatever their TTL and whoever gave them.
        self.checkdmarc.utils.DNS_CACHE.clear()
        self._domain = domain
        self._hostname = hostname
        self._resolver = dns.resolver.Resolver(configure=False)
        self._resolver.nameservers = [dns.nameserver.Do53Nameserver(host, port) for host, port in servers]
        self._resolver.lifetime = _LOOKUP_SECONDS
        self._options = {"resolver": self._resolver, "timeout": _LOOKUP_SECONDS}

    def findings(self, kind: str, check: Callable[[], Iterator[_Note]]) -> list[Finding]:
        try:
            notes = list(check())
        except (dns.exception.DNSException, self.checkdmarc.utils.DNSException) as error:
            fix = "Check the domain's name servers and dns.nameservers, then try again."
            notes = [("fault", f"DNS gave no answer: {error}", fix)]
        return [
            Finding(level, f"{kind} of {self._domain}", _printable(text), fix) for level, text, fix in notes
        ]

    def addresses(self, ipv6: bool) -> Iterator[_Note]:
        own = sorted(self._addresses(self._hostname))
        if not own:
            fix = f"Publish an A or AAAA record for {self._hostname} with this server's public address."
            yield "fault", "there are none, so senders cannot reach this server", fix
        elif not ipv6 and any(":" in address for address in own):
            fix = 'Add "[::]:25" to smtp.listen, or remove the AAAA record.'
            yield "warning", "an AAAA record is published, but mail is not taken over IPv6", fix
        else:
            yield "ok", ", ".join(own), None

    def dkim(self, name: str, value: str) -> Iterator[_Note]:
        line = zone_line(name, "TXT", value)
        published = ["".join(text.split()) for text in self._lookup(name, "TXT")]
        if not published:
            yield "warning", "no DKIM record, so receivers may distrust replies", f"Publish: {line}"
        elif not any(value.rpartition("p=")[2] in text for text in published):
            yield "fault", "the published key is not ours, so our signatures fail", f"Replace it with: {line}"
        else:
            yield "ok", f"our key is at {name}", None

    def mx(self) -> Iterator[_Note]:
        publish = f"Publish: {self._domain}. MX 10 {self._hostname}."
        utils = self.checkdmarc.utils
        try:
            records = utils.get_mx_records(self._domain, **self._options)
        except utils.DNSExceptionNXDOMAIN:
            records = []
        hosts = [record["hostname"].lower() for record in records]
        if not hosts:
            yield "fault", "no MX record names a host, so senders cannot find this server", publish
            return
        own = self._addresses(self._hostname)
        ours = [host for host in hosts if host == self._hostname or own & self._addresses(host)]
        if others := [host for host in hosts if host not in ours]:
            yield (
                "warning",
                f"{'some mail' if ours else 'mail'} goes to another provider: {', '.join(others)}",
                "Changing the MX takes that mail away from its mailboxes there. To keep them, give Postbay a "
                f"subdomain such as in.{self._domain}. Otherwise leave one MX: 10 {self._hostname}.",
            )
        if ours:
            yield "ok", f"mail goes to {', '.join(ours)}", None

    def spf(self) -> Iterator[_Note]:
        suggestion = f'{self._domain}. TXT "v=spf1 mx -all"'
        if not any(text.lower().startswith("v=spf1") for text in self._lookup(self._domain, "TXT")):
            yield "warning", "no SPF record, so receivers may distrust replies", f"Publish: {suggestion}"
            return
        report = self.checkdmarc.spf.check_spf(self._domain, **self._options)
        if not report["valid"]:
            yield "fault", report["error"], f"Keep one valid SPF record, such as: {suggestion}"
            return
        if {"all", "+all"} & set(report["record"].lower().split()):
            yield "fault", "the record lets every host send for this domain", "End it with -all."
        else:
            yield "ok", report["record"], None
        for warning in report["warnings"]:
            yield "warning", warning, f"Review the SPF record of {self._domain}."

    def dmarc(self) -> Iterator[_Note]:
        suggestion = f'_dmarc.{self._domain}. TXT "v=DMARC1; p=reject"'
        published = self._lookup(f"_dmarc.{self._domain}", "TXT")
        report = self.checkdmarc.dmarc.check_dmarc(
            self._domain, ignore_unrelated_records=True, **self._options
        )
        record = parse_record(report["record"] or "")
        if not published and not report["record"]:
            yield "warning", "no DMARC record, so anyone may forge this domain", f"Publish: {suggestion}"
        elif not report["valid"] or record is None:
            problem = report.get("error", "the record is not valid")
            yield "fault", problem, f"Keep one valid DMARC record, such as: {suggestion}"
        elif (record.policy if report["location"] == self._domain else record.subdomain_policy) == "none":
            fix = f"Once all of the domain's real mail passes, publish: {suggestion}"
            yield "warning", f"the policy lets forged mail through: {report['record']}", fix
        else:
            yield "ok", report["record"], None

    def _addresses(self, host: str) -> set[str]:
        return {*self._lookup(host, "A"), *self._lookup(host, "AAAA")}

    def _lookup(self, name: str, record_type: str) -> list[str]:
        """checkdmarc's reports do not tell a missing record from a failed look-up. This does."""
        try:
            return list(self.checkdmarc.utils.query_dns(name, record_type, **self._options))
        except dns.resolver.NXDOMAIN, dns.resolver.NoAnswer:
            return []


def _import_checkdmarc() -> ModuleType:
    """Late, as it takes a quarter of a second and 30 MB."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="DSA is deprecated")  # dnspython's DNSSEC module
        import checkdmarc
    module: ModuleType = checkdmarc
    return module


def _printable(text: str) -> str:
    """Records are anyone's text, and findings go to a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
