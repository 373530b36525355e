import smtplib
from concurrent.futures import ThreadPoolExecutor

import pytest

from postbay.web import lists
from tests.support.senders import publish, signed
from tests.support.server import DOMAIN, eventually, mail
from tests.web.visitor import make, parsed, texts

MARKUP = "\"'></title></textarea><b id=injected>"


def test_an_empty_inbox_shows_the_command_that_fills_it(shared_server, operator):
    inbox = make(shared_server, "/inboxes")
    (command,) = texts(operator.page("/", inbox_id=inbox["id"]), ".empty code")
    assert command.startswith(f"swaks --server {shared_server.smtp_address} ")
    assert command.endswith(f"--to {inbox['address']}")


@pytest.mark.parametrize("path", ["/", "/emails"])
def test_a_list_is_searched_and_paged(shared_server, operator, monkeypatch, path):
    monkeypatch.setattr(lists, "PAGE_SIZE", 2)
    inbox = make(shared_server, "/inboxes")
    for subject in "Invoice one", "Parcel", "Invoice two", "Invoice three":
        shared_server.send(mail(subject=subject), to=inbox["address"])
    first = operator.page(path, q="invoice", inbox_id=inbox["id"], status="")
    second = operator.page(first.css_first("[rel=next]").attributes["href"])
    assert texts(first, ".subject") == ["Invoice three", "Invoice two"]
    assert texts(second, ".subject") == ["Invoice one"]


def test_a_bad_address_gets_a_page_that_says_why(operator):
    assert "cursor" in texts(parsed(operator.get("/?cursor=nonsense"), 422), "[role=alert]")[0]
    assert "must be an id" in texts(parsed(operator.get("/emails/nonsense"), 422), "[role=alert]")[0]


def test_text_from_mail_and_callers_stays_text(shared_server, operator):
    quoted = MARKUP.replace('"', '\\"')
    hostile = {"subject": MARKUP, "from_": f'"{quoted}" <customer@sender.example>', "x_note": MARKUP}
    files = [(f"{MARKUP}\u202efdp.exe", "application/octet-stream", b"x")]
    body = f"{MARKUP} https://sender.example/{MARKUP}"
    first = shared_server.receive(mail(body, files=files, **hostile))
    shared_server.send(mail(f"Yes\n\n> {MARKUP}", in_reply_to=first["message_id"], **hostile))
    make(shared_server, "/keys", name=MARKUP, scope="read")
    tabs = [f"/emails/{first['id']}?tab={tab}" for tab in ("text", "headers", "raw", "details")]
    for path in "/", "/emails", "/keys", f"/conversations/{first['id']}", *tabs:
        answer = operator.get(path)
        page = parsed(answer)
        assert MARKUP in page.body.text() and not page.css("#injected, script:not([src]), [style]")
        assert "\u202e" not in "".join(texts(page, ".file"))
        assert "unsafe" not in answer.headers["content-security-policy"]
    assert operator.page("/", q=MARKUP, status="").css_first("#q").attributes["value"] == MARKUP


def test_a_conversation_folds_quotes_and_takes_one_reply_for_a_form_sent_twice(shared_server, operator):
    customer = make(shared_server, "/inboxes")["address"]
    first = shared_server.receive(mail("Is it in stock?", from_=customer))
    quoting = (
        "And in large?\n\nOn Mon, 4 Jan 2027 at 10:00, <customer@sender.example> wrote:\n> Is it in stock?"
    )
    shared_server.send(
        mail(quoting, from_=customer, subject="Re: A question", in_reply_to=first["message_id"])
    )
    path = f"/conversations/{first['thread_id']}"
    page = operator.page(path)
    assert texts(page, ".bubble > .text") == ["Is it in stock?", "And in large?"]
    assert texts(page, ".folded .text")[0].endswith("> Is it in stock?")
    form = {field.attributes["name"]: field.attributes["value"] for field in page.css(".reply input")}
    for _ in range(2):
        page = parsed(operator.post(path, data=form | {"body_text": "Yes, in large too."}))
    assert texts(page, ".outbound .text") == ["Yes, in large too."]
    sent = page.css_first(".outbound header a").attributes["href"]
    assert "Yes, in large too." in texts(operator.page(sent, tab="raw"), "pre")[0]
    assert customer in operator.page(sent, tab="details").css_first("#details").text()
    assert sent in [row.attributes["href"] for row in operator.page("/sent").css(".row")]


def test_a_refused_reply_is_shown_again_with_the_reason(shared_server, operator):
    email_id = shared_server.send(mail())
    answer = operator.act(f"/emails/{email_id}", "reply", id=email_id, body_text=f"Not lost {MARKUP}")
    page = parsed(answer, answer.status_code)
    assert answer.is_client_error and "outbound.relay" in texts(page, "[role=alert]")[0]
    assert texts(page, "textarea") == [f"Not lost {MARKUP}"]


def test_files_and_the_message_download_as_they_came(shared_server, operator):
    raw = mail(files=[("page.html", "text/html", b"<script>alert(1)</script>")])
    email_id = shared_server.send(raw)
    file = operator.get(operator.page(f"/conversations/{email_id}").css_first(".file").attributes["href"])
    assert file.content == b"<script>alert(1)</script>"
    assert file.headers["content-disposition"].startswith("attachment")
    assert operator.get(f"/emails/{email_id}/eml").content == raw


def test_a_forgery_is_explained_counted_released_and_deleted(server, dns, visit):
    publish(dns)
    genuine, forged = server.send(signed(mail())), server.send(mail(subject="Forged"))
    operator = visit(server, server.key)
    assert (
        "sender.example signed it." in texts(operator.page(f"/emails/{genuine}", tab="details"), ".check")[1]
    )
    page = operator.page(f"/emails/{forged}", tab="details")
    assert texts(page, ".check .badge") == ["fail", "none", "fail"]
    assert "Unverified sender" in texts(page, "#letterhead .badge")
    assert texts(operator.page("/emails"), ".origin bdi") == ["Unverified", "sender.example"]
    rejected = operator.page("/rejected")
    assert texts(rejected, ".subject") == ["Forged"] and texts(rejected, "[aria-current]") == ["Rejected 1"]
    assert texts(operator.page("/activity"), "#hourly .badge") == ["● 1 approved", "● 1 rejected"]
    operator.act(f"/emails/{forged}", "approve", id=forged)
    assert server.get(f"/emails/{forged}")["status"] == "approved"
    operator.act(f"/emails/{forged}", "delete", id=forged)
    hours = server.get("/status/hourly", hours=3)["hours"]
    assert len(hours) == 3 and sum(sum(hour["counts"].values()) for hour in hours) == 1


def test_a_wait_for_changes_ends_when_mail_comes(shared_server, operator):
    cursor = operator.page("/").body.attributes["data-cursor"]
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(operator.get, "/changes", params={"since": cursor})
        shared_server.send(mail())
        assert waiting.result().json()["cursor"] != cursor


def test_a_domain_an_agent_an_inbox_and_a_key_are_set_up(server, dns, visit):
    operator = visit(server, server.key)
    operator.act("/domains", "create", name="example.com")
    dns.add("example.com", "MX", f"10 mx.{DOMAIN}.")
    page = parsed(operator.act("/domains", "verify", id=server.ids("/domains")[-1]))
    assert texts(page, "section:last-of-type .records .badge") == ["Seen", *["Not seen"] * 3]

    operator.act("/agents", "create", name="triage")
    (agent_id,) = server.ids("/agents")
    path = operator.act("/inboxes", "create", address="help@example.com", agent_id=agent_id).url.path
    assert server.get(path)["agent_id"] == agent_id
    refused = parsed(operator.act(path, "save", block="a.example\r\nnot@"), 422)
    assert texts(refused, "[name=block]") == ["a.example not@"]
    operator.act(path, "save", block="a.example\r\nb.example", hold_for_review="on", agent_id="")
    inbox = server.get(path)
    assert inbox["agent_id"] is None and inbox["policy"]["block"] == ["a.example", "b.example"]
    assert "Block list, Held for review" in texts(operator.page("/inboxes"), "td")

    form = {"name": "reader", "scope": "read", "inbox_id": inbox["id"], "idempotency_key": "sent-twice"}
    (key,) = texts(parsed(operator.act("/keys", "create", **form)), ".copyable code")
    assert key not in operator.act("/keys", "create", **form).text
    (made,) = server.get("/keys")["items"]
    assert made["inbox_ids"] == [inbox["id"]] and visit(server, key).is_signed_in

    with pytest.raises(smtplib.SMTPResponseException):
        server.send(mail(), to="nobody@example.com")
    eventually(lambda: "nobody@example.com" in texts(operator.page("/activity"), "td"))
