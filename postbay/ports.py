"""Addresses to listen on, and what to do when one cannot be had."""

import errno
import os
import socket
from ipaddress import ip_address
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # client commands use this module, and the settings are slow to import
    from postbay.config.values import HostPort

_BACKLOG = 1024
_NO_SUCH_ADDRESS = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL, errno.EPROTONOSUPPORT)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def has_ipv6() -> bool:
    try:
        with socket.socket(socket.AF_INET6) as probe:
            probe.bind(("::1", 0))
    except OSError:
        return False
    return True


def bind(address: HostPort, *, both_families: bool = True) -> socket.socket:
    """Raises OSError with the address as its `filename`. `both_families` lets `[::]` take IPv4 too."""
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    dual = both_families and address.host == "::" and socket.has_dualstack_ipv6()
    try:
        return socket.create_server(address, family=family, backlog=_BACKLOG, dualstack_ipv6=dual)
    except OSError as error:
        error.filename = str(address)
        raise


def explain_bind_failure(error: OSError, setting: str) -> tuple[str, str]:
    """What went wrong at the address in the error's `filename`, and the fix."""
    from postbay.config.values import host_port

    cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
    return f"Cannot listen on {error.filename}: {cause}", _fix(error, host_port(error.filename), setting)


def _fix(error: OSError, address: HostPort, setting: str) -> str:
    host, port = address
    if error.errno == errno.EADDRINUSE:
        usual = " (often Postfix or Exim: `sudo systemctl disable --now postfix`)" if port == 25 else ""
        return (
            f"Another program is listening there, and `sudo ss -ltnp 'sport = :{port}'` names it. "
            f"Stop it{usual}, or change {setting}."
        )
    if error.errno == errno.EACCES:
        return (
            "Ports below 1024 need CAP_NET_BIND_SERVICE. Run Postbay with deploy/postbay.service, which "
            f"grants it; or run `sudo sysctl net.ipv4.ip_unprivileged_port_start={port}` (for a container, "
            f"pass that to `--sysctl`); or change {setting}."
        )
    if error.errno in _NO_SUCH_ADDRESS and ":" in host and not has_ipv6():
        return f'This machine has no IPv6. Remove "{address}" from {setting}, and keep to "0.0.0.0:{port}".'
    return f'Change {setting} to an address of this machine, or to "0.0.0.0:{port}" for all of them.'
