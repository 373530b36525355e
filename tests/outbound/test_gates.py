import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from postbay.outbound import queueing
from tests.outbound.support import gates_of, new_inbox, post, reply, send, unique
from tests.support.server import DOMAIN, mail


def written_by(server, inbox, author, **headers):
    return server.receive(mail(from_=author, **headers), to=inbox["address"], mail_from=author)


def test_a_limited_key_writes_to_its_domains_and_the_operators_list_and_no_further(
    sender, relay, keyed_inbox
):
    inbox, api = keyed_inbox()
    sent = send(api, to=[f"a@{DOMAIN}", "a@partner.example", "AUDITOR@far.example"])
    assert (sent["status"], sent["from"]["address"]) == ("delivered", inbox["address"])
    stranger = unique("stranger")
    for field in "to", "cc", "bcc":
        refusal = send(api, 403, **{"to": ["c@partner.example"], field: [stranger]})
        assert gates_of(refusal) == ["recipient"] and "send.any_recipient" in refusal["error"]["message"]
    assert gates_of(send(api, 403, to=["a@sub.partner.example"])) == ["recipient"]
    recorded = sender.get(f"/sent-emails/{refusal['error']['sent_email_id']}")
    assert (recorded["status"], recorded["gates"]) == ("gate_denied", refusal["error"]["gates"])
    assert not relay.mail_for(stranger) and not relay.mail_for("c@partner.example")
    rules = [rule["type"] for rule in inbox["can_send_to"]["rules"]]
    assert rules == ["workspace_domain", "allow_list", "verified_sender", "reply_once"]


def test_a_verified_sender_may_be_written_to_from_that_inbox_only(sender, keyed_inbox):
    (inbox, api), (_, other_api), author = keyed_inbox(), keyed_inbox(), unique("a", "known.example")
    asked = written_by(sender, inbox, author)
    assert asked["sender_verified"]
    assert {reply(api, asked["id"])["status"], reply(api, asked["id"])["status"]} == {"delivered"}
    assert send(api, to=[author])["status"] == "delivered"
    assert gates_of(send(other_api, 403, to=[author])) == ["recipient"]


def test_a_sender_whose_local_part_needs_quotes_is_answered(sender, relay, keyed_inbox):
    inbox, api = keyed_inbox()
    raw = b"From: o'a..n.@known.example\r\n" + mail(from_=None)
    asked = sender.receive(raw, to=inbox["address"], mail_from="bounces@known.example")
    assert {reply(api, asked["id"])["status"], reply(api, asked["id"])["status"]} == {"delivered"}
    assert len(relay.mail_for('"o\'a..n."@known.example')) == 2


def test_a_verified_senders_reply_to_counts_as_verified_only_if_it_is_the_same_mailbox(sender, keyed_inbox):
    (inbox, api), author = keyed_inbox(), unique("a", "known.example")
    for reply_to, second_status in (author.replace("@", "+ticket@"), 202), ("other@known.example", 403):
        asked = written_by(sender, inbox, author, reply_to=reply_to)
        assert reply(api, asked["id"])["accepted"] == [reply_to]
        reply(api, asked["id"], second_status)


def test_rejected_mail_cannot_be_answered_and_opens_no_gate(sender, keyed_inbox):
    (inbox, api), author = keyed_inbox(policy={"block": ["known.example"]}), unique("a", "known.example")
    asked = written_by(sender, inbox, author)
    assert reply(api, asked["id"], 422)["error"]["code"] == "not_approved"
    assert gates_of(send(api, 403, to=[author])) == ["recipient"]


def test_an_unverified_email_is_answered_once_at_its_from_or_reply_to(sender, keyed_inbox):
    (inbox, api), author, desk = keyed_inbox(), unique("author"), unique("desk")
    asked = written_by(sender, inbox, author, reply_to=desk, cc=unique("bystander"))
    assert gates_of(send(api, 403, to=[author])) == ["recipient"]
    assert gates_of(reply(api, asked["id"], 403, reply_all=True)) == ["recipient"]
    with ThreadPoolExecutor(4) as pool:
        racing = pool.map(
            lambda n: api.post(f"/emails/{asked['id']}/reply", json={"body_text": str(n)}), range(4)
        )
        assert sorted(response.status_code for response in racing) == [202, 403, 403, 403]
    assert gates_of(reply(api, asked["id"], 403, to=[author])) == ["reply_once"]
    conversation = sender.get(f"/conversations/{asked['id']}")
    assert (conversation["status"], conversation["awaiting"]) == ("failed", "you")
    assert "one answer" in conversation["error"]
    assert conversation["messages"][-1]["status"] == "gate_denied"


def test_caps_count_recipients_and_canceled_mail_frees_them(start_server, relay, keyed_inbox):
    caps = {"max_per_hour": 4, "max_per_day": 5, "max_unverified_per_hour": 1}
    server = start_server(outbound={"relay": relay.url, **caps})
    inbox, api = keyed_inbox(server)
    first, second = (written_by(server, inbox, unique("a")) for _ in range(2))
    reply(api, first["id"])
    assert gates_of(reply(api, second["id"], 403)) == ["unverified_cap"]
    later = send(server.api, to=[unique("a") for _ in range(3)], scheduled_at=time.time() + 999, wait=False)
    assert gates_of(send(server.api, 403, to=[unique("a")])) == ["hourly_cap"]
    assert gates_of(send(server.api, 403, to=[unique("a"), unique("b")])) == ["hourly_cap", "daily_cap"]
    assert server.get("/status/outbound")["next_actions"][0]["kind"] == "wait_for_cap"
    post(server.api, f"/sent-emails/{later['id']}/cancel", 200)
    assert send(server.api, to=[unique("a")])["status"] == "delivered"


@pytest.mark.parametrize("address", [f"ceo@{DOMAIN}", "a@far.example", f"*@{DOMAIN}"])
def test_from_must_be_an_address_that_the_key_holds(keyed_inbox, address):
    inbox, api = keyed_inbox()
    assert gates_of(send(api, 403, from_=address, to=[f"a@{DOMAIN}"])) == ["sender"]
    assert "sender" not in send(api, from_=inbox["address"].replace("@", "+tag@"), to=[f"a@{DOMAIN}"])


def test_another_workspace_can_send_as_nothing_of_ours_and_sees_none_of_it(sender):
    other = {"Postbay-Workspace": post(sender.api, "/workspaces", 201, name="other")["id"]}
    sent = send(sender.api, to=[unique("a")])
    with sender.client(sender.key) as api:
        api.headers.update(other)
        send(api, 403, from_=f"a@{DOMAIN}", to=[f"a@{DOMAIN}"])
        assert send(api, 422, to=[f"a@{DOMAIN}"])["error"]["code"] == "no_sender"
        assert api.get(f"/sent-emails/{sent['id']}").status_code == 404


def test_an_identical_send_is_a_replay_for_five_minutes(sender, relay, monkeypatch):
    values = {"to": [unique("a")], "body_text": "Once."}
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: send(sender.api, **values), range(4)))
    (original,) = [one for one in answers if not one["idempotent_replay"]]
    assert {one["idempotency"]["original_sent_email_id"] for one in answers} == {None, original["id"]}
    assert len(relay.mail_for(values["to"][0])) == 1
    monkeypatch.setattr(queueing, "_REPLAY_SECONDS", 0)
    assert not send(sender.api, **values)["idempotent_replay"]


def test_an_idempotency_key_belongs_to_one_email_and_one_api_key(sender, keyed_inbox):
    values = {"to": ["a@partner.example"], "body_text": "Once.", "idempotency_key": "order-1234"}
    first = send(sender.api, **values)
    again = sender.api.post(
        "/sent-emails",
        json={"to": values["to"], "subject": "An offer", "body_text": "Once."},
        headers={"Idempotency-Key": "order-1234"},
    ).json()
    assert (again["id"], again["idempotency"]["key_source"]) == (first["id"], "explicit")
    send(sender.api, 409, **values | {"body_text": "Another."})
    assert not send(sender.api, **values | {"idempotency_key": "order-5678"})["idempotent_replay"]
    assert not send(keyed_inbox()[1], **values)["idempotent_replay"]


def test_a_refused_send_is_recorded_once_and_can_pass_later(sender, keyed_inbox):
    (inbox, api), author = keyed_inbox(), unique("a", "known.example")
    values = {"to": [author], "body_text": "Hello.", "idempotency_key": "first-try"}
    assert send(api, 403, **values) == send(api, 403, **values)
    written_by(sender, inbox, author)
    assert send(api, **values)["status"] == "delivered"


def test_an_answer_that_newer_mail_has_overtaken_is_refused(sender):
    inbox, author = new_inbox(sender), unique("a")
    first = written_by(sender, inbox, author)
    second = written_by(sender, inbox, author, in_reply_to=first["message_id"])
    refusal = reply(sender.api, first["id"], 422, if_latest_message_id=first["id"])["error"]
    assert (refusal["code"], refusal["latest_message_id"]) == ("conversation_moved_on", second["id"])
    values = {"if_latest_message_id": second["id"], "body_text": "To both."}
    assert reply(sender.api, first["id"], **values)["id"] == reply(sender.api, first["id"], **values)["id"]
    reply(sender.api, first["id"], 422, if_latest_message_id=second["id"])
