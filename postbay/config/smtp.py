"""The [smtp] and [tls] sections."""

from pathlib import Path
from typing import Self

from pydantic import ByteSize, Field, model_validator

from postbay.config.values import Count, Endpoint, HostPort, Listed, Network, Seconds, Section, Size


class SmtpSettings(Section):
    listen: Listed[Endpoint] = Field(default=[HostPort("127.0.0.1", 2525)], min_length=1)
    """Addresses to receive mail on. An MX uses `["0.0.0.0:25", "[::]:25"]`."""
    max_message_size: Size = ByteSize(50_000_000)
    """Larger messages get 552."""
    trusted_proxies: Listed[Network] = Field(default=[])
    """Only these may send a PROXY protocol header."""
    trusted_networks: Listed[Network] = Field(default=[])
    """Their mail gets true verdicts (1 s at most) but is approved whatever they say."""
    max_recipients: Count = 1000
    """Further recipients of one message get 452, and the sender sends to them separately."""
    max_connections: Count = 8000
    """At this many, the longest idle are closed to make room."""
    max_connections_per_address: Count = 250
    """From one IPv4 address or IPv6 /64. Further ones get 421."""
    max_bytes_in_flight: Size = ByteSize(5_000_000_000)
    """All messages that are still arriving, together. Past it, a message gets 452."""
    max_memory_in_flight: Size = ByteSize(128_000_000)
    """The part of that in memory, as each message is up to 256 KiB. Past it, the oldest gets 452."""
    max_errors: Count = 20
    """Malformed or misplaced commands since a connection's last stored message."""
    max_refused_recipients: Count = 200
    """Refused recipients since a connection's last stored message."""
    max_commands: Count = 5000
    """Commands of any kind since a connection's last stored message."""
    idle_timeout: Seconds = 300
    """Seconds to wait for a whole command, or for more of a message."""
    total_timeout: Seconds = 1800
    """Seconds that a connection may take to begin its next message, and again to send it."""
    storage_timeout: Seconds = 120
    """Seconds that checking a recipient or storing a message may take before the sender gets 421."""
    shutdown_grace: Seconds = 20
    """Seconds that messages already arriving get to finish when the server stops."""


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
