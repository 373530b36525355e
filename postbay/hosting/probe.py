"""Asks the local server's /readyz. A health check runs this often, so it imports nothing slow."""

from pathlib import Path

from postbay.client import connect
from postbay.client.transport import Transport

_PATIENCE_SECONDS = 10


def ask_readiness(config_file: Path | None) -> None:
    """Raises PostbayError unless the server is ready."""
    client = connect(config_file)
    list(Transport(client.url, client.tls).exchange("GET", "/readyz", {}, None, _PATIENCE_SECONDS))
