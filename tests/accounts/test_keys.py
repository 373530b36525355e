import http.client
import json
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest

from postbay import clock
from tests.accounts.support import Api, waiting
from tests.support.server import eventually


def hence(**duration):
    return (datetime.now(UTC) + timedelta(**duration)).isoformat()


def skip_ahead(monkeypatch, seconds):
    real_time = clock.now
    monkeypatch.setattr(clock, "now", lambda: real_time() + int(seconds * clock.SECOND))


def stored_bytes(server):
    return b"".join(file.read_bytes() for file in server.data_dir.glob("postbay.db*"))


@pytest.mark.sqlite_only
def test_a_secret_is_shown_once_and_never_stored(api):
    made = api.keys_create(name="ci", scope="read", idempotency_key="make-the-ci-key")
    secret = made.pop("api_key")
    assert api.keys_get(id=made["id"]) == made == api.keys_list()["items"][0]
    assert api.keys_create(name="ci", scope="read", idempotency_key="make-the-ci-key") == made
    assert made["id"].encode() in stored_bytes(api.server)
    assert secret.encode() not in stored_bytes(api.server)
    assert Api(api.server, made["id"]).refusal("account_get")[0] == 401


def test_each_scope_holds_the_one_below_and_none_holds_the_operators(api):
    read, write, admin = (
        set(api.keys_create(scope=scope)["permissions"]) for scope in ("read", "write", "admin")
    )
    assert read < write < admin
    assert {"emails.list", "emails.wait", "events.list"} <= read
    assert {"emails.delete", "emails.approve", "inboxes.create"} <= write - read
    assert {"keys.create", "domains.create", "send.any_recipient"} <= admin - write
    assert api.refusal("keys_create", permissions=["workspaces.create"])[0] == 422


def test_a_mistyped_permission_is_named(api):
    assert "Did you mean emails.list?" in api.request("keys_create", permissions=["email.list"]).text
    assert "scope" in api.request("keys_create", name="no rights given").text


def test_no_key_makes_a_stronger_or_longer_lived_one(api):
    maker = api.with_key(
        scope="read", permissions=["keys.create", "inboxes.create"], expires_at=hence(hours=1)
    )
    for stronger in {"scope": "write"}, {"permissions": ["send.any_recipient"]}:
        assert maker.refusal("keys_create", **stronger)[0] == 403
    assert maker.refusal("keys_create", scope="read", expires_at=hence(hours=2))[0] == 403
    assert maker.refusal("keys_create", scope="read", expires_at=hence(hours=-1))[0] == 422
    own = api.keys_get(id=maker.key_id)
    assert maker.keys_create(scope="read")["expires_at"] == own["expires_at"]
    inbox_key = api.keys_get(id=maker.inboxes_create(with_key=True)["key_id"])
    assert inbox_key["expires_at"] == own["expires_at"]
    assert set(inbox_key["permissions"]) < set(own["permissions"])


def test_a_confined_admin_cannot_leave_its_inbox(api):
    own, other = api.inboxes_create()["id"], api.inboxes_create()["id"]
    agent, stranger = api.agents_create(name="triage", kind="pull"), api.keys_create(scope="read")
    confined = api.with_key(scope="admin", inbox_ids=[own])
    child = confined.keys_create(scope="admin")
    assert child["inbox_ids"] == [own]
    assert confined.ids("keys_list") == [confined.key_id, child["id"]]
    assert confined.refusal("keys_create", scope="read", inbox_ids=[own, other])[0] == 404
    assert confined.refusal("keys_delete", id=stranger["id"])[0] == 404
    assert confined.refusal("inboxes_create")[0] == 403
    assert confined.refusal("inboxes_update", id=own, agent_id=agent["id"])[0] == 403
    assert confined.refusal("inboxes_update", id=own, expires_in=None)[0] == 403
    assert confined.refusal("agents_create", name="spy", kind="pull")[0] == 403
    assert confined.refusal("domains_delete", id=api.domain["id"])[0] == 403
    assert api.refusal("keys_create", permissions=["agents.update"], inbox_ids=[own])[0] == 422
    assert confined.inboxes_update(id=own, policy={"require_verified": True})["policy"]["require_verified"]


def test_another_workspaces_inbox_or_agent_cannot_be_named(api, operator):
    other = operator.new_workspace()
    assert api.refusal("keys_create", scope="read", inbox_ids=other.ids("inboxes_list"))[0] == 404
    assert api.refusal("inboxes_create", agent_id=other.agents_create(name="a", kind="pull")["id"])[0] == 404


@pytest.mark.parametrize(("name", "arguments"), [("emails_wait", {}), ("events_list", {"type": "email"})])
def test_revoking_a_key_ends_its_waits(api, name, arguments):
    holder = api.with_key(scope="read")
    with waiting(
        api.server, f"key:{holder.key_id}", lambda: holder.refusal(name, timeout=50, **arguments)
    ) as end:
        api.keys_delete(id=holder.key_id)
        assert end.result(timeout=40) == (401, "unauthorized")


def test_a_wait_ends_when_its_key_expires(api, monkeypatch):
    holder = api.with_key(scope="read", expires_at=hence(seconds=20))
    skip_ahead(monkeypatch, 19.8)
    assert holder.refusal("emails_wait", timeout=120)[0] == 401


def test_links_end_with_their_key(api, monkeypatch):
    sent = api.deliver(f"a@{api.domain['name']}")
    revoked, expiring = api.with_key(scope="read"), api.with_key(scope="read", expires_at=hence(seconds=30))
    links = [holder.emails_download_eml(id=sent)["url"] for holder in (revoked, expiring, api)]
    api.keys_delete(id=revoked.key_id)
    skip_ahead(monkeypatch, 31)
    assert [api.server.api.get(link).status_code for link in links] == [404, 404, 200]
    assert expiring.refusal("emails_list")[0] == 401


def test_a_request_begun_before_revocation_cannot_finish_after_it(api):
    holder, body = api.with_key(scope="admin"), json.dumps({"scope": "admin"}).encode()
    connection = http.client.HTTPConnection(urlsplit(api.server.url).netloc)
    connection.request("POST", "/api/v1/keys", headers=holder.headers | {"Content-Length": str(len(body))})
    holder.account_get()
    api.keys_delete(id=holder.key_id)
    connection.send(body)
    with connection.getresponse() as response:
        assert response.status == 401
    connection.close()
    assert api.ids("keys_list") == []


def test_a_key_past_its_rate_gets_429_and_others_do_not(start_server):
    api = Api(start_server(api={"rate_limit": 3}))
    hasty, calm = api.with_key(scope="read"), api.with_key(scope="read")
    refused = next(one for one in (hasty.request("emails_list") for _ in range(1000)) if one.is_error)
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert calm.emails_list()
    eventually(lambda: hasty.request("emails_list").is_success)
