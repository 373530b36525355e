import json
from contextlib import contextmanager

from tests.accounts.support import Api, smtp_refusal, waiting
from tests.support.server import eventually


def types(page):
    return [event["type"] for event in page["items"]]


@contextmanager
def stream(api, headers=None, **arguments):
    headers = api.headers | {"Accept": "text/event-stream"} | (headers or {})
    with api.server.api.stream("GET", "/events", params=arguments, headers=headers) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        yield (json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: "))


def test_an_emails_timeline_names_the_rule_and_the_review(api):
    inbox = api.inboxes_create(policy={"block": ["sender.example"]})
    sent, _ = api.deliver(inbox["address"]), api.deliver(inbox["address"])
    api.emails_approve(id=sent)
    timeline = [
        (event["type"], event["data"].get("reason")) for event in api.events_list(email_id=sent)["items"]
    ]
    assert timeline == [
        ("email.received", None),
        ("email.rejected", "block_list"),
        ("email.approved", "review"),
    ]


def test_pages_skip_nothing_in_either_order(api):
    for _ in range(3):
        api.deliver(f"a@{api.domain['name']}")
    reader = api.with_key(scope="read")
    everything = reader.events_list(limit=100)["items"]
    for order, expected in ("oldest", everything), ("newest", everything[::-1]):
        pages = [reader.events_list(order=order, limit=3)]
        while pages[-1]["has_more"]:
            pages.append(reader.events_list(order=order, limit=3, cursor=pages[-1]["cursor"]))
        assert [event for page in pages for event in page["items"]] == expected
        assert (pages[-1]["cursor"] is None) == (order == "newest")
    assert (
        types(reader.events_list(type="inbox,email.approved")) == ["inbox.created"] + ["email.approved"] * 3
    )


def test_a_long_poll_is_woken_by_a_matching_event(api):
    reader = api.with_key(scope="read")
    cursor = reader.events_list(since="now", timeout=0)["cursor"]
    topic = f"events:{api.workspace['id']}"
    with waiting(
        api.server, topic, lambda: reader.events_list(since=cursor, type="email.approved")
    ) as answer:
        sent = api.deliver(api.inboxes_create()["address"])
        assert [event["email_id"] for event in answer.result()["items"]] == [sent]


def test_a_refusal_is_shown_to_its_owner_and_the_rest_to_the_operator(api, operator):
    reader, gone = api.with_key(scope="read"), api.inboxes_create()
    start = api.events_list(since="now", timeout=0)["cursor"]
    api.inboxes_delete(id=gone["id"])
    for address in gone["address"], "a@unmanaged.example":
        assert smtp_refusal(api.deliver, address) == 550
    unowned = operator.events_list(type="smtp.refused", since=start)["items"]
    owned = reader.events_list(type="smtp.refused", since=start)["items"]
    assert [event["data"]["reason"] for event in unowned + owned] == ["unknown_domain", "unknown_inbox"]
    assert owned[0]["data"]["rcpt_to"] == [gone["address"]]


def test_a_stream_follows_resumes_and_ends_with_its_key(api):
    inbox = api.inboxes_create()
    reader = api.with_key(scope="read", inbox_ids=[inbox["id"]])
    with stream(reader, since="now", type="email.received") as events:
        api.deliver(f"other@{api.domain['name']}")
        sent = [api.deliver(inbox["address"]) for _ in range(2)]
        first, second = next(events), next(events)
    assert [first["email_id"], second["email_id"]] == sent
    with stream(reader, {"Last-Event-ID": first["cursor"]}, since="now", type="email.received") as events:
        assert next(events) == second
        api.keys_delete(id=reader.key_id)
        assert [event["code"] for event in events] == ["unauthorized"]


def test_a_stream_is_refused_like_any_request(api):
    accept = {"Accept": "text/event-stream"}
    assert api.with_key(permissions=[]).refusal("events_list", headers=accept)[0] == 403
    assert api.refusal("events_list", headers=accept, since="nonsense") == (422, "invalid_cursor")
    assert api.refusal("events_list", headers=accept, order="newest")[0] == 422


def test_the_feed_is_bounded_and_refusals_do_not_push_out_the_rest(start_server):
    api = Api(start_server(api={"upkeep_interval": 0.02}, events={"max_count": 6, "max_refusals": 2}))
    for _ in range(4):
        api.deliver("a@postbay.test")
    eventually(lambda: types(api.events_list()) == ["email.received", "email.approved"] * 3)
    for _ in range(8):
        smtp_refusal(api.deliver, "a@unmanaged.example")
    kept = ["email.received", "email.approved"] * 3 + ["smtp.refused"] * 2
    eventually(lambda: types(api.events_list()) == kept)


def test_old_events_are_removed(start_server):
    api = Api(start_server(api={"upkeep_interval": 0.02}, events={"max_age_days": 1e-6}))
    api.deliver("a@postbay.test")
    eventually(lambda: not api.events_list()["items"])
