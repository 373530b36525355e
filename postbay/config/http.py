"""The [http] section."""

from pydantic import Field, HttpUrl, SecretStr, field_validator

from postbay.config.values import Count, Endpoint, HostPort, Listed, Network, Seconds, Section
from postbay.ports import is_loopback


class HttpSettings(Section):
    listen: Endpoint = HostPort("127.0.0.1", 8025)
    """Address of the API and the web inbox. `[::]` takes IPv4 too."""
    public_url: HttpUrl | None = None
    """Where others reach this server. Unset: links use the request's host, or `listen` in a webhook."""
    tls: bool | None = None
    """Serve HTTPS, with the certificate of `[tls]`. Unset: on, unless `listen` is a loopback address."""
    trusted_proxies: Listed[Network] = []
    """Only these are believed when they send X-Forwarded-For and X-Forwarded-Proto."""
    max_connections: Count = 2000
    """At this many, or a sixteenth of the limit on open files, the longest idle is closed to make room."""
    idle_timeout: Seconds = 60
    """Seconds to wait for a request's headers, and again for each 16 KiB of its body."""
    metrics_key: SecretStr | None = Field(default=None, min_length=16)
    """A key that opens /metrics and nothing else. Unset: only the operator's key does."""

    @field_validator("public_url", mode="before")
    @classmethod
    def _with_a_scheme(cls, value: object) -> object:
        if value and "://" not in str(value):
            raise ValueError('write it like "https://mail.example.com"')
        return value or None

    @property
    def scheme(self) -> str:
        secure = not is_loopback(self.listen.host) if self.tls is None else self.tls
        return "https" if secure else "http"
