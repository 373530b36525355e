"""The [http] section."""

from pydantic import HttpUrl

from postbay.config.values import Endpoint, HostPort, Section


class HttpSettings(Section):
    listen: Endpoint = HostPort("127.0.0.1", 8025)
    """Address of the API and the web inbox."""
    public_url: HttpUrl | None = None
    """Where others reach this server. Unset: links use the request's host, or `listen` in a webhook."""

    @property
    def scheme(self) -> str:
        return "http"
