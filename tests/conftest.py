import itertools
import signal
import socket
from contextlib import ExitStack

import hypothesis
import pytest
from hypothesis.internal.conjecture import providers

from postbay.testing.dns import DnsServer
from tests.support import stores
from tests.support.server import running, settings_for

# These need no store, or choose their own.
ONE_RUN_IS_ENOUGH = {"auth", "mail", "reading", "scale", "testing"}

# A cold cache or a busy machine makes examples slow to draw, which is no fault of the code.
hypothesis.settings.register_profile("patient", suppress_health_check=[hypothesis.HealthCheck.too_slow])
hypothesis.settings.load_profile("patient")
# It also draws from the literals of whatever is imported, so examples would depend on the order of tests.
providers._get_local_constants = lambda: providers._local_constants


def pytest_addoption(parser):
    meaning = "the back end of the tests' servers; `shared` starts PostgreSQL and SeaweedFS"
    parser.addoption("--storage", choices=["sqlite", "shared"], default="sqlite", help=meaning)


def pytest_configure(config):
    # A shell's background job ignores SIGINT, and so would the commands that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "sqlite_only: about SQLite's files; --storage=shared leaves it out")


def pytest_ignore_collect(collection_path, config):
    """`make test` does not install Schemathesis."""
    is_default_run = config.getoption("markexpr") == "not external"
    return True if is_default_run and collection_path.name == "test_schemathesis.py" else None


def pytest_collection_modifyitems(config, items):
    def is_left_out(item):
        return item.path.parent.name in ONE_RUN_IS_ENOUGH or item.get_closest_marker("sqlite_only")

    if config.getoption("storage") == "shared":
        config.hook.pytest_deselected(items=[item for item in items if is_left_out(item)])
        items[:] = [item for item in items if not is_left_out(item)]


@pytest.fixture(scope="session")
def postgres_and_s3():
    from bench.shared_storage import shared_storage

    with shared_storage() as storage:
        yield storage


@pytest.fixture(scope="session", autouse=True)
def _back_end(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.config.getoption("storage") == "shared":
            patch.setattr(stores, "shared", request.getfixturevalue("postgres_and_s3"))
            patch.setattr("postbay.testing.starting.settings_for", settings_for)
        yield


@pytest.fixture
def dns():
    with DnsServer() as server:
        yield server


@pytest.fixture
def reserved_port():
    """One that a server may listen on, and that is given to nobody who asks for any free port."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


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


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    """One for a file's tests, which look only at the mail that they sent. Its DNS is empty."""
    with DnsServer() as dns, running(tmp_path_factory.mktemp("shared") / "data", dns) as server:
        yield server
