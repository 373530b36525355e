from concurrent.futures import ThreadPoolExecutor

from postbay.api import idempotency
from postbay.errors import StorageUnavailable
from postbay.storage import replays
from tests.accounts.support import Api
from tests.support.server import eventually
from tests.support.stores import sql

KEY = "first-attempt"


def test_a_replay_returns_the_first_answer_by_argument_or_header(api):
    first = api.inboxes_create(idempotency_key=KEY, expires_in=600)
    assert api.inboxes_create(expires_in=600.0, headers={"Idempotency-Key": KEY}) == first
    assert len(api.ids("inboxes_list")) == 2
    assert api.refusal("inboxes_create", idempotency_key=KEY, expires_in=601) == (409, "idempotency_conflict")
    assert (
        api.refusal("inboxes_create", idempotency_key=KEY, headers={"Idempotency-Key": "another-one"})[0]
        == 422
    )
    assert api.refusal("inboxes_create", idempotency_key="short")[0] == 422


def test_a_replay_is_scoped_to_the_key_the_workspace_and_the_operation(api, operator):
    callers = [api, api.with_key(scope="write"), operator.new_workspace()]
    made = [caller.inboxes_create(idempotency_key=KEY)["id"] for caller in callers]
    assert len(set(made)) == 3
    for _ in range(2):
        api.inboxes_delete(id=made[0], idempotency_key=KEY)
    assert api.refusal("inboxes_delete", id=made[0])[0] == 404


def test_simultaneous_duplicates_run_once_and_one_gets_the_secret(api):
    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(lambda _: api.inboxes_create(with_key=True, idempotency_key=KEY), range(10)))
    assert len({answer["id"] for answer in answers}) == len(api.ids("keys_list")) == 1
    assert sum("api_key" in answer for answer in answers) == 1


def test_no_secret_or_signed_link_is_repeated(api):
    agent, again = (api.agents_create(name="triage", kind="pull", idempotency_key=KEY) for _ in range(2))
    assert agent.pop("secret")
    assert again == agent
    api.deliver(api.inboxes_create(agent_id=agent["id"])["address"], files=[("a.txt", "text/plain", b"a")])
    claim, again = (api.jobs_claim(id=agent["id"], idempotency_key=KEY) for _ in range(2))
    assert claim["job"]["data"]["email"]["attachments"][0].pop("url")
    assert again == claim


def test_a_refused_request_may_be_tried_again(api):
    address = f"a@eu.{api.domain['name']}"
    assert api.refusal("inboxes_create", address=address, idempotency_key=KEY)[0] == 422
    api.domains_create(name=address[2:])
    assert api.inboxes_create(address=address, idempotency_key=KEY)["existing"] is False


def test_work_whose_answer_was_lost_is_not_done_again(api, monkeypatch):
    async def fail(*_):
        raise StorageUnavailable("the disk is full")

    monkeypatch.setattr(replays, "settle", fail)
    monkeypatch.setattr(idempotency, "_LONGEST_REQUEST_SECONDS", 0)
    api.inboxes_create(idempotency_key=KEY)
    assert api.refusal("inboxes_create", idempotency_key=KEY) == (409, "idempotency_unfinished")


def test_keys_are_forgotten_with_age(start_server):
    server = start_server(api={"idempotency_hours": 1e-6, "upkeep_interval": 0.02})
    first = Api(server).inboxes_create(idempotency_key=KEY)
    eventually(lambda: not sql(server.data_dir, "SELECT * FROM replays"))
    assert Api(server).inboxes_create(idempotency_key=KEY)["id"] != first["id"]


def test_a_replay_shows_no_mail_that_was_deleted_or_purged(start_server):
    for retention in {}, {"grace_days": 0, "purge_interval": 0.02}:
        api = Api(start_server(retention=retention))
        agent_id = api.agents_create(name="triage", kind="pull")["id"]
        email_id = api.deliver(api.inboxes_create(agent_id=agent_id)["address"], "A wombat.")
        assert api.jobs_claim(id=agent_id, idempotency_key=KEY)["job"]["data"]["email"]["id"] == email_id
        api.emails_delete(id=email_id)
        if retention:
            eventually(lambda at=api.server.data_dir: not sql(at, "SELECT 1 FROM messages"))
            assert "wombat" not in str(sql(api.server.data_dir, "SELECT answer FROM replays"))
        refusal = api.refusal("jobs_claim", id=agent_id, idempotency_key=KEY)
        assert refusal == (409, "idempotency_answer_deleted")
