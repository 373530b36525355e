import pytest

from postbay.errors import StartupError
from tests.agents.support import QUICK, Setup, post, settled
from tests.support.server import DOMAIN, mail, running
from tests.support.stores import sql

SECRET = "whsec_" + "c2VjcmV0" * 5


def test_the_secret_is_shown_when_it_is_made_and_never_again(quick, receiver):
    setup = Setup(quick, receiver)
    assert (setup.agent["timeout"], setup.agent["url"]) == (30, receiver.url)
    assert "secret" not in quick.get(setup.path)
    changed = quick.api.patch(setup.path, json={"name": "other", "rotate_secret": True}).json()
    assert (changed["name"], changed["secret"] == receiver.secret) == ("other", False)
    receiver.secret = changed["secret"]
    settled(quick, setup.send())


def test_agents_are_listed_newest_first_in_pages(quick):
    ids = [post(quick, "/agents", name="a", kind="pull")["id"] for _ in range(3)]
    cursor = quick.get("/agents", limit=2)["cursor"]
    assert quick.ids("/agents", limit=2) + quick.ids("/agents", limit=1, cursor=cursor) == ids[::-1]


def test_arguments_must_suit_the_kind(quick, receiver):
    assert "configuration" in post(quick, "/agents", 422, name="a", kind="function")["error"]["message"]
    post(quick, "/agents", 422, name="a", kind="webhook")
    post(quick, "/agents", 422, name="a", kind="pull", url=receiver.url)
    post(quick, f"{Setup(quick, receiver).path}/claim", 422, timeout=0)


def test_a_weaker_key_neither_sees_the_url_nor_gains_an_agents_permissions(quick, receiver):
    setup = Setup(quick, receiver, permissions=["send.any_recipient"])
    with quick.client(post(quick, "/keys", scope="read")["api_key"]) as api:
        assert api.get(setup.path).json()["url"] == receiver.url.removesuffix("/hook")
    with quick.client(post(quick, "/keys", permissions=["agents.create", "agents.update"])["api_key"]) as api:
        strong = {"name": "a", "kind": "pull", "permissions": ["send.any_recipient"]}
        assert api.post("/agents", json=strong).status_code == 403
        assert api.patch(setup.path, json={"url": receiver.url + "2"}).status_code == 403


def test_deleting_an_agent_leaves_its_mail_at_approved(quick):
    setup = Setup(quick)
    ids = [setup.send(), setup.send()]
    job = setup.claim()
    assert quick.api.delete(setup.path).status_code == 204
    for email_id in [*ids, setup.send()]:
        assert settled(quick, email_id, "approved")["agent_id"] is None
    setup.finish(job, expect=404)
    assert quick.api.get(setup.path).status_code == 404
    assert quick.get(f"/inboxes/{setup.inbox['id']}")["agent_id"] is None


def test_a_declared_agent_keeps_its_id_and_is_paused_while_it_is_left_out(tmp_path, dns, receiver):
    receiver.secret = SECRET
    declared = QUICK | {"declared": [{"name": "a", "kind": "webhook", "url": receiver.url, "secret": SECRET}]}
    with running(tmp_path / "data", dns, agents=declared) as server:
        (agent_id,) = server.ids("/agents")
        post(server, "/inboxes", address=f"support@{DOMAIN}", agent_id=agent_id)
        assert server.api.delete(f"/agents/{agent_id}").status_code == 422
    with running(tmp_path / "data", dns) as server:
        email_id = server.send(mail())
        agent = server.get(f"/agents/{agent_id}")
        assert (agent["state"], agent["waiting"]) == ("paused", 1)
    with running(tmp_path / "data", dns, agents=declared) as server:
        assert settled(server, email_id)["agent_id"] == agent_id


def test_the_lease_of_a_paused_agent_still_runs_out(tmp_path, dns):
    declared = QUICK | {"declared": [{"name": "a", "kind": "pull"}]}
    with running(tmp_path / "data", dns, agents=declared) as server:
        (agent_id,) = server.ids("/agents")
        post(server, "/inboxes", address=f"support@{DOMAIN}", agent_id=agent_id)
        email_id = server.send(mail())
        assert server.api.post(f"/agents/{agent_id}/claim").json()["job"]
    sql(tmp_path / "data", "UPDATE jobs SET run_at = 1")
    with running(tmp_path / "data", dns) as server:
        assert settled(server, email_id, "approved")["agent_id"] == agent_id


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"kind": "function", "function": "no_such_module:run"}, "No module named 'no_such_module'"),
        ({"kind": "function", "function": "os:sep"}, "not callable"),
        ({"kind": "pull", "permissions": ["send.anyone"]}, "not a permission"),
        ({"kind": "webhook", "url": "http://127.0.0.1/", "secret": SECRET}, "agents.allow_networks"),
        ({"kind": "webhook", "url": "http://hook.example/", "secret": "short"}, "openssl rand"),
    ],
)
def test_a_faulty_declaration_stops_the_start(start_server, entry, words):
    with pytest.raises(StartupError, match=words):
        start_server(agents={"declared": [{"name": "a", **entry}]})
