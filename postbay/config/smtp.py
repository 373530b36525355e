"""The [smtp] and [tls] sections."""

from pathlib import Path
from typing import Self

from pydantic import ByteSize, Field, model_validator

from postbay.config.values import Endpoint, HostPort, Listed, Network, Section, Size


class SmtpSettings(Section):
    listen: Listed[Endpoint] = Field(default=[HostPort("127.0.0.1", 2525)], min_length=1)
    """Addresses to receive mail on. An MX uses `["0.0.0.0:25", "[::]:25"]`."""
    max_message_size: Size = ByteSize(50_000_000)
    """Larger messages get 552."""
    trusted_proxies: Listed[Network] = Field(default=[])
    """Only these may send a PROXY protocol header."""
    trusted_networks: Listed[Network] = Field(default=[])
    """Their mail gets true verdicts (1 s at most) but is approved whatever they say."""


class TlsSettings(Section):
    cert: Path | None = None
    """PEM certificate chain, reloaded when it changes. Unset: a self-signed one, made at first start."""
    key: Path | None = None
    """PEM private key of `cert`."""

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.cert is None) != (self.key is None):
            raise ValueError("set both tls.cert and tls.key, or neither")
        return self
