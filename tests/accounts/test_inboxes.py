import pytest

from postbay.errors import StartupError
from tests.accounts.support import Api, smtp_refusal
from tests.support.server import eventually, running


def test_a_new_inbox_takes_its_mail_from_the_catch_all_at_once(api):
    address = f"sales@{api.domain['name']}"
    before = api.deliver(address)
    inbox = api.inboxes_create(address=address.upper())
    after = api.deliver(address.replace("@", "+eu@"))
    assert (inbox["address"], inbox["existing"], inbox["retention_days"]) == (address, False, None)
    assert api.ids("emails_list", inbox_id=inbox["id"]) == [after]
    assert api.emails_get(id=before)["inbox_id"] != inbox["id"]


def test_an_address_may_be_left_out_or_lack_its_domain(api):
    first, second = api.inboxes_create()["address"], api.inboxes_create()["address"]
    assert first != second
    assert first.endswith(f"@{api.domain['name']}")
    assert api.inboxes_create(address="Büro")["address"] == f"büro@{api.domain['name']}"
    other = api.domains_create(name=f"eu.{api.domain['name']}")["name"]
    assert api.inboxes_create(domain=other)["address"].endswith(f"@{other}")


def test_an_address_that_exists_is_returned_unchanged_and_without_a_key(api):
    first = api.inboxes_create(address="support", with_key=True)
    again = api.inboxes_create(address="support", with_key=True, policy={"require_verified": True})
    assert (again["id"], again["existing"], again["policy"]) == (first["id"], True, first["policy"])
    assert "api_key" not in again


@pytest.mark.parametrize(
    "address",
    ["", "a b", "a..b", "a@b@c", "a@", "@a.test", "Desk <a@a.test>", "a\r\nb", "x" * 65, "a@postbay.test"],
)
def test_a_bad_or_foreign_address_is_refused(api, address):
    assert api.refusal("inboxes_create", address=address)[0] == 422


def test_the_key_of_an_inbox_reads_its_mail_and_no_other(api):
    inbox = api.inboxes_create(with_key=True)
    holder = Api(api.server, inbox["api_key"])
    own, other = api.deliver(inbox["address"]), api.deliver(f"other@{api.domain['name']}")
    assert holder.ids("emails_list") == holder.ids("emails_search", q="hello") == [own]
    assert holder.emails_wait()["email"]["id"] == own
    assert holder.refusal("emails_get", id=other)[0] == 404
    assert holder.refusal("emails_delete", id=own)[0] == 403
    assert holder.status_outbound()["can_send_to"] == inbox["can_send_to"]
    assert holder.sent_get(
        id=holder.emails_send(to=[inbox["address"]], subject="A note", body_text="Hi")["id"]
    )
    assert inbox["can_send_to"]["any_recipient"] is False


def test_an_expired_inbox_refuses_mail_and_keeps_what_it_has(api):
    inbox = api.inboxes_create(address="brief", expires_in=600)
    kept = api.deliver(inbox["address"])
    api.inboxes_update(id=inbox["id"], expires_in=0.001)
    eventually(lambda: api.inboxes_get(id=inbox["id"])["expired"])
    assert smtp_refusal(api.deliver, inbox["address"]) == 550
    assert api.ids("emails_list", inbox_id=inbox["id"]) == [kept]
    assert inbox["id"] not in api.ids("inboxes_list")
    assert inbox["id"] in api.ids("inboxes_list", include_expired=True)
    assert api.refusal("inboxes_update", id=inbox["id"], expires_in=None) == (422, "invalid_state")


def test_a_deleted_inbox_refuses_mail_and_its_successor_inherits_nothing(api):
    old = api.inboxes_create(address="desk", with_key=True)
    kept = api.deliver(old["address"])
    both = api.with_key(scope="read", inbox_ids=[old["id"], api.inboxes_create()["id"]])
    api.inboxes_delete(id=old["id"])
    assert smtp_refusal(api.deliver, old["address"]) == 550
    assert api.refusal("inboxes_get", id=old["id"])[0] == 404
    assert Api(api.server, old["api_key"]).refusal("emails_list")[0] == 401
    new = api.inboxes_create(address="desk")
    fresh = api.deliver(new["address"])
    assert api.ids("emails_list", inbox_id=new["id"]) == [fresh]
    assert both.ids("emails_list") == [kept]


def test_mail_goes_with_its_inbox_only_when_asked(api, monkeypatch):
    monkeypatch.setattr("postbay.storage.holdings._DELETED_AT_ONCE", 2)
    inbox, spared = api.inboxes_create(), api.deliver(f"other@{api.domain['name']}")
    for _ in range(5):
        api.deliver(inbox["address"])
    manager = api.with_key(permissions=["inboxes.delete", "inboxes.update"])
    assert manager.refusal("inboxes_delete", id=inbox["id"], delete_mail=True)[0] == 403
    assert manager.refusal("inboxes_update", id=inbox["id"], retention_days=1)[0] == 403
    api.inboxes_delete(id=inbox["id"], delete_mail=True)
    assert api.ids("emails_list") == [spared]
    assert api.account_get()["usage"]["used_bytes"] == api.emails_get(id=spared)["size_bytes"]


def test_an_update_keeps_what_is_left_out_and_null_clears(api):
    inbox = api.inboxes_create(policy={"block": ["Spam.example"]}, expires_in=600, retention_days=7)
    changed = api.inboxes_update(id=inbox["id"], expires_in=None)
    assert (changed["expires_at"], changed["retention_days"]) == (None, 7)
    assert changed["policy"]["block"] == ["spam.example"]
    api.inboxes_update(id=inbox["id"], policy=None, retention_days=None)
    cleared = api.inboxes_get(id=inbox["id"])
    assert (cleared["policy"]["block"], cleared["retention_days"]) == ([], None)


def test_the_list_pages_and_filters(api):
    made = [api.inboxes_create() for _ in range(4)]
    first = api.inboxes_list(limit=3)
    rest = api.inboxes_list(cursor=first["cursor"])
    assert [one["id"] for one in first["items"] + rest["items"]][1:] == [one["id"] for one in made]
    assert rest["cursor"] is None
    assert api.ids("inboxes_list", address=made[2]["address"]) == [made[2]["id"]]


def test_declared_inboxes_are_made_and_brought_up_to_date(tmp_path, dns):
    with running(tmp_path, dns, inboxes=[{"address": "desk", "policy": {"hold_for_review": True}}]) as server:
        api = Api(server)
        held = api.emails_get(id=api.deliver("desk@postbay.test"))
        agent = api.agents_create(name="triage", kind="pull")
    table = {"address": "Desk@postbay.test", "agent": "triage", "retention_days": 30}
    with running(tmp_path, dns, inboxes=[table]) as server:
        inbox = Api(server).inboxes_get(id=held["inbox_id"])
    assert held["status"] == "received"
    assert (inbox["agent_id"], inbox["retention_days"]) == (agent["id"], 30)
    assert inbox["policy"]["hold_for_review"] is False


@pytest.mark.parametrize(
    ("tables", "fault"),
    [
        ([{"address": "desk@other.test"}], "`domains` setting"),
        ([{"address": "desk", "agent": "nobody"}], "no agent is named 'nobody'"),
        ([{"address": "desk"}, {"address": "DESK@postbay.test"}], "twice"),
    ],
)
def test_a_faulty_declaration_stops_the_start(start_server, tables, fault):
    with pytest.raises(StartupError, match=fault):
        start_server(inboxes=tables)


def test_only_a_change_of_retention_takes_the_permission_to_delete(api):
    inbox_id = api.inboxes_create(retention_days=30)["id"]
    editor = api.with_key(permissions=["inboxes.update"])
    assert editor.inboxes_update(id=inbox_id, retention_days=30)["retention_days"] == 30
    assert editor.refusal("inboxes_update", id=inbox_id, retention_days=1)[0] == 403
