import pytest

from postbay.testing.dns import DnsServer
from tests.agents.support import QUICK, receiving
from tests.support.server import running


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    """Shared. It retries at once, and its webhooks may reach loopback."""
    settings = QUICK | {"max_response_size": "200KB"}
    with (
        DnsServer() as dns,
        running(tmp_path_factory.mktemp("agents") / "data", dns, agents=settings) as server,
    ):
        server.dns = dns
        yield server


@pytest.fixture
def receiver():
    with receiving() as started:
        yield started
