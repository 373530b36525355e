import pytest

from tests.accounts.support import Api, smtp_refusal
from tests.support.server import eventually, running


def record(domain, purpose):
    return next(one for one in domain["records"] if one["purpose"] == purpose)


def publish(dns, domain, *purposes):
    for one in (record(domain, purpose) for purpose in purposes):
        dns.add(one["name"], one["type"], one["value"])


def seen(domain):
    return {one["purpose"] for one in domain["records"] if one["seen"]}


def test_a_domain_counts_only_once_its_proof_is_seen(api, zone):
    admin = api.with_key(scope="admin")
    domain = admin.domains_create(name="Shop.example.", catch_all=True)
    assert smtp_refusal(api.deliver, "orders@shop.example") == 550
    assert admin.domains_verify(id=domain["id"])["ownership_verified"] is False
    publish(zone, domain, "proof")
    assert admin.domains_verify(id=domain["id"])["ownership_verified"] is True
    assert admin.emails_get(id=api.deliver("orders@shop.example"))["status"] == "approved"


def test_an_unproven_domain_neither_sends_nor_gets_local_mail(api):
    admin = api.with_key(scope="admin")
    admin.domains_create(name="bank.example", catch_all=True)
    admin.inboxes_create(address="alerts@bank.example")
    own = admin.inboxes_create()["address"]
    letter = {"subject": "Hi", "body_text": "Hi", "wait": True}
    for sender, recipient in ("alerts@bank.example", own), (own, "alerts@bank.example"):
        assert admin.refusal("emails_send", **{"from": sender}, to=[recipient], **letter)[0] in (403, 422)
    admin.emails_send(**{"from": own}, to=[own], **letter)
    assert len(admin.ids("emails_list")) == 1


def test_a_claim_blocks_nobody_and_a_proven_domain_has_one_workspace(operator, zone):
    first, second = operator.new_workspace(), operator.new_workspace()
    squatter, owner = first.with_key(scope="admin"), second.with_key(scope="admin")
    claim, real = (one.domains_create(name="contested.example", catch_all=True) for one in (squatter, owner))
    publish(zone, real, "proof")
    assert squatter.domains_verify(id=claim["id"])["ownership_verified"] is False
    assert owner.domains_verify(id=real["id"])["ownership_verified"] is True
    publish(zone, claim, "proof")
    assert squatter.refusal("domains_verify", id=claim["id"]) == (422, "domain_taken")
    assert first.refusal("domains_create", name="contested.example") == (422, "domain_taken")
    sent = operator.deliver("a@contested.example")
    assert (owner.ids("emails_list"), squatter.ids("emails_list")) == ([sent], [])


def test_the_operator_vouches_for_a_claim(api):
    claim = api.with_key(scope="admin").domains_create(name="vouched.example")
    again = api.domains_create(name="vouched.example")
    assert (again["id"], again["existing"], again["ownership_verified"]) == (claim["id"], True, True)


def test_a_claim_that_is_then_configured_is_proven_at_start(tmp_path, dns):
    with running(tmp_path, dns) as server:
        Api(server).with_key(scope="admin").domains_create(name="later.example")
    with running(tmp_path, dns, domains=["later.example"]) as server:
        assert Api(server).emails_get(id=Api(server).deliver("a@later.example"))


@pytest.mark.parametrize("name", ["shop.test", "corp.internal", "printer.local"])
def test_a_name_for_local_use_is_ready_without_records(operator, name):
    api = operator.new_workspace()
    api.domains_delete(id=api.domain["id"])
    api.domains_create(name=name)
    api.inboxes_create(address="support")
    assert api.status_inbound()["ready"]


def test_each_record_is_reported_and_readiness_follows(operator, zone):
    api = operator.new_workspace()
    api.domains_delete(id=api.domain["id"])
    assert [one["kind"] for one in api.status_inbound()["next_actions"]] == ["add_domain"]
    domain = api.domains_create(name="records.example")
    assert {one["seen"] for one in domain["records"]} == {None}
    assert api.status_inbound()["next_actions"][0]["kind"] == "create_inbox"
    api.inboxes_create(address="support")
    zone.add("records.example", "MX", "5 elsewhere.example.")
    zone.add(record(domain, "dkim")["name"], "TXT", "v=DKIM1; p=AAAA")
    assert seen(api.domains_verify(id=domain["id"])) == set()
    status = api.status_inbound()
    assert (status["ready"], status["next_actions"][0]["kind"]) == (False, "publish_mx")
    publish(zone, domain, "mx", "spf", "dkim", "dmarc")
    assert seen(api.domains_verify(id=domain["id"])) == {"mx", "spf", "dkim", "dmarc"}
    zone.fail("records.example")
    assert seen(api.domains_verify(id=domain["id"])) == {"mx", "spf", "dkim", "dmarc"}
    status = api.status_inbound()
    assert (status["ready"], status["next_actions"]) == (True, [])
    assert (status["domains"][0]["outbound_verified"], status["domains"][0]["processing_ready"]) == (
        True,
        False,
    )


def test_an_mx_under_another_name_for_this_server_is_seen(api, zone):
    zone.add("alias.example", "MX", "10 mail.alias.example.")
    for host in "mail.alias.example", "mx.postbay.test":
        zone.add(host, "A", "192.0.2.7")
    assert seen(api.domains_verify(id=api.domains_create(name="alias.example")["id"])) == {"mx"}


def test_the_proof_is_found_in_the_background(start_server, dns):
    admin = Api(start_server(api={"upkeep_interval": 0.02})).with_key(scope="admin")
    domain = admin.domains_create(name="patient.example")
    eventually(lambda: admin.domains_get(id=domain["id"])["checked_at"])
    publish(dns, domain, "proof")
    assert admin.events_list(type="domain.verified", since="start")["items"][0]["data"] == {
        "name": domain["name"]
    }


def test_deleting_a_domain_stops_its_mail_and_keeps_what_came(api):
    inbox = api.inboxes_create(with_key=True)
    kept = api.deliver(inbox["address"])
    api.domains_delete(id=api.domain["id"])
    assert smtp_refusal(api.deliver, inbox["address"]) == 550
    assert (api.ids("inboxes_list"), api.ids("keys_list"), api.ids("emails_list")) == ([], [], [kept])
    again = api.domains_create(name=api.domain["name"], catch_all=True)
    api.deliver(inbox["address"])
    api.domains_delete(id=again["id"], delete_mail=True)
    assert api.ids("emails_list") == [kept]


def test_a_configured_domain_cannot_be_deleted(operator):
    assert operator.refusal("domains_delete", id=operator.ids("domains_list")[0]) == (422, "invalid_state")
