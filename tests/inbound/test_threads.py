import itertools
import mailbox
import random
import re
import uuid

import pytest

from tests.support.corpus import CORPUS
from tests.support.server import mail


def thread_of(server, email_id):
    return server.get(f"/emails/{email_id}")["thread_id"]


def groups(server, ids):
    threads = {}
    for name, email_id in ids.items():
        threads.setdefault(thread_of(server, email_id), set()).add(name)
    return sorted(map(sorted, threads.values()))


@pytest.mark.parametrize("order", list(itertools.permutations("abc")), ids="".join)
def test_a_chain_is_one_thread_in_any_order_and_every_id_it_had_resolves(shared_server, order):
    name = {letter: f"<{uuid.uuid4()}@sender.example>" for letter in "abc"}
    parent = {"b": name["a"], "c": name["b"]}
    emails = {
        one: shared_server.receive(mail(message_id=name[one], in_reply_to=parent.get(one))) for one in order
    }
    for email in emails.values():
        conversation = shared_server.get(f"/conversations/{email['thread_id']}")
        assert conversation["message_count"] == 3
        assert {message["id"]: message["in_reply_to"] for message in conversation["messages"]} == {
            emails["a"]["id"]: None,
            emails["b"]["id"]: emails["a"]["id"],
            emails["c"]["id"]: emails["b"]["id"],
        }


@pytest.mark.parametrize("seed", range(5))
def test_any_forest_in_any_order_gives_its_own_trees(shared_server, seed):
    choose, batch = random.Random(seed), uuid.uuid4()
    ancestors = []
    for number in range(20):
        parent = choose.randrange(number) if number and choose.random() < 0.8 else None
        ancestors.append([] if parent is None else [*ancestors[parent], parent])
    ids = {}
    for number in choose.sample(range(20), 20):
        named = [f"<{one}@{batch}>" for one in ancestors[number][-choose.randint(1, 3) :]]
        header = choose.choice(["references", "in_reply_to"])
        headers = {header: " ".join(named if header == "references" else named[-1:]) or None}
        ids[number] = shared_server.send(mail(message_id=f"<{number}@{batch}>", **headers))
    trees = {}
    for number, line in enumerate(ancestors):
        trees.setdefault([*line, number][0], []).append(number)
    assert groups(shared_server, ids) == sorted(trees.values())


def test_a_subject_joins_nothing(shared_server):
    first, second = (shared_server.receive(mail(subject=text)) for text in ("appointment", "RE: appointment"))
    assert first["thread_id"] != second["thread_id"]


def test_a_stranger_who_joins_is_marked_and_someone_in_copy_is_not(server):
    first = server.receive(mail(message_id="<1@sender.example>", cc="Sales@partner.example"))
    replies = [
        server.receive(mail(from_=sender, in_reply_to="<1@sender.example>"))
        for sender in ("sales@partner.example", "stranger@else.example", "stranger@else.example")
    ]
    assert [email["new_participant"] for email in [first, *replies]] == [False, False, True, False]


def test_a_deleted_message_leaves_no_trace_in_its_thread_which_stays_whole(server):
    first = server.receive(mail(message_id="<1@x.example>", from_="gone@x.example", subject="Gone"))
    second = server.send(mail(in_reply_to="<1@x.example>", subject="Kept"))
    server.api.delete(f"/emails/{first['id']}")
    third = server.send(mail(in_reply_to="<1@x.example>"))
    conversation = server.get(f"/conversations/{first['thread_id']}")
    assert [(one["id"], one["in_reply_to"]) for one in conversation["messages"]] == [
        (second, None),
        (third, None),
    ]
    assert conversation["subject"] == "Kept"
    assert "gone@x.example" not in conversation["participants"]


@pytest.mark.external
@pytest.mark.parametrize("case", ["thread", "thread2", "thread5", "thread6", "thread7", "thread8"])
def test_the_public_threading_cases_that_do_not_group_by_subject(server, case):
    folder = CORPUS / "threading" / "dovecot-imaptest"
    answer = re.search(r"^\* thread (.*)", (folder / case).read_text(), re.I | re.M)[1]
    expected, depth = [], 0
    for token in re.findall(r"\d+|[()]", answer):
        if token == "(" and depth == 0:
            expected.append([])
        depth += {"(": 1, ")": -1}.get(token, 0)
        expected[-1] += [int(token)] if token.isdigit() else []
    box = mailbox.mbox(folder / f"{case}.mbox", create=False)
    raws = [box.get_bytes(key).replace(b"\n", b"\r\n") for key in box.keys()[: sum(map(len, expected))]]
    box.close()
    # Senders differ, or the same bytes twice would be one sender's retry.
    ids = {n: server.send(raw, mail_from=f"{n}@sender.example") for n, raw in enumerate(raws, start=1)}
    if case == "thread":
        # RFC 5256 drops the link from 2 to 1 when it breaks a loop; here 2 names 1, so they stay together.
        expected = [[1, 2, 3]]
    assert groups(server, ids) == sorted(map(sorted, expected))
