"""Hands a message to another SMTP server: the relay, or a recipient's MX."""

import asyncio
import random
import ssl
from base64 import b64encode
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from ipaddress import ip_address

from aiosmtplib import SMTP, SMTPException, SMTPHeloError, SMTPResponseException

from postbay.auth.resolver import DnsFailure, Resolver
from postbay.config.outbound import Relay
from postbay.config.settings import Settings
from postbay.networks import is_public
from postbay.outbound import outcomes
from postbay.outbound.outcomes import Outcomes
from postbay.storage.sent import Outcome

_CONNECT_SECONDS = 30
_COMMAND_SECONDS = 300  # RFC 5321 §4.5.3.2
_DATA_SECONDS = 600
_SESSION_SECONDS = 1800
_QUIT_SECONDS = 1
_MAX_HOSTS = 5
_ADDRESSES_PER_FAMILY = 2


@dataclass(frozen=True, slots=True)
class Parcel:
    mail_from: str
    raw: bytes
    is_international: bool  # an address in its envelope or header is not ASCII (RFC 6531)


class _NoSession(Exception):
    """No recipient was refused: the server could not be reached, or not safely."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


async def by_relay(hostname: str, relay: Relay, parcel: Parcel, recipients: Sequence[str]) -> Outcomes:
    found: Outcomes = {}
    try:
        async with _relay_session(hostname, relay) as smtp:
            await _transfer(smtp, relay.host, parcel, recipients, found)
    except _NoSession as failure:
        found = dict.fromkeys(recipients, failure.outcome) | found
    return {address: _without_password(outcome, relay) for address, outcome in found.items()}


async def check_relay(settings: Settings) -> str | None:
    """What keeps the relay from being used, if anything. Sends no mail."""
    if relay := settings.outbound.relay_server:
        try:
            async with _relay_session(settings.hostname, relay):
                pass
        except _NoSession as failure:
            return _without_password(failure.outcome, relay).error_message
    return None


async def directly(
    settings: Settings, resolver: Resolver, domain: str, parcel: Parcel, recipients: Sequence[str]
) -> Outcomes:
    found: Outcomes = {}
    try:
        servers = await _servers(settings, resolver, domain)
    except _NoSession as failure:
        return dict.fromkeys(recipients, failure.outcome)
    for host, address in servers:
        tried: Outcomes = {}
        try:
            async with _mx_session(settings, host, address) as smtp:
                await _transfer(smtp, host, parcel, recipients, tried)
        except _NoSession as failure:  # what an earlier server answered tells more
            found = dict.fromkeys(recipients, failure.outcome) | found
        found |= tried
        if not (recipients := [one for one in recipients if found[one].status == "deferred"]):
            break
    return found


async def _servers(settings: Settings, resolver: Resolver, domain: str) -> list[tuple[str, str]]:
    """Names and addresses, in the order in which to try them (RFC 5321 §5.1)."""
    no_answer = outcomes.deferred("dns_failure", f"DNS gave no answer for the mail servers of {domain}.")
    try:
        records = await resolver.mx(domain) or [(0, domain)]
    except DnsFailure:
        raise _NoSession(no_answer) from None
    hosts = [host for _, host in sorted(records, key=lambda mx: (mx[0], random.random())) if host != "."]
    if not hosts:  # RFC 7505
        raise _NoSession(outcomes.bounced("null_mx", f"{domain} says in DNS that it takes no mail."))
    hosts = hosts[:_MAX_HOSTS]
    answers = await asyncio.gather(*map(resolver.addresses, hosts), return_exceptions=True)
    known = {host: answer for host, answer in zip(hosts, answers, strict=True) if isinstance(answer, list)}
    if servers := [(host, address) for host in known for address in _reachable(settings, known[host])]:
        return servers
    if not all(isinstance(answer, list) for answer in answers):
        raise _NoSession(no_answer)
    if any(known.values()):
        problem = (
            f"The mail servers of {domain} have private addresses, which outbound.allow_networks must admit."
        )
        raise _NoSession(outcomes.bounced("private_address", problem))
    raise _NoSession(outcomes.bounced("no_mail_server", f"DNS names no mail server for {domain}."))


def _reachable(settings: Settings, addresses: Sequence[str]) -> list[str]:
    admitted = settings.outbound.allow_networks
    allowed = [ip for ip in map(ip_address, addresses) if is_public(ip) or any(ip in net for net in admitted)]
    families = ([str(ip) for ip in allowed if ip.version == version] for version in (4, 6))
    return [address for family in families for address in family[:_ADDRESSES_PER_FAMILY]]


def _unverified_tls() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


@asynccontextmanager
async def _session(smtp: SMTP, server: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_SESSION_SECONDS):
            yield
    except SMTPResponseException as error:  # even 5xx: it says nothing about any recipient
        outcome = _refusal(server, error)
        raise _NoSession(replace(outcome, status="deferred", error_code="connection_refused")) from None
    except (SMTPException, OSError) as error:
        cause = str(error) or "it took too long"
        raise _NoSession(
            outcomes.deferred("connection_failed", f"No delivery to {server}: {cause}")
        ) from None
    else:
        with suppress(SMTPException, OSError):
            # Not `quit`: that lets go of a TLS socket which stays open until the other side answers.
            await smtp.execute_command(b"QUIT", timeout=_QUIT_SECONDS)
    finally:
        if smtp.transport and isinstance(smtp.transport, asyncio.WriteTransport):
            smtp.transport.abort()  # a polite close waits for the other side
        smtp.close()


@asynccontextmanager
async def _relay_session(hostname: str, relay: Relay) -> AsyncIterator[SMTP]:
    smtp = SMTP(
        hostname=relay.host,
        port=relay.port,
        local_hostname=hostname,
        use_tls=relay.implicit_tls,
        start_tls=False if relay.implicit_tls else None if relay.is_loopback else True,
        tls_context=_unverified_tls() if relay.is_loopback else await asyncio.to_thread(_verified_tls),
        timeout=_CONNECT_SECONDS,
    )
    async with _session(smtp, f"{relay.host} (outbound.relay)"):
        await smtp.connect()
        if relay.username:
            try:
                await smtp.login(relay.username, relay.password)
            except SMTPResponseException as error:  # its text could repeat what we sent
                problem = f"The relay answered {error.code} to the user name and password in outbound.relay."
                raise _NoSession(outcomes.deferred("relay_login_failed", problem)) from None
        yield smtp


@cache
def _verified_tls() -> ssl.SSLContext:
    return ssl.create_default_context()


@asynccontextmanager
async def _mx_session(settings: Settings, host: str, address: str) -> AsyncIterator[SMTP]:
    """Connects to the address that was checked. TLS is opportunistic, as between all MXes (RFC 7435)."""
    smtp = SMTP(
        hostname=address,
        port=settings.outbound.direct_port,
        local_hostname=settings.hostname,
        start_tls=False,
        timeout=_CONNECT_SECONDS,
    )
    async with _session(smtp, host):
        await smtp.connect()
        await _greet(smtp)
        if smtp.supports_extension("starttls"):
            try:
                await smtp.starttls(server_hostname=host, tls_context=_unverified_tls())
            except SMTPException, OSError:
                smtp.close()
                await smtp.connect()
        yield smtp


async def _greet(smtp: SMTP) -> None:
    if smtp.is_ehlo_or_helo_needed:
        try:
            await smtp.ehlo()
        except SMTPHeloError:
            await smtp.helo()


async def _transfer(
    smtp: SMTP, server: str, parcel: Parcel, recipients: Sequence[str], found: Outcomes
) -> None:
    """Adds to `found` as it goes, so that a broken connection loses no verdict."""
    await _greet(smtp)
    can_utf8 = smtp.supports_extension("smtputf8")
    for address in recipients:
        if not can_utf8 and (parcel.is_international or not address.isascii()):
            found[address] = outcomes.bounced("needs_smtputf8", f"{server} takes only ASCII addresses.")
    if not (waiting := [address for address in recipients if address not in found]):
        return
    options = [f"SIZE={len(parcel.raw)}"] if smtp.supports_extension("size") else []
    if parcel.is_international or not "".join(waiting).isascii():
        options += ["SMTPUTF8", "BODY=8BITMIME"]
    try:
        await smtp.mail(parcel.mail_from, options=options, encoding="utf-8", timeout=_COMMAND_SECONDS)
        for address in waiting:
            try:
                await smtp.rcpt(address, encoding="utf-8", timeout=_COMMAND_SECONDS)
            except SMTPResponseException as refusal:
                found[address] = _refusal(server, refusal)
        if all(address in found for address in waiting):
            return
        outcome = outcomes.of_reply(server, *await smtp.data(parcel.raw, timeout=_DATA_SECONDS))
    except SMTPResponseException as refusal:
        outcome = _refusal(server, refusal)
    for address in waiting:
        found.setdefault(address, outcome)


def _refusal(server: str, error: SMTPResponseException) -> Outcome:
    """A 2xx out of turn is no word that the message was taken."""
    if error.code // 100 == 2:
        return outcomes.deferred("connection_failed", f"{server} answered {error.code} out of turn.")
    return outcomes.of_reply(server, error.code, error.message)


def _without_password(outcome: Outcome, relay: Relay) -> Outcome:
    if not relay.password:
        return outcome
    logins = (relay.password, f"\0{relay.username}\0{relay.password}")
    secrets = [*(b64encode(login.encode()).decode() for login in logins), relay.password]

    def hidden(text: str | None) -> str | None:
        for secret in secrets:
            text = text and text.replace(secret, "***")
        return text

    return replace(
        outcome,
        smtp_response_text=hidden(outcome.smtp_response_text),
        error_message=hidden(outcome.error_message),
    )
