"""Keeps web pages away from the MCP endpoint, as the Streamable HTTP transport requires."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from postbay.config.settings import Settings
from postbay.errors import RequestError

_LOOPBACK = {"localhost", "127.0.0.1", "::1"}
_PRIVATE_SUFFIXES = (".localhost", ".internal")


def check_host_and_origin(settings: Settings, headers: Headers) -> None:
    own_names = {settings.hostname, settings.http.listen.host.lower(), *_LOOPBACK}
    if settings.http.public_url:
        own_names.add(_host_of(str(settings.http.public_url)))
    authority = headers.get("host", "").lower()
    host = _host_of(f"//{authority}")
    if host not in own_names and not _is_outside_public_dns(host):
        raise RequestError(
            421, "unknown_host", "This is not a name of this server. Set http.public_url to the URL you use."
        )
    for origin in headers.getlist("origin"):
        if _host_of(origin) not in own_names and origin.lower().partition("://")[2] != authority:
            raise RequestError(403, "forbidden_origin", "Pages of other sites may not call this server.")


def _host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _is_outside_public_dns(host: str) -> bool:
    """DNS rebinding needs a name that a stranger can register: not an address, or a container's name."""
    try:
        ip_address(host)
    except ValueError:
        return bool(host) and ("." not in host or host.endswith(_PRIVATE_SUFFIXES))
    return True
