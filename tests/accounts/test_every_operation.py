"""Tries each row of the operation table with every key that must fail, and then with one that must not."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import pytest

from postbay.api import permissions
from postbay.api.table import OPERATIONS
from tests.accounts.support import Api

WORD = "quokka"


class World:
    """A workspace whose inbox has one of everything. The inbox beside it shares its domain and its agent."""

    def __init__(self, operator):
        self.api = api = operator.new_workspace()
        agent = api.agents_create(name="triage", kind="pull")["id"]
        inbox, beside = (api.inboxes_create(address=name, agent_id=agent) for name in (WORD, "beside"))
        address = inbox["address"]
        email = api.deliver(address, WORD, subject=WORD, files=[("a.txt", "text/plain", WORD.encode())])
        job = api.jobs_claim(id=agent, timeout=0)["job"]["id"]
        unclaimed = api.deliver(address, WORD)
        resting = api.inboxes_create(address=f"{WORD}2")
        idle = api.deliver(resting["address"], WORD)
        held = api.deliver(api.inboxes_create(policy={"hold_for_review": True})["address"], WORD)
        letter = {"from": address, "to": [beside["address"]], "subject": WORD, "body_text": WORD}
        self.values = {
            "workspace": api.workspace["id"],
            "domain": api.domain["id"],
            "agent": agent,
            "inbox": inbox["id"],
            "address": address,
            "beside": beside["address"],
            "email": email,
            "idle": idle,
            "held": held,
            "job": job,
            "sent": api.emails_send(
                **letter, scheduled_at=(datetime.now(UTC) + timedelta(days=1)).isoformat()
            )["id"],
            "key": api.keys_create(name=WORD, scope="read")["id"],
        }
        private = ("inbox", "email", "idle", "held", "job", "sent", "key")
        self.of_inbox = [WORD, unclaimed, *(self.values[name] for name in private)]
        self.of_workspace = [*self.of_inbox, api.workspace["id"], api.domain["id"], agent]
        self.neighbour = api.with_key(scope="admin", inbox_ids=[beside["id"]])
        self.owner = api.with_key(scope="admin")

    def fill(self, value):
        if isinstance(value, list):
            return [self.fill(item) for item in value]
        return value.format(**self.values) if isinstance(value, str) else value


@dataclass
class Case:
    arguments: dict = field(default_factory=dict)
    # False: an outsider may get an answer, about its own things, which must show nothing of these.
    names_an_object: bool = True
    shows: Callable | None = None  # for an answer that has only counts


def on(target, **arguments):
    return Case({"id": f"{{{target}}}", **arguments})


def listing(shows=None, **arguments):
    return Case(arguments, names_an_object=False, shows=shows)


LETTER = {"to": ["{beside}"], "subject": "Hello", "body_text": "Hello."}
CASES = {
    "account_get": [listing()],
    "account_sign_in_link": [listing()],
    "agents_create": [listing(name="another", kind="pull")],
    "agents_delete": [on("agent")],
    "agents_get": [on("agent")],
    "agents_list": [listing()],
    "agents_update": [on("agent", rotate_secret=True)],
    "attachments_get": [on("email", part_index=0)],
    "attachments_link": [on("email", part_index=0)],
    "conversations_get": [on("email"), on("sent")],
    "conversations_list": [listing(), listing(inbox_id="{inbox}"), listing(agent_id="{agent}", search=WORD)],
    "domains_create": [listing(name="new.example")],
    "domains_delete": [on("domain", delete_mail=True)],
    "domains_get": [on("domain")],
    "domains_list": [listing()],
    "domains_verify": [on("domain")],
    "emails_approve": [on("held")],
    "emails_delete": [on("email")],
    "emails_download_eml": [on("email")],
    "emails_get": [on("email")],
    "emails_list": [listing(), listing(inbox_id="{inbox}", since="start"), listing(domain_id="{domain}")],
    "emails_reject": [on("held")],
    "emails_reply": [on("email", body_text="Hello.", to=["{beside}"])],
    "emails_reprocess": [on("idle", agent_id="{agent}")],
    "emails_search": [listing(q=WORD, include_facets=True), listing(to="{address}", include_facets=True)],
    "emails_send": [Case({"from": "{address}", **LETTER})],
    "emails_source": [on("email"), on("sent", source="sent")],
    "emails_wait": [listing(timeout=0), listing(timeout=0, since="start", inbox_id="{inbox}", subject=WORD)],
    "events_list": [listing(), listing(email_id="{email}"), listing(inbox_id="{inbox}", order="newest")],
    "get_email_history_item": [on("email")],
    "inboxes_create": [listing(address="{address}", with_key=True)],
    "inboxes_delete": [on("inbox", delete_mail=True)],
    "inboxes_get": [on("inbox")],
    "inboxes_list": [listing(), listing(address="{address}"), listing(agent_id="{agent}")],
    "inboxes_update": [on("inbox", retention_days=1)],
    "jobs_claim": [listing(id="{agent}", timeout=0)],
    "jobs_finish": [on("job", outcome="processed")],
    "keys_create": [Case({"scope": "read", "inbox_ids": ["{inbox}"]})],
    "keys_delete": [on("key")],
    "keys_get": [on("key")],
    "keys_list": [listing()],
    "list_history": [listing(), listing(assistant_id="{agent}")],
    "sent_await_reply": [on("sent", timeout=0)],
    "sent_cancel": [on("sent")],
    "sent_get": [on("sent")],
    "sent_list": [listing(), listing(inbox_id="{inbox}")],
    "status_counts": [listing(lambda answer: answer["held"])],
    "status_hourly": [listing(lambda answer: any(any(hour["counts"].values()) for hour in answer["hours"]))],
    "status_inbound": [listing(lambda answer: answer["counts"]["emails"])],
    "status_outbound": [listing()],
    "workspaces_create": [Case({"name": "another"})],
    "workspaces_delete": [on("workspace", delete_mail=True)],
    "workspaces_get": [on("workspace")],
    "workspaces_list": [Case()],
    "workspaces_update": [on("workspace", quota_bytes=1)],
}
# Their answers are about the caller, or about what it has just made.
SHOW_NOTHING = {"account_sign_in_link", "agents_create", "domains_create", "status_outbound"}


@pytest.fixture(scope="module")
def stranger(operator):
    return operator.new_workspace().with_key(scope="admin")


@pytest.fixture(scope="module")
def unchanging_world(operator):
    return World(operator)


def shows(case, response, marks):
    if case.shows and response.is_success and case.shows(response.json()):
        return True
    return response.is_success and any(mark in response.text for mark in marks)


def state_of(world):
    api = world.api
    lists = api.inboxes_list(), api.emails_list(), api.sent_list(), api.keys_list(), api.agents_list()
    return *lists, api.domains_list(), api.workspaces_get(id=api.workspace["id"])


def test_no_case_outlives_its_operation():
    assert set(CASES) <= set(OPERATIONS)


@pytest.mark.parametrize("name", sorted(OPERATIONS))
def test_only_a_key_with_the_permission_and_the_object_gets_through(
    name, operator, stranger, unchanging_world
):
    assert name in CASES, f"Add a case for {name} to CASES."
    operation = OPERATIONS[name]
    is_write = operation.method != "GET"
    world = World(operator) if is_write else unchanging_world
    lacking = world.api.with_key(permissions=sorted(permissions.names() - {operation.permission}))
    for case in CASES[name]:
        arguments = {argument: world.fill(value) for argument, value in case.arguments.items()}
        before = is_write and state_of(world)
        for nobody in "", "pb_unknown":
            assert Api(operator.server, nobody).refusal(name, **arguments) == (401, "unauthorized")
        assert lacking.refusal(name, **arguments) == (403, "forbidden")
        for outsider, marks in (world.neighbour, world.of_inbox), (stranger, world.of_workspace):
            response = outsider.request(name, **arguments)
            assert not shows(case, response, marks), response.text
            assert response.status_code < 500
            if case.names_an_object:
                lacks = operation.permission not in outsider.account_get()["permissions"]
                is_gated = name == "emails_send"
                assert response.status_code == (403 if lacks or is_gated else 404), response.text
        assert before == (is_write and state_of(world))

        # The same call works for its owner, so the refusals above were not the case's own fault.
        response = (world.api if operation.level == "operator" else world.owner).request(name, **arguments)
        assert response.status_code == operation.status, response.text
        if not case.names_an_object and name not in SHOW_NOTHING:
            assert shows(case, response, world.of_workspace), response.text
