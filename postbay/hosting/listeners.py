"""Whether each configured port is free or ours, and whether it is safe as configured."""

import errno
import socket
from collections.abc import Iterator
from ipaddress import ip_address
from pathlib import Path

from postbay.client.errors import ApiError, PostbayError
from postbay.config.settings import Settings
from postbay.config.values import HostPort
from postbay.hosting.audit import Finding
from postbay.hosting.probe import ask_readiness
from postbay.ports import bind, explain_bind_failure, is_loopback

_PATIENCE_SECONDS = 10
_MAX_GREETING_BYTES = 512  # RFC 5321 §4.5.3.1.5
_START = "Start it: `postbay serve`, or `sudo systemctl start postbay`."


def check_listeners(settings: Settings, config_file: Path | None) -> Iterator[Finding]:
    for address in settings.smtp.listen:
        yield _smtp_port(settings, address)
    yield _http_port(settings.http.listen, config_file)
    yield from _exposure(settings)


def _smtp_port(settings: Settings, address: HostPort) -> Finding:
    subject = f"SMTP on {address}"
    try:
        bind(address, both_families=False).close()
    except OSError as error:
        if _may_be_taken(error) and b"Postbay" in _greeting(settings, address):
            return Finding("ok", subject, "Postbay answers")
        return Finding("fault", subject, *explain_bind_failure(error, "smtp.listen"))
    return Finding("warning", subject, "the port is free, but Postbay is not running", _START)


def _http_port(address: HostPort, config_file: Path | None) -> Finding:
    subject = f"HTTP on {address}"
    try:
        bind(address).close()
    except OSError as error:
        taken = Finding("fault", subject, *explain_bind_failure(error, "http.listen"))
        if not _may_be_taken(error):
            return taken
        try:
            ask_readiness(config_file)
        except ApiError as refusal:
            return Finding("fault", subject, "Postbay is not ready", refusal.message)
        except PostbayError:
            return taken
        return Finding("ok", subject, "Postbay is ready")
    return Finding("ok", subject, "the port is free")


def _may_be_taken(error: OSError) -> bool:
    """A user who may not bind a low port is told that, even while a server is on it."""
    return error.errno in (errno.EADDRINUSE, errno.EACCES)


def _greeting(settings: Settings, address: HostPort) -> bytes:
    try:
        with socket.create_connection(address.reachable(), _PATIENCE_SECONDS) as connection:
            own = ip_address(connection.getsockname()[0])
            if any(own in network for network in settings.smtp.trusted_proxies):
                connection.sendall(b"PROXY UNKNOWN\r\n")
            return connection.recv(_MAX_GREETING_BYTES)
    except OSError:
        return b""


def _exposure(settings: Settings) -> Iterator[Finding]:
    smtp, http = settings.smtp, settings.http
    public = [address for address in smtp.listen if not is_loopback(address.host)]
    if not (is_loopback(settings.hostname) or smtp.trusted_proxies or any(one.port == 25 for one in public)):
        fix = 'Set smtp.listen = ["0.0.0.0:25", "[::]:25"], unless port 25 is forwarded here.'
        yield Finding("warning", "SMTP", "senders use port 25, which is not open to them", fix)
    if public and smtp.trusted_networks:
        networks = ", ".join(map(str, smtp.trusted_networks))
        fix = "Empty smtp.trusted_networks if anything there passes on mail from outside."
        yield Finding("warning", "SMTP", f"mail from {networks} is approved whatever its verdicts", fix)
    if http.scheme == "http" and not (is_loopback(http.listen.host) or http.trusted_proxies):
        fix = "Remove http.tls = false, or name the reverse proxy in http.trusted_proxies."
        yield Finding("warning", "HTTP", "keys cross the network in clear", fix)
