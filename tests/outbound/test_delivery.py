import asyncio
import base64
import logging
import ssl
import time
from ipaddress import ip_address

import pytest
from pydantic import ValidationError

from postbay import clock
from postbay.config.outbound import OutboundSettings, Relay
from postbay.networks import is_public
from postbay.outbound import courier, remote
from postbay.tls import SELF_SIGNED_FILE
from tests.outbound.support import Remote, new_inbox, post, send, settled, unique
from tests.support.server import DOMAIN, eventually, mail, running, running_process
from tests.support.stores import sql

GREYLISTED = "451 4.7.1 Greylisted"


def outcomes(sent):
    return [(one["status"], one["smtp_response_code"]) for one in sent["recipients"]]


@pytest.fixture
def tls(sender):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sender.data_dir / SELF_SIGNED_FILE)
    return context


def test_greylisting_is_retried_for_that_recipient_alone(sender, relay):
    quick, slow = unique("quick"), unique("slow")
    relay.answer(f"RCPT TO:<{slow}>", GREYLISTED, forever=True)
    sent = send(sender.api, to=[quick, slow])
    assert (sent["delivery_status"], outcomes(sent)) == ("deferred", [("delivered", 250), ("deferred", 451)])
    relay.answer(f"RCPT TO:<{slow}>")
    assert settled(sender, sent, "delivered")["error_code"] is None
    assert [len(relay.mail_for(one)) for one in (quick, slow)] == [1, 1]
    assert relay.first_for(quick).raw == relay.first_for(slow).raw


def test_one_bad_recipient_of_three_fails_alone_and_for_good(sender, relay):
    first, bad, last = unique("a"), unique("bad"), unique("c")
    relay.answer(f"RCPT TO:<{bad}>", "550 5.1.1 No such user")
    sent = send(sender.api, to=[first, bad, last])
    assert (sent["status"], sent["accepted"], sent["rejected"]) == ("delivered", [first, last], [bad])
    assert outcomes(sent) == [("delivered", 250), ("bounced", 550), ("delivered", 250)]
    assert sent["recipients"][1]["smtp_response_text"] == "5.1.1 No such user"
    assert relay.first_for(first).rcpt_to == [first, last]


def test_each_stage_of_the_dialogue_can_defer_and_only_a_refusal_of_the_mail_is_final(start_server):
    with Remote() as relay:
        server = start_server(outbound={"relay": relay.url, "retry_after": 0.01})
        for stage, answer in [
            ("connect", "554 Go away"),
            ("connect", "hang up"),
            ("MAIL", "421 Busy"),
            ("DATA", "250 Out of turn"),
            (".", "451 Later"),
            (".", "hang up"),
        ]:
            relay.answer(stage, answer)
            sent = settled(server, send(server.api, to=[to := unique("a")]), "delivered")
            timeline = [event["type"] for event in server.get("/events", email_id=sent["id"])["items"]]
            assert (timeline, len(relay.mail_for(to))) == (
                ["sent.queued", "sent.deferred", "sent.delivered"],
                1,
            )
        for stage in "MAIL", "DATA", ".":
            relay.answer(stage, "554 5.7.1 \x1b[0mSpam")
            sent = send(server.api, to=[unique("a")])
            assert (sent["delivery_status"], sent["smtp_response_text"]) == ("bounced", "5.7.1 [0mSpam")
        relay.extensions = ()
        assert send(server.api, to=["büro@far.example"])["error_code"] == "needs_smtputf8"
        relay.answer(".", "stall")
        assert send(server.api, to=[unique("a")], timeout=0.05)["delivery_status"] == "wait_timeout"


def test_a_refused_login_is_retried_until_we_give_up_and_the_password_shows_nowhere(start_server, caplog):
    caplog.set_level(logging.DEBUG)
    login = base64.b64encode(b"\0user\0s3/cret").decode()
    with Remote() as relay:
        url = relay.url.replace("//", "//user:s3%2Fcret@")
        server = start_server(outbound={"relay": url, "retry_after": 0.05, "give_up_after": 0.2})
        relay.answer(".", f"250 Hello s3/cret {login}")
        shown = [send(server.api, to=[unique("a")])]
        assert shown[0]["status"] == "delivered" and f"AUTH PLAIN {login}" in relay.commands
        relay.answer("AUTH", f"535 Not s3/cret {login}", forever=True)
        shown.append(settled(server, send(server.api, to=[unique("a")]), "bounced"))
    assert shown[1]["error_code"] == "expired" and "outbound.relay" in shown[1]["error_message"]
    shown += [
        server.get("/events"),
        server.get("/status/outbound"),
        caplog.text,
        server.running.services.settings,
    ]
    assert not any(secret in str(shown) for secret in ("s3/cret", "s3%2Fcret", login))


@pytest.mark.parametrize(
    "url", ["http://u:hunter2@h", "smtp://u:hunter2/x@h", "smtp://u:hunter2#x@h", "hunter2"]
)
def test_a_bad_relay_setting_is_refused_without_being_shown(url):
    with pytest.raises(ValidationError, match="write it like") as refusal:
        OutboundSettings(relay=url)
    assert "hunter2" not in str(refusal.value)


def test_a_relay_elsewhere_gets_nothing_without_a_certificate_that_verifies(tls, monkeypatch):
    def deliver(server):
        relay, parcel = (
            Relay("127.0.0.1", server.port, False, "user", "word"),
            remote.Parcel("a@b.test", mail(), False),
        )
        return asyncio.run(remote.by_relay("mx.test", relay, parcel, ["a@far.example"]))["a@far.example"]

    with Remote(tls=tls) as self_signed, Remote() as plain:
        assert deliver(self_signed).status == "delivered" and self_signed.taken.pop().over_tls
        self_signed.commands.clear()
        monkeypatch.setattr(Relay, "is_loopback", False)
        for server, cause in (self_signed, "certificate verify failed"), (plain, "STARTTLS"):
            outcome = deliver(server)
            assert outcome.status == "deferred" and cause in outcome.error_message
            assert {command[:4] for command in server.commands} <= {"EHLO", "STAR"}


def test_direct_delivery_follows_dns(start_server, dns, tls):
    with Remote(tls=tls) as first, Remote("127.0.0.2", first.port) as second:
        for name, kind, value in [
            ("two.example", "MX", "20 second.example"),
            ("two.example", "MX", "10 first.example"),
            ("first.example", "A", "127.0.0.1"),
            ("second.example", "A", "127.0.0.2"),
            ("null.example", "MX", "0 ."),
            ("null.example", "A", "127.0.0.1"),
        ]:
            dns.add(name, kind, value)
        dns.fail("broken.example")
        server = start_server(
            outbound={"direct": True, "direct_port": first.port, "allow_networks": ["127.0.0.0/8"]}
        )
        sent = send(
            server.api, to=[f"a@{name}.example" for name in ("two", "second", "null", "none", "broken")]
        )
        assert [(one["status"], one["error_code"]) for one in sent["recipients"]] == [
            ("delivered", None),
            ("delivered", None),
            ("bounced", "null_mx"),
            ("bounced", "no_mail_server"),
            ("deferred", "dns_failure"),
        ]
        assert [(one.rcpt_to, one.over_tls) for one in first.taken] == [(["a@two.example"], True)]
        assert [one.rcpt_to for one in second.taken] == [["a@second.example"]]
        first.answer("connect", "421 Busy")
        assert send(server.api, to=["b@two.example"])["status"] == "delivered" and second.mail_for(
            "b@two.example"
        )
        first.answer("RCPT", "550 No")
        assert send(server.api, to=["c@two.example"])["status"] == "bounced"
        first.answer("STARTTLS", "454 Not now")
        assert send(server.api, to=["d@two.example"]) and not first.first_for("d@two.example").over_tls
        first.answer("EHLO", "502 What?")
        assert send(server.api, to=["e@two.example"]) and first.mail_for("e@two.example")


def test_direct_delivery_refuses_a_private_address(start_server, dns):
    with Remote() as private:
        dns.add("inside.example", "MX", "10 mx.inside.example")
        dns.add("mx.inside.example", "A", "127.0.0.1")
        dns.add("mapped.example", "AAAA", "::ffff:127.0.0.1")
        server = start_server(outbound={"direct": True, "direct_port": private.port})
        sent = send(server.api, to=["a@inside.example", "a@mapped.example", "a@localhost", "a@127.0.0.1"])
        assert {one["error_code"] for one in sent["recipients"]} == {"private_address"}
        assert "outbound.allow_networks" in sent["error_message"] and private.connections == 0


def test_which_addresses_are_public():
    public = "1.2.3.4 100.128.0.1 2a00::1 ::ffff:1.2.3.4 64:ff9b::102:304 2002:102:304::1"
    private = """0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.1 169.254.0.1 172.31.0.1 192.168.0.1
        224.0.0.1 255.255.255.255 fd00::1 fe80::1 ff02::1
        :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1::1 2001::1"""
    assert [one for one in f"{public} {private}".split() if is_public(ip_address(one))] == public.split()


def test_local_mail_is_verified_without_dns_records_but_a_copy_from_outside_is_not(sender):
    inbox, hidden = new_inbox(sender, policy={"require_verified": True}), new_inbox(sender)
    gone = new_inbox(sender)
    sender.api.delete(f"/inboxes/{gone['id']}").raise_for_status()
    sent = send(sender.api, to=[inbox["address"], gone["address"]], bcc=[hidden["address"]])
    assert outcomes(sent) == [("delivered", 250), ("bounced", 550), ("delivered", 250)]
    (email,) = sender.get("/emails", inbox_id=inbox["id"])["items"]
    assert (email["status"], email["sender_verified"], email["envelope"]["client_ip"]) == (
        "approved",
        True,
        None,
    )
    assert email["envelope"]["rcpt_to"] == [inbox["address"]]
    copy = sender.receive(sender.download(f"/emails/{email['id']}/eml"), to=inbox["address"])
    assert (copy["status"], copy["sender_verified"]) == ("rejected", False)


def test_with_no_route_the_error_names_the_setting(shared_server):
    error = send(shared_server.api, 422, to=[f"a@{DOMAIN}", "a@far.example"])["error"]
    assert error["code"] == "no_route" and "outbound.relay" in error["message"]
    status = shared_server.get("/status/outbound")
    assert (status["ready"], status["next_actions"][0]["kind"]) == (False, "configure_route")


def test_in_capture_mode_nothing_leaves(start_server):
    with Remote() as relay:
        server = start_server(capture=True, outbound={"relay": relay.url})
        assert send(server.api, to=["a@far.example"])["status"] == "delivered"
        assert server.ids(to="a@far.example") and relay.connections == 0


def test_a_scheduled_email_leaves_when_due_unless_canceled(sender, relay):
    kept, canceled = unique("a"), unique("b")
    sent = send(sender.api, to=[canceled], scheduled_at=time.time() + 999, wait=False)
    assert sent["status"] == "scheduled"
    assert post(sender.api, f"/sent-emails/{sent['id']}/cancel", 200)["canceled_at"]
    due = time.time() + 0.3
    sent = send(sender.api, to=[kept], scheduled_at=due)
    assert sent["status"] == "delivered" and time.time() >= due
    post(sender.api, f"/sent-emails/{sent['id']}/cancel", 422)
    assert not relay.mail_for(canceled)


def test_a_scheduled_email_is_canceled_when_its_inbox_has_expired_by_then(start_server, monkeypatch):
    server = start_server()
    inbox, values = new_inbox(server, expires_in=500), {"to": [f"a@{DOMAIN}"]}
    sent = send(server.api, from_=inbox["address"], scheduled_at=time.time() + 900, wait=False, **values)
    monkeypatch.setattr(clock, "now", lambda: time.time_ns() // 1000 + 1000 * clock.SECOND)
    send(server.api, **values)  # wakes the queue
    assert settled(server, sent, "canceled")["error_code"] == "sender_gone" and len(server.ids()) == 1


def test_a_slow_delivery_keeps_its_lease_and_a_stop_hands_it_to_the_next_start(tmp_path, dns, monkeypatch):
    def job():
        return sql(tmp_path / "data", "SELECT run_at, attempts, lease FROM jobs")[0]

    monkeypatch.setattr(courier, "LEASE_SECONDS", 6)
    with Remote() as relay:
        relay.answer("DATA", "stall")
        with running(tmp_path / "data", dns, outbound={"relay": relay.url}) as server:
            sent = send(server.api, to=["a@far.example"], wait=False)
            eventually(lambda: "DATA" in relay.commands)
            first_end, _, lease = job()
            eventually(lambda: job()[0] > first_end)
            assert (job()[1:], relay.connections) == ((1, lease), 1)
        assert job()[1:] == (0, None)
        with running(tmp_path / "data", dns, outbound={"relay": relay.url}) as server:
            assert settled(server, sent, "delivered") and len(relay.taken) == 1


@pytest.mark.external  # waits for the killed server's leases to end
def test_a_kill_in_mid_queue_loses_nothing_and_repeats_nothing(tmp_path, dns):
    with Remote() as relay:
        outbound = {"relay": relay.url, "retry_after": 0.2}
        relay.answer("RCPT TO:<slow", GREYLISTED, forever=True)
        relay.answer("RCPT TO:<stuck", "stall", forever=True)
        with running_process(tmp_path / "data", dns, outbound=outbound) as server:
            queued = [send(server.api, to=[unique("quick"), unique("slow")]) for _ in range(10)]
            queued += [send(server.api, to=[unique("stuck")], wait=False) for _ in range(10)]
            eventually(lambda: any("stuck" in command for command in relay.commands))
            server.process.kill()
            server.process.wait()
        relay.script.clear()
        with running_process(tmp_path / "data", dns, outbound=outbound) as server:
            for sent in queued:
                settled(server, sent, "delivered")
    expected = [address for sent in queued for address in sent["accepted"]]
    assert sorted(address for one in relay.taken for address in one.rcpt_to) == sorted(expected)
