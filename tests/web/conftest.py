from contextlib import ExitStack

import pytest

from tests.web.visitor import Visitor


@pytest.fixture
def visit():
    """A browser's cookie jar without the browser, signed in if given a key."""
    with ExitStack() as stack:

        def start(server, key=None):
            visitor = stack.enter_context(Visitor(server.url))
            if key:
                visitor.post("/sign-in", data={"key": key}).raise_for_status()
            return visitor

        yield start


@pytest.fixture
def operator(shared_server, visit):
    return visit(shared_server, shared_server.key)
