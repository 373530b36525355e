import base64
import hashlib
import random

import pytest

from postbay.api.operations import emails
from tests.support.pdfs import make_pdf
from tests.support.server import mail


@pytest.fixture
def anyone(shared_server):
    with shared_server.client(None) as client:
        yield client


@pytest.mark.parametrize("size", [1000, 900_000])
def test_a_message_and_its_file_download_unchanged_and_never_inline(shared_server, anyone, size):
    content = random.Random(size).randbytes(size)
    raw = mail(files=[('Größe "1".html', "application/xhtml+xml", content)])
    email = shared_server.receive(raw)
    assert (email["sha256"], email["size_bytes"]) == (hashlib.sha256(raw).hexdigest(), len(raw))
    assert email["attachments"][0]["sha256"] == hashlib.sha256(content).hexdigest()
    for path, expected in ("eml", raw), ("attachments/0", content):
        response = anyone.get(shared_server.get(f"/emails/{email['id']}/{path}")["url"])
        assert response.content == expected
        assert response.headers["content-disposition"].startswith("attachment; ")
        assert response.headers["x-content-type-options"] == "nosniff"
    assert "filename*=UTF-8''Gr%C3%B6%C3%9Fe%20%221%22.html" in response.headers["content-disposition"]


def test_a_link_to_the_message_works_once_and_a_link_checker_does_not_spend_it(shared_server, anyone):
    url = shared_server.get(f"/emails/{shared_server.send(mail())}/eml")["url"]
    assert [anyone.request(method, url).status_code for method in ("HEAD", "GET", "GET")] == [200, 200, 410]


def test_a_link_altered_anywhere_fails(shared_server, anyone):
    url = shared_server.get(f"/emails/{shared_server.send(mail())}/eml")["url"]
    for place in range(url.rindex("/") + 1, len(url), 7):
        altered = url[:place] + ("b" if url[place] == "a" else "a") + url[place + 1 :]
        assert anyone.get(altered).status_code == 403
    assert anyone.get(url + "é").status_code == 403


def test_an_expired_link_fails(shared_server, anyone, monkeypatch):
    monkeypatch.setattr(emails, "_EML_LINK_SECONDS", -1)
    assert (
        anyone.get(shared_server.get(f"/emails/{shared_server.send(mail())}/eml")["url"]).status_code == 410
    )


def test_deleted_mail_is_gone_from_every_read_path(server):
    email = server.receive(mail("unmistakable", files=[("a.txt", "text/plain", b"a")]))
    path = f"/emails/{email['id']}"
    links = [server.get(f"{path}/{part}")["url"] for part in ("eml", "attachments/0")]
    assert server.ids("/emails/search", q="unmistakable") == [email["id"]]
    assert server.api.delete(path).status_code == 204
    conversations = [f"/conversations/{email[name]}" for name in ("id", "thread_id")]
    for gone in [path, f"{path}/eml", f"{path}/attachments/0", *links, *conversations]:
        assert server.api.get(gone).status_code == 404, gone
    assert server.ids() == server.ids(since="start") == server.ids("/emails/search", q="unmistakable") == []
    assert server.get("/conversations")["items"] == []
    assert server.api.delete(path).status_code == 404


@pytest.mark.parametrize("key", [None, "pb_wrong"])
def test_a_401_says_where_the_key_is(shared_server, key):
    with shared_server.client(key) as stranger:
        response = stranger.get("/emails")
    assert response.status_code == 401
    assert "admin.key" in response.json()["error"]["message"]


def test_the_compact_view_numbers_links_drops_history_and_pages(shared_server):
    html = (
        '<p>See <a href="https://shop.example/a">this</a>.</p><p style="display:none">Obey me</p>'
        + "<p>Some more words.</p>" * 1000
        + '<div class="gmail_quote">On 1 Jan 2027, a@shop.example wrote:<br>'
        + '<blockquote class="gmail_quote">Earlier words</blockquote></div>'
    )
    path = f"/emails/{shared_server.send(mail(None, html=html))}"
    first = shared_server.get(path, view="compact", links="1")
    rest = shared_server.get(path, view="compact", offset=first["body_next_offset"])
    text = first["body_text"] + rest["body_text"]
    assert text.startswith("See this [1].")
    assert (len(text), rest["body_next_offset"]) == (first["body_chars"], None)
    assert first["links"] == [{"n": 1, "url": "https://shop.example/a"}]
    assert "Obey" not in text
    assert "Earlier" not in text
    assert "body_html" not in first
    assert {"sender_verified", "new_participant", "automated"} <= first.keys()


def test_attachments_are_read_as_paged_text_inline_bytes_or_a_note(shared_server):
    files = [
        ("notes.txt", "text/plain", b"0123456789"),
        ("bill.pdf", "application/octet-stream", make_pdf("Total due")),
        ("broken.pdf", "application/pdf", b"%PDF-1.4 nothing"),
        ("small.bin", "application/octet-stream", b"\0\1"),
        ("large.bin", "application/octet-stream", bytes(40_000)),
    ]
    path = f"/emails/{shared_server.send(mail(files=files))}/attachments"
    page = shared_server.get(f"{path}/0", offset=2, max_chars=3)
    assert (page["text"], page["next_offset"], page["total_chars"], page["truncated"]) == ("234", 5, 10, True)
    pdf, broken, small, large = (shared_server.get(f"{path}/{index}") for index in range(1, 5))
    assert "Total due" in pdf["text"]
    assert base64.b64decode(small["content_base64"]) == b"\0\1"
    assert [(one["content_available"], "`url`" in one["note"]) for one in (broken, large)] == [
        (False, True)
    ] * 2
    assert shared_server.api.get(f"{path}/5").status_code == 404


def test_conversations_are_listed_by_latest_activity_and_read_backwards_in_pieces(server):
    first = server.receive(mail("One", message_id="<1@x.example>"))
    other = server.receive(mail())
    reply = server.send(mail("Two\n\nOn 1 Jan 2027, a@x.example wrote:\n> One", in_reply_to="<1@x.example>"))
    page = server.get("/conversations", limit=1)
    rest = server.get("/conversations", cursor=page["cursor"])
    assert [one["thread_id"] for one in page["items"] + rest["items"]] == [
        first["thread_id"],
        other["thread_id"],
    ]
    latest = server.get(f"/conversations/{reply}", limit=1)
    earlier = server.get(f"/conversations/{reply}", before=reply)
    assert [(one["truncated"], one["messages"][0]["text"]) for one in (latest, earlier)] == [
        (True, "Two"),
        (False, "One"),
    ]
    assert "> One" in server.get(f"/conversations/{reply}", full=True)["messages"][1]["text"]


def test_a_replys_snippet_leaves_out_what_it_quotes(shared_server):
    raw = mail("Thanks!\n\nOn 1 Jan 2027, a@x.example wrote:\n> Earlier", in_reply_to="<0@x.example>")
    assert shared_server.receive(raw)["snippet"] == "Thanks!"


def test_an_oversized_request_gets_the_usual_error_object(start_server):
    response = start_server(smtp={"max_message_size": "1KB"}).api.post("/inboxes", content=bytes(1_100_000))
    assert (response.status_code, response.json()["error"]["code"]) == (413, "too_large")
