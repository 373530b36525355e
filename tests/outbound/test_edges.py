"""Where sending meets local delivery, scheduling and automated mail."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.outbound.support import gates_of, post, reply, send, settled, unique
from tests.support.server import DOMAIN, mail


def test_the_first_try_from_localhost_can_be_answered(start_server):
    server = start_server(hostname="localhost")
    asked = server.send(mail(from_="you@localhost"), to=f"hello@{DOMAIN}", mail_from="you@localhost")
    sent = reply(server.api, asked)
    assert (sent["status"], sent["accepted"]) == ("delivered", [f"you@{DOMAIN}"])
    copy = server.get("/emails/wait", to="you@localhost")["email"]
    assert (copy["message_id"], copy["in_reply_to"]) == (sent["message_id"], None)
    conversation = server.get(f"/conversations/{asked}")
    assert [one["role"] for one in conversation["messages"]] == ["user", "assistant"]
    assert (conversation["status"], conversation["awaiting"]) == ("completed", "them")
    assert send(server.api, 422, to=["a@far.example"])["error"]["code"] == "no_route"


def test_a_real_server_has_no_route_to_localhost(shared_server):
    assert send(shared_server.api, 422, to=["you@localhost"])["error"]["code"] == "no_route"


def test_two_addresses_of_one_catch_all_each_keep_their_own_conversation(sender):
    first = sent = send(sender.api, from_=unique("buyer", DOMAIN), to=[unique("seller", DOMAIN)])
    for _ in range(3):
        (copy,) = sender.ids(message_id=sent["message_id"])
        sent = reply(sender.api, copy)
    for one in first, sent:
        roles = [each["role"] for each in sender.get(f"/conversations/{one['id']}")["messages"]]
        assert roles == (["assistant", "user"] if one is first else ["user", "assistant"]) * 2


def test_a_key_cannot_reach_a_stranger_by_mailing_itself_that_reply_to(sender, relay, keyed_inbox):
    (inbox, api), stranger = keyed_inbox(), unique("stranger")

    def written_by(client):
        sent = send(client, to=[inbox["address"]], reply_to=[stranger])
        return sender.ids(message_id=sent["message_id"])[0]

    assert gates_of(reply(api, written_by(api), 403)) == ["recipient"]
    assert not relay.mail_for(stranger)
    contact_form = written_by(sender.api)
    assert reply(api, contact_form)["accepted"] == [stranger]


def test_nobody_answers_a_bounce(sender):
    bounce = sender.send(mail(from_="MAILER-DAEMON@far.example", subject="Undelivered Mail"), mail_from="")
    assert gates_of(reply(sender.api, bounce, 403)) == ["automated_mail"]
    assert reply(sender.api, bounce, to=[unique("colleague")])["status"] == "delivered"


def test_a_program_that_keeps_replying_to_an_auto_responder_is_stopped(sender):
    author, parent = unique("away"), None
    for _ in range(3):
        parent = reply(
            sender.api, sender.send(mail(from_=author, auto_submitted="auto-replied", in_reply_to=parent))
        )["message_id"]
    again = sender.send(mail(from_=author, auto_submitted="auto-replied", in_reply_to=parent))
    assert gates_of(reply(sender.api, again, 403)) == ["conversation_cap"]
    assert reply(sender.api, sender.send(mail(from_=author, in_reply_to=parent)))["status"] == "delivered"


def test_an_email_that_has_not_left_has_no_reply(sender):
    author = unique("customer")
    asked = sender.receive(mail(from_=author))
    sent = reply(sender.api, asked["id"], scheduled_at=in_seconds(3600), wait=False)
    sender.send(mail(from_=author, in_reply_to=asked["message_id"]))
    path = f"/sent-emails/{sent['id']}"
    assert sender.get(f"{path}/reply", timeout=0)["status"] == "no_reply_yet"
    post(sender.api, f"{path}/cancel", 200)
    waited = sender.get(f"{path}/reply", timeout=120)
    assert waited["status"] == "no_reply_yet" and "canceled" in waited["warning"]


def test_a_scheduled_email_is_answered_once_it_has_left(sender):
    author = unique("customer")
    sent = settled(sender, send(sender.api, to=[author], scheduled_at=in_seconds(0.2)), "delivered")
    answer = sender.send(mail(from_=author, in_reply_to=sent["message_id"]), to=sent["from"]["address"])
    assert sender.get(f"/sent-emails/{sent['id']}/reply")["reply"]["id"] == answer


def in_seconds(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def test_replying_to_a_sent_email_or_a_thread_says_which_id_to_give(sender, keyed_inbox):
    sent, (_, outsider) = send(sender.api, to=[unique("customer")]), keyed_inbox()
    for wrong in sent["id"], sent["thread_id"]:
        assert "conversations_get" in reply(sender.api, wrong, 404)["error"]["message"]
        assert "No such email" in reply(outsider, wrong, 404)["error"]["message"]


def test_a_send_takes_nulls_and_values_as_other_mail_gives_them(sender, relay):
    address = unique("guest")
    invitation = 'text/calendar; method=REQUEST; charset="utf-8"'
    file = {"filename": "a.ics", "content_base64": "aGk=", "content_type": invitation, "content_id": "<a@b>"}
    send(sender.api, to=[f"{address} <{address}>"], cc=None, tags=None, timeout=None, attachments=[file])
    (part,) = relay.first_for(address).message.iter_attachments()
    assert (part.get_param("method"), part["Content-ID"]) == ("REQUEST", "<a@b>")


@pytest.mark.parametrize(
    "value", ["text/plain\n", 'text/plain; a="\r\nBcc: a@b"', 'a/b; c="=?utf-8?q?=0A?="']
)
@pytest.mark.parametrize("name", ["content_type", "content_id"])
def test_an_attachments_labels_cannot_become_a_header(sender, name, value):
    file = {"filename": "a", "content_base64": "", name: value}
    assert name in send(sender.api, 422, to=["a@far.example"], attachments=[file])["error"]["message"]
