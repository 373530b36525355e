"""The kinds of value that settings take."""

import json
import re
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, ByteSize, ConfigDict, Field, PlainValidator
from pydantic_settings import NoDecode

from postbay.mail.domains import ascii_domain


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", validate_default=True, use_attribute_docstrings=True)


class HostPort(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def reachable(self) -> HostPort:
        """Where a program on this machine finds a listener."""
        return self._replace(host={"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host))


def host_port(value: object) -> HostPort:
    match = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+)):(\d{1,5})", str(value))
    if not match or int(match[3]) > 65535:
        raise ValueError(f'{value!r} is not HOST:PORT; write it like "127.0.0.1:2525" or "[::1]:2525"')
    return HostPort(match[1] or match[2], int(match[3]))


def _network(value: object) -> IPv4Network | IPv6Network:
    try:
        return ip_network(str(value), strict=False)
    except ValueError:
        raise ValueError(f'{value!r} is not a network; write it like "10.0.0.0/8" or "::1"') from None


def _domain(value: str) -> str:
    if domain := ascii_domain(value):
        return domain
    raise ValueError(f'{value!r} is not a domain name; write it like "example.com"')


def _whole_size(value: object) -> object:
    """ByteSize ignores whatever follows the start that it can read, so "2,5MB" would be two bytes."""
    if isinstance(value, str) and not re.fullmatch(r"\s*+[\d.]++\s*+[A-Za-z]*+\s*+", value):
        raise ValueError('not a size; write it like "50MB" or "2.5GB"')
    return value


def _listed(value: object) -> object:
    """The environment gives a list as JSON, or with commas between its items."""
    if not isinstance(value, str):
        return value
    if re.match(r'\s*\[\s*["{\]]', value):
        return json.loads(value)
    return [item.strip() for item in value.split(",") if item.strip()]


type Listed[T] = Annotated[list[T], NoDecode, BeforeValidator(_listed)]
Endpoint = Annotated[HostPort, NoDecode, PlainValidator(host_port, json_schema_input_type=str)]
Network = Annotated[IPv4Network | IPv6Network, PlainValidator(_network, json_schema_input_type=str)]
DomainName = Annotated[str, AfterValidator(_domain)]
WHOLE_SIZE = BeforeValidator(_whole_size)
Size = Annotated[ByteSize, Field(gt=0), WHOLE_SIZE]
Seconds = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(gt=0)]
