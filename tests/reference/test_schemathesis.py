"""Generated requests, right and wrong, get no 5xx and no answer outside the OpenAPI document.

Nothing that is generated is ever contacted: the server has no outbound route, its only DNS is the test's
own, and the one server on which an agent can be given a URL never has any mail.
"""

import re
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from postbay.api.table import OPERATIONS
from postbay.testing.dns import DnsServer
from tests.support.server import DOMAIN, mail, running

pytestmark = pytest.mark.external

CHECKS = [
    schemathesis.checks.not_a_server_error,
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
]
TAKE_A_URL = {"agents_create", "agents_update"}
EXAMPLES = 10
REPAIRS = 8


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    with DnsServer() as dns, running(folder / "a", dns) as with_mail, running(folder / "b", dns) as without:
        yield with_mail, without


@pytest.fixture(scope="module")
def schema(servers):
    document = servers[0].get(f"{servers[0].url}/openapi.json")
    del document["security"]  # else most wrong requests would have a wrong key, and go no further
    return schemathesis.openapi.from_dict(document)


@pytest.fixture(scope="module")
def session():
    with requests.Session() as one:
        one.trust_env = False
        yield one


class Things:
    """Makes what a path can name. Generated ids would find nothing, and reach no handler's real work."""

    def __init__(self, server):
        self.server = server

    def made(self, path, **body):
        return self.server.api.post(path, json=body).raise_for_status().json()

    def name(self):
        return f"n{uuid4().hex}"

    def for_path(self, operation):
        if operation.name in ("emails_approve", "emails_reject"):
            return self.emails(self.made("/inboxes", policy={"hold_for_review": True})["address"])
        if operation.name == "emails_reprocess":
            return self.emails(self.made("/inboxes", agent_id=self.agents())["address"])
        noun = operation.path.split("/")[1].replace("-", "_")
        return getattr(self, noun)() if operation.path_arguments else None

    def usual_arguments(self, operation):
        """What the operation cannot do without, where chance is unlikely to get it right."""
        return {
            "domains_create": {"name": f"{self.name()}.example"},
            "emails_send": {"to": [f"sales@{DOMAIN}"], "subject": self.name(), "body_text": "Hello."},
            "emails_reply": {"body_text": "Hello."},
            "agents_create": {"kind": "pull"},
            "keys_create": {"scope": "read"},
        }.get(operation.name, {})

    def emails(self, to=f"support@{DOMAIN}"):
        sender, files = f"customer@{DOMAIN}", [("notes.txt", "text/plain", b"Notes")]
        return self.server.send(
            mail(html="<p>Hello.</p>", from_=sender, files=files), to=to, mail_from=sender
        )

    conversations = history = emails

    def sent_emails(self):
        draft = self.usual_arguments(OPERATIONS["emails_send"])
        tomorrow = datetime.now(UTC) + timedelta(days=1)
        return self.made("/sent-emails", **draft, scheduled_at=tomorrow.isoformat())["id"]

    def agents(self):
        return self.made("/agents", name=self.name(), kind="pull")["id"]

    def jobs(self):
        agent = self.agents()
        self.emails(self.made("/inboxes", agent_id=agent)["address"])
        return self.made(f"/agents/{agent}/claim")["job"]["id"]

    def inboxes(self):
        return self.made("/inboxes")["id"]

    def domains(self):
        return self.made("/domains", name=f"{self.name()}.example")["id"]

    def keys(self):
        return self.made("/keys", name=self.name(), scope="read")["id"]

    def workspaces(self):
        return self.made("/workspaces", name=self.name())["id"]


def arguments_of(case):
    case.query = case.query or {}
    return case.body if isinstance(case.body, dict) else case.query


def aim(case, operation, thing_id):
    """At something that exists, in the first workspace, with no waiting."""
    if thing_id:
        case.path_parameters = {name: thing_id if name == "id" else 0 for name in operation.path_arguments}
    case.headers = {name: value for name, value in (case.headers or {}).items() if name == "Idempotency-Key"}
    if operation.may_wait and operation.name not in TAKE_A_URL:
        if operation.method == "POST" and not isinstance(case.body, dict) and not isinstance(case.body, list):
            case.body, case.media_type = {}, "application/json"
        arguments_of(case)["timeout"] = 0


def repair(case, response, usual):
    """Replaces the arguments that a refusal names, so that the next try gets further."""
    if response.status_code not in (404, 422):
        return False
    words = set(re.findall(r"\w+", response.json()["error"]["message"].partition(" it takes ")[0]))
    arguments = arguments_of(case)
    named = [name for name in arguments if name != "timeout" and {name, name.removesuffix("_id")} & words]
    for name in named:
        del arguments[name]
    missing = {name: value for name, value in usual.items() if name not in arguments}
    arguments.update(missing)
    return bool(named or missing)


@pytest.mark.parametrize("name", OPERATIONS)
def test_generated_requests_get_answers_that_the_document_describes(servers, schema, session, name):
    operation, server = OPERATIONS[name], servers[name in TAKE_A_URL]
    things, statuses = Things(server), set()
    # Mail to read can be shared. What a write changes, it has to itself.
    read = things.for_path(operation) if operation.method == "GET" else None

    def attempt(case):
        aim(case, operation, read or things.for_path(operation))
        for _ in range(REPAIRS):
            response = case.call(server.url, session, headers={"Authorization": f"Bearer {server.key}"})
            case.validate_response(response, checks=CHECKS)
            statuses.add(response.status_code)
            if not repair(case, response, things.usual_arguments(operation)):
                return

    modes = schemathesis.GenerationMode
    for mode in modes if operation.arguments.model_fields else [modes.POSITIVE]:
        cases = schema.find_operation_by_id(name).as_strategy(generation_mode=mode)
        seeded = settings(
            max_examples=EXAMPLES,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        seeded(given(cases)(attempt))()
    assert operation.status in statuses
