import pytest

from postbay.testing.dns import DnsServer
from tests.auth.support import World


@pytest.fixture
async def world():
    with DnsServer() as dns:
        world = World(dns)
        yield world
        await world.resolver.close()
