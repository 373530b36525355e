"""The [dns] section."""

from ipaddress import ip_address
from typing import Annotated

from pydantic import PlainValidator

from postbay.config.values import HostPort, Listed, Section, host_port


def _name_server(value: object) -> HostPort:
    try:
        return HostPort(str(ip_address(str(value))), 53)
    except ValueError:
        server = host_port(value)
    ip_address(server.host)
    return server


NameServer = Annotated[HostPort, PlainValidator(_name_server, json_schema_input_type=str)]


class DnsSettings(Section):
    nameservers: Listed[NameServer] = []
    """Resolvers to ask, as `IP` or `IP:PORT`. Unset: the system's."""
