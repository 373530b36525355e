import random
import uuid
from concurrent.futures import ThreadPoolExecutor

from tests.agents.support import Setup, events_of, post, settled, subject_of
from tests.support.server import eventually, mail


def new_message_id():
    return f"<{uuid.uuid4()}@sender.example>"


def test_a_waiting_claim_is_woken_and_only_one_gets_the_job(quick):
    setup = Setup(quick)
    assert post(quick, f"{setup.path}/claim", timeout=0) == {"job": None, "lease_expires_at": None}
    with ThreadPoolExecutor() as pool:
        claims = [pool.submit(setup.claim) for _ in range(4)]
        ids = {setup.send() for _ in claims}
        found = [claim.result() for claim in claims]
    assert {job["data"]["email"]["id"] for job in found} == ids
    assert quick.get(setup.path)["processing"] == 4
    assert setup.finish(found[0])["status"] == "processed"
    setup.finish(found[0], expect=404)


def test_an_expired_lease_returns_the_job_and_the_late_holder_cannot_finish_it(quick):
    setup = Setup(quick, timeout=0.1)
    email_id = setup.send()
    late = setup.claim()
    settled(quick, email_id, "approved")
    assert setup.finish(late, expect=422)["error"]["code"] == "lease_expired"
    quick.api.patch(setup.path, json={"timeout": 600}).raise_for_status()
    current = setup.claim()
    assert current["attempt"] == 2
    for outcome in "processed", "failed", "retry", "extend":
        setup.finish(late, outcome, expect=422)
    setup.finish(late, expect=422, reply={"body_text": "Too late."})
    setup.finish(current)
    assert settled(quick, email_id)["replies"] == []


def test_an_email_whose_holders_keep_dying_is_set_aside(quick):
    setup = Setup(quick, timeout=0.1, max_attempts=2)
    email_id = setup.send()
    assert [setup.claim()["attempt"] for _ in range(2)] == [1, 2]
    assert "lease ran out" in settled(quick, email_id, "failed")["status_reason"]
    assert setup.claim(0) is None


def test_extend_retry_fail_and_reprocess(quick):
    setup, other = Setup(quick), Setup(quick)
    email_id = setup.send()
    claim = post(quick, f"{setup.path}/claim")
    job = claim["job"]
    assert setup.finish(job, "extend")["lease_expires_at"] > claim["lease_expires_at"]
    assert setup.finish(job, "retry")["status"] == "approved"
    assert (setup.claim()["id"], setup.finish(job, "failed", error="No such order.")["status"]) == (
        job["id"],
        "failed",
    )
    assert settled(quick, email_id, "failed")["status_reason"] == "No such order."
    for _ in range(2):
        post(quick, f"/emails/{email_id}/reprocess", 202, agent_id=other.agent["id"])
    again = other.claim()
    assert (again["attempt"], again["data"]["email"]["agent_id"]) == (1, other.agent["id"])
    assert again["id"] != job["id"]
    assert other.claim(0) is setup.claim(0) is None
    other.finish(again)
    assert post(quick, f"/emails/{email_id}/reprocess", 202)["agent_id"] == setup.agent["id"]


def test_reprocessing_needs_an_agent(quick):
    assert post(quick, f"/emails/{quick.send(mail())}/reprocess", 422)["error"]["code"] == "no_agent"


def test_a_confined_key_claims_and_finishes_only_its_inboxes_jobs(quick):
    setup, stranger = Setup(quick), Setup(quick)
    setup.send()
    theirs = setup.claim()
    setup.send()
    setup.inbox = setup.add_inbox()
    own_id = setup.send()
    key = post(quick, "/keys", permissions=["jobs.claim", "jobs.finish"], inbox_ids=[setup.inbox["id"]])
    with quick.client(key["api_key"]) as api:
        found = [api.post(f"{setup.path}/claim", json={"timeout": 0}).json()["job"] for _ in range(2)]
        assert (found[0]["data"]["email"]["id"], found[1]) == (own_id, None)
        assert api.post(f"{stranger.path}/claim", json={"timeout": 0}).status_code == 404
        for job, status in (theirs, 404), (found[0], 200):
            assert api.post(f"/jobs/{job['id']}/finish", json={"outcome": "processed"}).status_code == status


def test_a_short_back_off_keeps_the_turn_and_a_long_one_gives_it_up(quick):
    setup, root = Setup(quick), new_message_id()
    setup.send(subject="first", message_id=root)
    setup.send(subject="second", in_reply_to=root)
    setup.finish(setup.claim(), "retry", retry_after=0.1)
    first = setup.claim()
    assert (subject_of(first), setup.claim(0)) == ("first", None)
    setup.finish(first, "retry", retry_after=3600)
    assert subject_of(setup.claim()) == "second"


def test_threads_that_merge_while_jobs_wait_take_turns_as_one(quick):
    setup, a, b = Setup(quick), new_message_id(), new_message_id()
    setup.send(subject="a1", message_id=a)
    setup.send(subject="b1", message_id=b)
    setup.send(subject="b2", in_reply_to=b)
    setup.send(subject="a2", in_reply_to=a)
    a1, b1 = setup.claim(), setup.claim()
    assert setup.claim(0) is None
    setup.send(subject="both", references=f"{a} {b}")
    setup.finish(a1)
    assert setup.claim(0) is None
    job = b1
    for subject in "b2", "a2", "both":
        setup.finish(job)
        job = setup.claim()
        assert (subject_of(job), setup.claim(0)) == (subject, None)


def test_no_mix_of_merges_retries_and_deletions_strands_or_reorders_a_job(quick):
    setup, chance = Setup(quick, max_attempts=100), random.Random(4)
    message_ids, unfinished, held = [], [], []

    def claim():
        if job := setup.claim(0):
            email = job["data"]["email"]
            shown = {one["id"] for one in job["data"]["conversation"]["messages"]}
            assert not shown & set(unfinished[: unfinished.index(email["id"])])
            assert not shown & {one["data"]["email"]["id"] for one in held}
            held.append(job)
        return job

    def finish(job):
        setup.finish(job)
        unfinished.remove(job["data"]["email"]["id"])

    for step in chance.choices(["send", "claim", "finish", "retry", "delete"], [5, 6, 2, 2, 1], k=120):
        if step == "send":
            named = chance.sample(message_ids, min(len(message_ids), chance.choice([0, 0, 1, 1, 2])))
            message_ids.append(new_message_id())
            unfinished.append(setup.send(message_id=message_ids[-1], references=" ".join(named) or None))
        elif step == "claim":
            claim()
        elif step == "finish" and held:
            finish(held.pop(chance.randrange(len(held))))
        elif step == "retry" and held:
            setup.finish(held.pop(chance.randrange(len(held))), "retry", retry_after=0)
        elif step == "delete" and unfinished:
            doomed = unfinished.pop(chance.randrange(len(unfinished)))
            quick.api.delete(f"/emails/{doomed}").raise_for_status()
            held[:] = [job for job in held if job["data"]["email"]["id"] != doomed]
    while held or claim():
        finish(held.pop())
    assert unfinished == []


def test_a_reply_goes_into_the_thread(quick):
    setup = Setup(quick)
    email_id = setup.send(from_="customer@postbay.test")
    setup.finish(setup.claim(), reply={"body_text": "On its way."})
    eventually(lambda: events_of(quick, email_id, "email.processed"))
    last = quick.get(f"/conversations/{email_id}")["messages"][-1]
    assert (last["role"], last["text"].strip()) == ("assistant", "On its way.")
