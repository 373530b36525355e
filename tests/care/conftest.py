import shutil

import pytest

from postbay.testing.dns import DnsServer
from tests.care.support import large_mail
from tests.support import stores
from tests.support.server import mail, running


@pytest.fixture(autouse=True)
def _leave_logging_alone(monkeypatch):
    monkeypatch.setattr("postbay.cli.caring.configure_logging", lambda: None)


def fill(data_dir):
    with DnsServer() as dns, running(data_dir, dns) as server:
        server.send(mail("An aardvark.", subject="First", message_id="<first@sender.example>"))
        server.send(mail("A badger.", subject="Second", in_reply_to="<first@sender.example>"))
        server.send(large_mail("A capybara.", subject="Third"))
        assert server.ids("/emails/search", q="capybara")
    return data_dir


@pytest.fixture(scope="session")
def _filled(tmp_path_factory):
    return fill(tmp_path_factory.mktemp("filled") / "data")


@pytest.fixture
def data_dir(_filled, tmp_path):
    """A store that no server has open: a thread of two, and one large message."""
    return fill(tmp_path / "data") if stores.shared else shutil.copytree(_filled, tmp_path / "data")
