"""Short ways to call the API and to set up what a test needs."""

import itertools
import smtplib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from postbay.api.table import OPERATIONS
from tests.support.server import eventually, mail

_numbers = itertools.count()


class Api:
    """`api.inboxes_create(address=…)` returns the answer, and `api.refusal(…)` the status and error code."""

    def __init__(self, server, key=None, workspace=None):
        self.server = server
        self.key = server.key if key is None else key
        self.headers = {"Authorization": f"Bearer {self.key}" if self.key else ""}
        if workspace:
            self.headers["Postbay-Workspace"] = workspace

    def request(self, operation_name, /, headers=None, **arguments):
        operation = OPERATIONS[operation_name]
        path = operation.path.format(**{name: arguments.pop(name) for name in operation.path_arguments})
        place = "json" if operation.method in ("POST", "PATCH") else "params"
        headers = self.headers | (headers or {})
        return self.server.api.request(operation.method, path, headers=headers, **{place: arguments})

    def __getattr__(self, operation_name):
        def call(**arguments):
            response = self.request(operation_name, **arguments)
            assert response.status_code == OPERATIONS[operation_name].status, response.text
            return response.json() if response.content else None

        return call

    def refusal(self, operation_name, /, **arguments):
        response = self.request(operation_name, **arguments)
        assert response.is_error, response.text
        return response.status_code, response.json()["error"]["code"]

    def with_key(self, **arguments):
        made = self.keys_create(**arguments)
        holder = Api(self.server, made["api_key"])
        holder.key_id = made["id"]
        return holder

    def new_workspace(self, **arguments):
        """The operator in a new workspace, which has one domain with a catch-all."""
        name = f"team{next(_numbers)}"
        inside = Api(self.server, self.key, name)
        inside.workspace = self.workspaces_create(name=name, **arguments)
        inside.domain = inside.domains_create(name=f"{name}.test", catch_all=True)
        return inside

    def deliver(self, address, body="Hello.", **headers):
        return self.server.send(mail(body, to=address, **headers), to=address)

    def ids(self, operation_name, /, **arguments):
        return [item["id"] for item in getattr(self, operation_name)(**arguments)["items"]]


def smtp_refusal(send, *arguments, **keywords):
    with pytest.raises(smtplib.SMTPResponseException) as raised:
        send(*arguments, **keywords)
    return raised.value.smtp_code


def listeners(server, topic):
    return len(server.running.services.store.db.wakeups._listeners.get(topic, ()))


@contextmanager
def waiting(server, topic, call):
    """Yields the future of a call, once the server has it waiting on the topic."""
    before = listeners(server, topic)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(call)
        eventually(lambda: listeners(server, topic) > before or future.done())
        yield future
