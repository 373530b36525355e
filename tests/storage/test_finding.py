"""Whichever index leads, and however often the window must grow, the answer is that of a plain filter."""

import asyncio
import operator
import random
from collections import Counter

from postbay.config.storage import StorageSettings
from postbay.storage import conversations, messages, recipients
from postbay.storage.conversations import ConversationFilter
from postbay.storage.filters import Filter, Order
from postbay.storage.finding import Finder
from postbay.storage.messages import Message
from postbay.storage.scope import Scope
from postbay.storage.search.index import Document
from postbay.storage.search.query import parse_query
from postbay.storage.store import open_store
from postbay.storage.threads import Threader
from tests.support import stores

COUNT = 2600  # more than the few that are fetched whole
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge, ">": operator.gt}
COLUMNS = ["key", "created_at", "processed_at", "seq"]


def make_message(rng, number):
    """One inbox went quiet early, and some mail was stored long after its time of receipt."""
    key = 1000 * number + 1000
    inbox = "quiet" if number < 500 else rng.choices(["busy", "small", "theirs"], [80, 5, 5])[0]
    status = rng.choices(["approved", "processed", "failed"], [60, 39, 1])[0]
    return Message(
        key=key,
        id=f"email {number}",
        workspace_id="other" if inbox == "theirs" else "ours",
        inbox_id=inbox,
        agent_id="clerk" if inbox == "quiet" else None,
        parent_reference=None,
        status=status,
        message_id=f"{number}@example.com",
        sender=rng.choices(["often", "seldom"], [97, 3])[0],
        sender_verified=rng.random() < 0.9,
        attachment_count=int(rng.random() < 0.1),
        sha256="",
        size_bytes=1,
        created_at=key + rng.choices([5, 900_000], [9, 1])[0],
        processed_at=0 if status == "approved" else key + 1000 * rng.randrange(5),
        summary={"to": [], "cc": []},
        envelope={"rcpt_to": [f"{inbox}@example.com"], "client_ip": "192.0.2.1"},
        unlinked_references=[f"{rng.randrange(number + 1)}@example.com"] if rng.random() < 0.1 else [],
    )


def words_of(message):
    number = message.key // 1000
    return {"all", *["third"] * (number % 3 == 0), *["rare"] * (number % 90 == 0)}


def make_filter(rng):
    def sometimes(*values):
        return rng.choice(values) if rng.random() < 0.2 else None

    inboxes = rng.choice([None, None, None, ("quiet",), ("small", "quiet"), ("busy", "theirs"), ()])
    bounds = [(rng.choice(COLUMNS[:3]), rng.choice([*COMPARISONS]), 1000 * rng.randrange(COUNT))]
    return Filter(
        Scope("ours", inboxes),
        statuses=sometimes(["approved"], ["processed"], ["failed"], ["approved", "failed"]) or (),
        agent_id=sometimes("clerk"),
        sender=sometimes("often", "seldom"),
        recipient=sometimes("busy@example.com", "quiet@example.com"),
        sender_verified=sometimes(True, False),
        has_attachment=sometimes(True, False),
        bounds=sometimes(bounds) or [],
        terms=parse_query(rng.choice(["", "", "all", "third", "rare", "-third", "all -third"])).terms,
    )


def has_words(words, terms):
    return all((term.words[0] in words) != term.excluded for term in terms)


def passes(message, wanted):
    def within(column, test, moment):
        is_unprocessed = column == "processed_at" and not message.processed_at
        return COMPARISONS[test](getattr(message, column), moment) and not (is_unprocessed and "<" in test)

    return (
        wanted.scope.sees(message.workspace_id, message.inbox_id)
        and message.status in (wanted.statuses or [message.status])
        and wanted.agent_id in (None, message.agent_id)
        and wanted.sender in (None, message.sender)
        and wanted.recipient in (None, *message.rcpt_to)
        and wanted.sender_verified in (None, message.sender_verified)
        and wanted.has_attachment in (None, message.attachment_count > 0)
        and all(within(*bound) for bound in wanted.bounds)
        and has_words(words_of(message), wanted.terms)
    )


async def add_all(tx, mail):
    for inbox_id, workspace_id in {message.inbox_id: message.workspace_id for message in mail}.items():
        rest = {"domain_id": "", "address": "", "policy": "{}", "created_at": 0}
        tx.insert("inboxes", id=inbox_id, workspace_id=workspace_id, **rest)
    threader = await Threader.for_batch(tx, mail)
    for message in mail:
        await threader.attach(message)
        messages.add(tx, message)
        await recipients.add(tx, [message])


async def check_lists(tx, index, rng, mail):
    wanted, order = make_filter(rng), Order(rng.choice(COLUMNS), descending=rng.random() < 0.5)
    passing = [message for message in mail if passes(message, wanted)]
    passing.sort(key=order.position_of, reverse=order.descending)
    start, limit = rng.choice([0, rng.randrange(len(passing) + 1)]), rng.choice([1, 5, 60])
    after = order.position_of(passing[start - 1]) if start else None
    page = await Finder(tx, index, wanted).page(order, limit, after)
    assert [one.id for one in page] == [one.id for one in passing[start : start + limit]], (wanted, order)
    if rng.random() < 0.2:
        facets = await Finder(tx, index, wanted).facets()
        assert facets["sender"] == Counter(message.sender for message in passing), wanted


async def check_conversations(tx, index, mail):
    for inboxes in None, ("small", "quiet"):
        for text in "", "all", "third", "-third":
            scope, query = Scope("ours", inboxes), parse_query(text)
            words, last_key = {}, {}
            for message in mail:
                if scope.sees(message.workspace_id, message.inbox_id):
                    words.setdefault(message.thread_id, set()).update(words_of(message))
                    last_key[message.thread_id] = message.key
            passing = [thread for thread in words if has_words(words[thread], query.terms)]
            passing.sort(key=last_key.get, reverse=True)
            page = await conversations.page(tx, index, ConversationFilter(scope, query=query), 20, 10)
            assert [one.thread.id for one in page] == passing[10:30], (inboxes, text)


def test_every_filter_and_order_gives_what_a_plain_filter_does(tmp_path):
    async def scenario():
        rng = random.Random(1)
        mail = [make_message(rng, number) for number in range(COUNT)]
        rng.shuffle(mail)
        async with open_store(tmp_path, StorageSettings(**stores.section(tmp_path))) as store:
            await store.db.write(add_all, mail)
            mail = await store.db.read(messages.select, "1 = 1 ORDER BY key")
            documents = {
                one.key: Document(" ".join(words_of(one)), *[""] * 5).in_inbox(
                    one.workspace_id, one.inbox_id, []
                )
                for one in mail
            }
            await store.index.add(documents, 0, COUNT)
            for _ in range(300):
                await store.db.read(check_lists, store.index, rng, mail)
            await store.db.read(check_conversations, store.index, mail)

    asyncio.run(scenario())
