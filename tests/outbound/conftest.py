from contextlib import ExitStack

import pytest

from postbay.testing.dns import DnsServer
from tests.outbound.support import Remote, new_inbox
from tests.support.server import running


@pytest.fixture(scope="module")
def relay():
    with Remote() as remote:
        yield remote


@pytest.fixture(scope="module")
def sender(tmp_path_factory, relay):
    """One server behind the relay; each test keeps to its own addresses. SPF verifies known.example."""
    outbound = {
        "relay": relay.url,
        "retry_after": 0.05,
        "allow_recipients": ["partner.example", "Auditor@far.example"],
        "max_agent_replies_per_conversation": 3,
        "max_agent_replies_per_recipient": 4,
    }
    with (
        DnsServer() as dns,
        running(tmp_path_factory.mktemp("sender") / "data", dns, outbound=outbound) as server,
    ):
        dns.add("known.example", "TXT", "v=spf1 ip4:127.0.0.1 -all")
        dns.add("_dmarc.strict.example", "TXT", "v=DMARC1; p=reject")
        yield server


@pytest.fixture
def keyed_inbox(sender):
    """Makes an inbox, and a client whose key is confined to it and lacks send.any_recipient."""
    with ExitStack() as stack:

        def make(server=sender, **values):
            inbox = new_inbox(server, with_key=True, **values)
            return inbox, stack.enter_context(server.client(inbox["api_key"]))

        yield make
