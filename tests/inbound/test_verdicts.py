import pytest

from postbay.inbound import decisions, judge, recheck
from tests.support.senders import publish, signed
from tests.support.server import eventually, mail, running


@pytest.fixture
def quick_rechecks(monkeypatch):
    monkeypatch.setattr(decisions, "FIRST_RECHECK_SECONDS", 0.05)


def outcome(email):
    return email["status"], email["status_reason"], email["sender_verified"]


def settled(server, email_id):
    return eventually(lambda: (email := server.get(f"/emails/{email_id}"))["status"] != "received" and email)


def test_signed_mail_is_verified_even_after_a_forwarder_broke_spf(server, dns):
    publish(dns)
    email = server.receive(signed(mail()))
    assert outcome(email) == ("approved", "default", True)
    assert email["auth"] == {
        "spf": {"result": "fail", "domain": "sender.example"},
        "dkim": [
            {
                "result": "pass",
                "domain": "sender.example",
                "selector": "mail",
                "aligned": True,
                "reason": None,
            }
        ],
        "dmarc": {"result": "pass", "policy": "reject", "domain": "sender.example"},
        "arc": {"result": "none"},
    }


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("reject", ("rejected", "dmarc_reject")),
        ("quarantine", ("rejected", "dmarc_quarantine")),
        ("reject; t=y", ("rejected", "dmarc_quarantine")),
        ("quarantine; t=y", ("approved", "default")),
        ("none", ("approved", "default")),
    ],
)
def test_a_forgery_is_stored_as_its_domain_asks_whatever_its_headers_claim(server, dns, policy, expected):
    publish(dns, policy=policy)
    email = server.receive(mail(authentication_results="mx.postbay.test; dkim=pass; spf=pass; dmarc=pass"))
    assert outcome(email) == (*expected, False)
    assert email["auth"]["dmarc"]["result"] == "fail"


def test_rejected_mail_is_readable_but_in_no_conversation_or_compact_list(server, dns):
    publish(dns)
    real = server.receive(signed(mail(message_id="<first@sender.example>")))
    forged = server.receive(mail(in_reply_to="<first@sender.example>"))
    assert server.ids() == [forged["id"], real["id"]]
    assert server.ids(view="compact") == [real["id"]]
    assert server.ids(view="compact", status="rejected") == [forged["id"]]
    assert server.get(f"/conversations/{real['id']}")["message_count"] == 1
    assert server.api.get(f"/conversations/{forged['id']}").status_code == 404


@pytest.mark.parametrize(
    "added",
    [b"From: chief@bank.example", b"Subject: Pay now", b"Reply-To: a@x.example\r\nReply-To: b@x.example"],
)
def test_a_header_added_to_signed_mail_leaves_it_unverified(server, dns, added):
    publish(dns)
    assert not server.receive(added + b"\r\n" + signed(mail()))["sender_verified"]


def test_a_trusted_network_is_approved_with_its_true_verdicts(start_server, dns, monkeypatch):
    monkeypatch.setattr(judge, "_TRUSTED_DNS_SECONDS", 30)
    publish(dns)
    email = start_server(smtp={"trusted_networks": ["127.0.0.0/8"]}).receive(mail())
    assert outcome(email) == ("approved", "trusted_network", False)
    assert email["auth"]["dmarc"]["result"] == "fail"


def test_a_trusted_network_gets_through_with_dns_down(start_server, dns):
    dns.fail("example")
    email = start_server(smtp={"trusted_networks": ["127.0.0.0/8"]}).receive(mail())
    assert (email["status"], email["auth"]["dmarc"]["result"]) == ("approved", "temperror")


def test_a_sender_at_localhost_needs_no_look_up(server, dns):
    assert server.receive(mail(from_="you@localhost"), mail_from="you@localhost")["status"] == "approved"
    assert not dns.queries


@pytest.mark.usefixtures("quick_rechecks")
def test_mail_held_for_dns_is_approved_after_a_restart_and_reaches_those_who_follow(tmp_path, dns):
    publish(dns)
    dns.fail("sender.example")
    with running(tmp_path / "data", dns) as server:
        email = server.receive(signed(mail()))
        assert outcome(email) == ("received", "dns_retry", False)
        cursor = server.get("/emails", since="start")["cursor"]
    dns.heal("sender.example")
    with running(tmp_path / "data", dns) as server:
        approved = settled(server, email["id"])
        assert outcome(approved) == ("approved", "default", True)
        assert approved["thread_id"]
        assert server.ids(since=cursor) == server.ids("/emails/search", q="hello") == [email["id"]]


@pytest.mark.usefixtures("quick_rechecks")
def test_mail_is_rejected_when_dns_never_answers(server, dns, monkeypatch):
    monkeypatch.setattr(recheck, "GIVE_UP_SECONDS", 0.2)
    dns.fail("sender.example")
    assert outcome(settled(server, server.send(mail()))) == ("rejected", "dns_temperror", False)


def test_slow_dns_does_not_keep_the_250_waiting_for_its_answer(server, dns, monkeypatch):
    monkeypatch.setattr(judge, "DNS_SECONDS", 0.2)
    dns.delay("sender.example", 600)
    assert outcome(server.receive(mail())) == ("received", "dns_retry", False)
