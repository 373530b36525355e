import pytest

from postbay.auth import signing
from postbay.testing.dns import DnsServer
from tests.accounts.support import Api
from tests.auth.support import private_key
from tests.support.server import running


@pytest.fixture(scope="module", autouse=True)
def _one_dkim_key():
    """These tests add many domains, and an RSA key for each would take most of their time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(signing, "generate_private_key", private_key)
        yield


@pytest.fixture(scope="module")
def zone():
    with DnsServer() as dns:
        yield dns


@pytest.fixture(scope="module")
def operator(tmp_path_factory, zone):
    never = {"upkeep_interval": 86_400}  # a round of DNS checks would change domains under a test
    with running(tmp_path_factory.mktemp("accounts") / "data", zone, api=never) as server:
        yield Api(server)


@pytest.fixture
def api(operator):
    return operator.new_workspace()
