"""Requests as ordinary clients write them."""

from tests.support.server import DOMAIN, mail


def test_null_stands_for_the_default_at_any_depth(shared_server):
    made = shared_server.api.post("/inboxes", json={"with_key": None, "policy": {"allow": None}})
    assert (made.status_code, made.json()["policy"]["allow"]) == (201, [])
    assert shared_server.api.post("/inboxes", json={"misspelled": None}).status_code == 422


def test_an_empty_query_value_is_left_out_and_a_repeated_one_is_refused(shared_server):
    assert "total" in shared_server.get("/history", status=None, assistant_id=None, offset=None)
    refusal = shared_server.api.get("/emails", params={"status": ["approved", "failed"]})
    assert refusal.status_code == 422 and "more than once" in refusal.text


def test_history_up_to_a_date_includes_that_day(shared_server):
    email = shared_server.receive(mail(subject="Quokka"))
    day = email["received_at"][:10]
    assert shared_server.ids("/history", search="quokka", **{"from": day, "to": day}) == [email["thread_id"]]


def test_a_wait_since_now_passes_over_earlier_mail(shared_server):
    address = f"since-now@{DOMAIN}"
    shared_server.send(mail(), to=address)
    first = shared_server.get("/emails/wait", to=address, since="now", timeout=0)
    later = shared_server.send(mail(), to=address)
    assert first["email"] is None
    assert shared_server.get("/emails/wait", to=address, since=first["cursor"])["email"]["id"] == later
