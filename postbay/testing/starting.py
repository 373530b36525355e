"""A server on free ports, with a temporary store. No configuration file or variable has a say."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from postbay.client.local import local_client
from postbay.config.files import announced
from postbay.config.settings import LOCAL_VALUES, Settings
from postbay.config.values import HostPort
from postbay.testing.dns import DnsServer
from postbay.testing.mailbox import Postbay
from postbay.testing.thread import server_in_thread


def settings_for(data_dir: Path, dns: DnsServer | None, **overrides: Any) -> dict[str, Any]:
    """A section given here is merged into the usual one."""
    values: dict[str, Any] = {
        "data_dir": str(data_dir),
        "hostname": "mx.postbay.test",
        "smtp": {"listen": ["127.0.0.1:0"]},
        "http": {"listen": "127.0.0.1:0"},
        "dns": {"nameservers": [dns.address] if dns else []},
    }
    for name, value in overrides.items():
        values[name] = values.get(name, {}) | value if isinstance(value, dict) else value
    return values


@contextmanager
def start(dns: DnsServer | None = None, *, capture: bool | None = None, **settings: Any) -> Iterator[Postbay]:
    """In capture mode; or with `dns` as a real MX, which trusts no client and asks only that server.

    Other keywords are settings, as in `smtp={"max_message_size": "1MB"}`.
    """
    if dns is None and capture is False:
        raise ValueError("A real MX needs DNS: pass a postbay.testing.DnsServer.")
    settings["agents"] = LOCAL_VALUES["agents"] | settings.get("agents", {})  # a test's webhook is local
    with ExitStack() as stack:
        data_dir = settings.pop("data_dir", None) or stack.enter_context(
            TemporaryDirectory(prefix="postbay-")
        )
        values = Settings.model_validate(settings_for(Path(data_dir), dns, **settings))
        server = stack.enter_context(server_in_thread(values, capture=bool(capture) or dns is None))
        yield attach(values.data_dir, server.smtp_addresses[0])


def attach(data_dir: Path, smtp_address: HostPort) -> Postbay:
    address = announced(data_dir)
    assert address, "the server is not running"
    return Postbay(smtp_address.reachable(), local_client(data_dir, address))
