"""The [outbound] section."""

from dataclasses import dataclass, field
from typing import Annotated, Self
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, Field, SecretStr, model_validator

from postbay import ports
from postbay.config.policy import address_or_domain
from postbay.config.values import Count, Listed, Network, Seconds, Section

_RELAY_PORTS = {"smtp": 587, "smtps": 465}
_RELAY_FORM = (
    'write it like "smtp://user:password@relay.example.com:587", or with smtps:// for port 465, '
    "and percent-encode any / ? # [ ] or % in the password"
)


@dataclass(frozen=True, slots=True)
class Relay:
    host: str
    port: int
    implicit_tls: bool
    username: str
    password: str = field(repr=False)

    @property
    def is_loopback(self) -> bool:
        return ports.is_loopback(self.host)


def _read_relay(url: SecretStr) -> Relay:
    try:
        parts = urlsplit(url.get_secret_value().strip())
        port = parts.port or _RELAY_PORTS.get(parts.scheme, 0)
    except ValueError:  # its text may quote the password
        raise ValueError(_RELAY_FORM) from None
    if (
        parts.scheme not in _RELAY_PORTS
        or not parts.hostname
        or parts.path[1:] + parts.query + parts.fragment
    ):
        raise ValueError(_RELAY_FORM)
    implicit_tls = parts.scheme == "smtps" or port == _RELAY_PORTS["smtps"]
    return Relay(
        parts.hostname, port, implicit_tls, unquote(parts.username or ""), unquote(parts.password or "")
    )


def _relay_url(url: SecretStr) -> SecretStr:
    _read_relay(url)
    return url


class OutboundSettings(Section):
    model_config = Section.model_config | {"hide_input_in_errors": True}

    relay: Annotated[SecretStr, AfterValidator(_relay_url)] | None = None
    """`smtp://user:password@host:587` or `smtps://…`: the server that takes mail for other domains."""
    direct: bool = False
    """Deliver to each recipient's MX. With neither this nor `relay`, mail goes to managed domains only."""
    direct_port: Annotated[int, Field(gt=0, le=65535)] = 25
    """The port that direct delivery connects to."""
    allow_networks: Listed[Network] = Field(default=[])
    """Private ranges that direct delivery may reach."""
    allow_recipients: Listed[Annotated[str, AfterValidator(address_or_domain)]] = Field(default=[])
    """Addresses, and whole domains, that every key and agent may write to."""
    max_per_hour: Count = 1000
    """Recipients that one workspace may write to in an hour."""
    max_per_day: Count = 10_000
    """Recipients that one workspace may write to in 24 hours."""
    max_unverified_per_hour: Annotated[int, Field(ge=0)] = 20
    """Unverified senders that one workspace may answer in an hour without `send.any_recipient`."""
    max_agent_replies_per_conversation: Count = 10
    """Agents' answers in one conversation, in 24 hours."""
    max_agent_replies_per_recipient: Count = 50
    """Agents' answers from one inbox to one address, in 24 hours."""
    retry_after: Seconds = 60
    """Seconds before a deferred delivery is tried again. The pause doubles each time, up to an hour."""
    give_up_after: Seconds = 5 * 24 * 3600
    """Seconds after which a delivery that is still deferred counts as bounced."""

    @property
    def relay_server(self) -> Relay | None:
        return _read_relay(self.relay) if self.relay else None

    @model_validator(mode="after")
    def _one_route(self) -> Self:
        if self.relay and self.direct:
            raise ValueError("set outbound.relay or outbound.direct, not both")
        return self
