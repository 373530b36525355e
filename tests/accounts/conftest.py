import pytest

from postbay.auth import signing
from postbay.testing.dns import DnsServer
from tests.accounts.support import Api
from tests.auth.support import private_key
from tests.support.server import running


@pytest.fixture(scope="package", autouse=True)
def _one_dkim_key():
    """These tests add many domains, and an RSA key for each would take most of their time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(signing, "generate_private_key", private_key)
        yield


@pytest.fixture(scope="package")
def zone():
    with DnsServer() as dns:
        yield dns


@pytest.fixture(scope="package")
def operator(tmp_path_factory, zone):
    with running(tmp_path_factory.mktemp("accounts") / "data", zone) as server:
        yield Api(server)


@pytest.fixture
def api(operator):
    return operator.new_workspace()
