from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from postbay.inbound import decisions
from tests.outbound.support import new_inbox, reply, send, settled, unique
from tests.support.server import DOMAIN, eventually, mail


def sent_from(server, address, **values):
    """The sent email, and the address that its Reply-To gives."""
    sent = send(server.api, **{"from_": address, "to": [unique("customer")]} | values)
    return sent, sent["reply_to"][0]["address"]


def report(recipient, returned, action="failed", status="5.1.1"):
    return (
        "From: MAILER-DAEMON@far.example\nSubject: Undelivered Mail\n"
        'Content-Type: multipart/report; report-type=delivery-status; boundary="b"\n\n'
        "--b\n\nSorry.\n--b\nContent-Type: message/delivery-status\n\nReporting-MTA: dns; far.example\n\n"
        f"Final-Recipient: rfc822; {recipient}\nAction: {action}\nStatus: {status}\n"
        f"Diagnostic-Code: smtp; {status[0]}50 {status} Not today\n\n"
        f"--b\nContent-Type: text/rfc822-headers\n\n{returned}\n\n--b--\n"
    ).replace("\n", "\r\n").encode()  # fmt: skip


def test_two_servers_converse_directly_and_each_sees_spf_dkim_and_dmarc_pass(
    start_server, dns, reserved_port
):
    port, servers = reserved_port, {}
    for name, host in ("north.example", "127.0.0.1"), ("south.example", "127.0.0.2"):
        server = servers[name] = start_server(
            hostname=f"mx.{name}",
            domains=[name],
            smtp={"listen": [f"{host}:{port}"]},
            outbound={"direct": True, "direct_port": port, "allow_networks": ["127.0.0.0/8"]},
        )
        dns.add(f"mx.{name}", "A", host)
        (domain,) = server.get("/domains")["items"]
        for record in server.get(f"/domains/{domain['id']}")["records"]:
            # Both connect from 127.0.0.1.
            dns.add(record["name"], record["type"], record["value"].replace(" mx ", " ip4:127.0.0.1 "))
    north, south = servers.values()
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(
            send, north.api, from_="buyer@north.example", to=["sales@south.example"], await_reply=True
        )
        question = south.get("/emails/wait")["email"]
        answer = reply(south.api, question["id"], body_text="Ten each.")
        asked = asking.result()
    assert (asked["reply"]["body_text"].strip(), asked["reply"]["in_reply_to"]) == ("Ten each.", asked["id"])
    reply(north.api, asked["reply"]["id"], body_text="Agreed.")
    agreed = south.get(f"/sent-emails/{answer['id']}/reply")
    assert agreed["status"] == "replied" and "warning" not in agreed
    for email in question, asked["reply"], agreed["reply"]:
        auth = email["auth"]
        assert [auth["spf"]["result"], auth["dkim"][0]["result"], auth["dmarc"]["result"]] == ["pass"] * 3
        assert email["sender_verified"] and email["envelope"]["tls"] and email["envelope"]["tag"] is None
    for server, first, roles in (
        (north, asked, "assistant user assistant"),
        (south, question, "user assistant user"),
    ):
        assert [
            one["role"] for one in server.get(f"/conversations/{first['id']}")["messages"]
        ] == roles.split()
        status = server.get("/status/outbound")
        assert status["ready"] and status["domains"][0]["outbound_verified"] and not status["next_actions"]


@pytest.mark.parametrize("kind", ["inbox", "tagged", "long", "catch_all", "long_catch_all"])
def test_an_answer_threads_by_token_when_a_relay_rewrote_the_message_id(sender, kind):
    address = unique("x" * 55 if "long" in kind else "desk", DOMAIN)
    if "catch_all" not in kind:
        new_inbox(sender, address=address)
    tag = "order7" if kind == "tagged" else None
    sent, reply_to = sent_from(sender, address.replace("@", f"+{tag}@") if tag else address)
    assert len(reply_to.partition("@")[0]) <= 64
    rewritten = f"<{unique('id', 'relay.example')}>"
    answer = sender.receive(mail(in_reply_to=rewritten, references=rewritten), to=reply_to.upper())
    assert (answer["thread_id"], answer["in_reply_to"]) == (sent["thread_id"], sent["id"])
    assert answer["envelope"]["tag"] == (tag and tag.upper())
    assert reply(sender.api, answer["id"])["from"]["address"].lower() == address


def test_a_forged_token_or_another_inboxes_is_just_a_tag(sender):
    ours, other = new_inbox(sender)["address"], new_inbox(sender)["address"]
    sent, reply_to = sent_from(sender, ours)
    token = reply_to.partition("+")[2].partition("@")[0]
    for inbox, tag in (other, token), (ours, token[:-1] + ("a" if token[-1] != "a" else "b")):
        email = sender.receive(mail(), to=inbox.replace("@", f"+{tag}@"))
        assert email["envelope"]["tag"] == tag and email["thread_id"] != sent["thread_id"]


def test_headers_that_name_a_parent_come_before_the_token(sender):
    address = new_inbox(sender)["address"]
    (_, old_reply_to), (recent, _) = sent_from(sender, address), sent_from(sender, address)
    answer = sender.receive(mail(in_reply_to=recent["message_id"]), to=old_reply_to)
    assert [one["id"] for one in sender.get(f"/conversations/{answer['id']}")["messages"]] == [
        recent["id"],
        answer["id"],
    ]


def test_a_held_answer_joins_by_its_token_once_approved(sender):
    sent, reply_to = sent_from(sender, new_inbox(sender, policy={"hold_for_review": True})["address"])
    held, path = sender.receive(mail(), to=reply_to), f"/sent-emails/{sent['id']}/reply"
    assert held["thread_id"] is None and sender.get(path, timeout=0)["status"] == "no_reply_yet"
    sender.api.post(f"/emails/{held['id']}/approve").raise_for_status()
    assert sender.get(path, timeout=0)["reply"]["in_reply_to"] == sent["id"]


def test_waiting_skips_automatic_answers_and_warns_of_an_unverified_one(sender):
    sent, reply_to = sent_from(sender, new_inbox(sender)["address"])
    (customer,), path = sent["accepted"], f"/sent-emails/{sent['id']}/reply"
    delay = report(customer, f"Message-ID: {sent['message_id']}", "delayed", "4.4.1")
    skipped = [
        sender.send(mail(from_=customer, auto_submitted="auto-replied"), to=reply_to),
        sender.send(delay, to=reply_to, mail_from=""),
    ]
    waited = sender.get(path, timeout=0.05)
    assert (waited["status"], waited["reply"], waited["skipped"]) == ("no_reply_yet", None, skipped)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(sender.get, path)
        answer = sender.send(mail(from_=customer), to=reply_to)
    assert waiting.result()["reply"]["id"] == answer and "not verified" in waiting.result()["warning"]


@pytest.mark.parametrize(
    ("changes", "error_code"),
    [
        ({}, "hard_bounce"),
        ({"status": "5.2.2"}, "soft_bounce"),
        ({"status": "4.4.1"}, "soft_bounce"),
        ({"returned": "Message-ID: <new@relay.example>\nReply-To: {reply_to}"}, "hard_bounce"),
        ({"status": "4.4.1", "action": "delayed"}, None),
        ({"recipient": "someone.else@far.example"}, None),
        ({"returned": "Message-ID: <other@relay.example>"}, None),
        ({"to": f"another.inbox@{DOMAIN}"}, None),
    ],
)
def test_a_bounce_marks_a_sent_email_only_when_it_is_about_it(sender, changes, error_code):
    address = new_inbox(sender)["address"]
    sent, reply_to = sent_from(sender, address)
    values = {
        "recipient": sent["accepted"][0].upper(),
        "returned": f"Message-ID: {sent['message_id']}",
    } | changes
    values["returned"], to = values["returned"].format(reply_to=reply_to), values.pop("to", address)
    bounce = sender.receive(report(**values), to=to, mail_from="")
    now, conversation = sender.get(f"/sent-emails/{sent['id']}"), sender.get(f"/conversations/{sent['id']}")
    assert (now["status"], now["error_code"]) == ("bounced" if error_code else "delivered", error_code)
    assert (conversation["status"] == "failed") == bool(error_code)
    if error_code:
        assert bounce["in_reply_to"] == sent["id"] and "Not today" in conversation["error"]


def test_a_bounce_that_fails_dmarc_marks_nothing_and_one_that_an_allow_list_rejects_does(sender):
    address = new_inbox(sender, policy={"allow": ["known.example"]})["address"]
    sent, _ = sent_from(sender, address, to=[unique("a"), unique("b")])
    for domain, second in (b"strict.example", "delivered"), (b"far.example", "bounced"):
        raw = report(sent["accepted"][1], f"Message-ID: {sent['message_id']}").replace(
            b"far.example", domain, 1
        )
        assert sender.receive(raw, to=address, mail_from="")["status"] == "rejected"
        now = sender.get(f"/sent-emails/{sent['id']}")
        assert [one["status"] for one in now["recipients"]] == ["delivered", second]


@pytest.mark.parametrize("during_attempt", [False, True])
def test_a_bounce_does_not_stop_a_copy_that_no_server_has_taken(start_server, relay, during_attempt):
    server, far = start_server(outbound={"relay": relay.url, "retry_after": 0.05}), unique("b")
    bounced = Event()

    def answers():
        if during_attempt:
            bounced.wait(30)
        yield "451 4.7.1 Greylisted"
        while not bounced.is_set():
            yield "451 4.7.1 Greylisted"

    relay.script[f"RCPT TO:<{far}"] = answers()
    sent = send(server.api, to=[far], wait=not during_attempt)
    eventually(lambda: any(far in command for command in relay.commands))
    server.send(report(far, f"Message-ID: {sent['message_id']}"), to=sent["from"]["address"], mail_from="")
    bounced.set()
    settled(server, sent, "delivered")
    assert len(relay.mail_for(far)) == 1


@pytest.mark.parametrize(("policy", "status"), [("none", "bounced"), ("reject", "delivered")])
def test_a_bounce_that_waits_for_dns_counts_only_once_it_is_judged(
    start_server, relay, dns, monkeypatch, policy, status
):
    monkeypatch.setattr(decisions, "FIRST_RECHECK_SECONDS", 0.05)
    server, far = start_server(outbound={"relay": relay.url}), unique("b")
    sent = send(server.api, to=[far])
    dns.add("_dmarc.far.example", "TXT", f"v=DMARC1; p={policy}")
    dns.fail("far.example")
    raw, path = report(far, f"Message-ID: {sent['message_id']}"), f"/sent-emails/{sent['id']}"
    bounce = server.receive(raw, to=sent["from"]["address"], mail_from="")
    assert (bounce["status_reason"], server.get(path)["status"]) == ("dns_retry", "delivered")
    dns.heal("far.example")
    eventually(lambda: server.get(f"/emails/{bounce['id']}")["status"] != "received")
    assert server.get(path)["status"] == status


def test_a_conversations_status_follows_its_last_reply(sender, relay):
    inbox, author = new_inbox(sender), unique("a")
    asked = sender.send(mail(from_=author), to=inbox["address"])

    def state():
        (found,) = sender.get("/conversations", inbox_id=inbox["id"])["items"]
        return found["status"], found["awaiting"]

    assert state() == ("skipped", "you")
    relay.answer(f"RCPT TO:<{author}>", "550 No")
    reply(sender.api, asked)
    assert state() == ("failed", "you")
    reply(sender.api, asked)
    assert state() == ("completed", "them")
    relay.answer(f"RCPT TO:<{author}>", "451 Later", forever=True)
    reply(sender.api, asked)
    assert state() == ("in_progress", "them")
    relay.answer(f"RCPT TO:<{author}>")


def test_sent_mail_and_history_are_listed_filtered_and_searched(sender, keyed_inbox):
    inbox, api = keyed_inbox()
    tags = [{"name": "campaign_id", "value": inbox["id"]}]
    first = send(api, to=["a@partner.example"], bcc=["b@partner.example"], tags=tags, body_text="Zeppelins.")
    second, denied = send(api, to=["a@partner.example"]), send(api, 403, to=["a@far.example"])["error"]

    def listed(path, **params):
        return [item["id"] for item in api.get(path, params=params).raise_for_status().json()["items"]]

    page = api.get("/sent-emails", params={"limit": 2}).json()
    assert [item["id"] for item in page["items"]] == [denied["sent_email_id"], second["id"]]
    for wanted in [
        {"cursor": page["cursor"]},
        {"to": "B@partner.example"},
        {"tag": "campaign_id"},
        {"tag": f"campaign_id:{inbox['id']}"},
        {"created_at_lte": first["created_at"]},
    ]:
        assert listed("/sent-emails", **wanted) == [first["id"]]
    assert listed("/sent-emails", status="gate_denied") == [denied["sent_email_id"]]
    for wanted in (
        {"campaign_id": inbox["id"]},
        {"search": "zeppelins"},
        {"offset": 2},
        {"to": first["created_at"]},
    ):
        assert listed("/history", **wanted) == [first["thread_id"]]
    assert (
        api.get("/history", params={"status": "completed", "direction": "outbound", "limit": 1}).json()[
            "total"
        ]
        == 2
    )
    item = api.get(f"/history/emails/{first['id']}").json()
    assert (item["id"], item["messages"][0]["text"]) == (first["thread_id"], "Zeppelins.")
