import itertools
from contextlib import ExitStack

import pytest

from postbay.testing.dns import DnsServer
from tests.support.server import running


@pytest.fixture
def dns():
    with DnsServer() as server:
        yield server


@pytest.fixture
def start_server(tmp_path, dns):
    """Starts a server with other settings, as in `start_server(smtp={"max_message_size": "1MB"})`."""
    numbers = itertools.count()
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(
            running(tmp_path / f"data{next(numbers)}", dns, **settings)
        )


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    """Quicker, for tests that look only at the mail that they sent themselves. Its DNS is empty."""
    with DnsServer() as dns, running(tmp_path_factory.mktemp("shared") / "data", dns) as server:
        yield server
