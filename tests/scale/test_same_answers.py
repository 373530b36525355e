"""The same mail on both back ends, where PostgreSQL has limits that SQLite lacks."""

from random import Random

import pytest

from postbay.config.storage import StorageSettings
from postbay.storage import messages
from postbay.storage.store import open_store
from postbay.testing.dns import DnsServer
from tests.scale.support import every
from tests.support.server import DOMAIN, mail, running

pytestmark = pytest.mark.external

WORDS = [
    "apple",
    "applet",
    "Äpfel",
    "pear",
    "plum",
    "a",
    "42",
    "x_y",
    "don't",
    "東京",
    "東京都",
    "京都",
    "สวัสดี",
]
LONG_WORD = "w" * 3000
TEXTS = {
    "late phrase": "filler " * 20_000 + "quick brown fox",
    "late words apart": "filler " * 20_000 + "brown quick fox",
    "repeats": "echo pause " * 400 + "echo chamber",
    "distinct": " ".join(f"u{number:08}" for number in range(150_000)) + " lastword",
    "long word": f"{LONG_WORD}a",
    "other long word": f"{LONG_WORD}b",
    "signs": "back\\slash 'quoted' a&b (c|d) e:* 100% \ue001 ok",
    "empty": "",
}
EXPECTED = {
    '"quick brown fox"': ["late phrase"],
    'fox -"quick brown"': ["late words apart"],
    '"filler quick bro*"': ["late phrase"],
    '"echo chamber"': ["repeats"],
    "u00149999 lastword": ["distinct"],
    '"u00100000 u00100001"': ["distinct"],
    '"u00100001 u00100000"': [],
    "lastw*": ["distinct"],
    "absent": [],
    "w" * 150: [],
    "w" * 150 + "*": ["long word", "other long word"],
    "back\\slash 'quoted' a&b (c|d) e:*": ["signs"],
    "subject:empty": ["empty"],
    "body:empty": [],
}


@pytest.fixture(scope="module")
def both(postgres_and_s3, tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("both"), Random(9)
    letters = [mail(text, subject=subject) for subject, text in TEXTS.items()]
    for number in range(60):
        subject, text = (" ".join(random.choices(WORDS, k=count)) for count in (2, 6))
        files = [(f"{random.choice(WORDS)}.txt", "application/octet-stream", b"1")] * (number % 2)
        letters.append(mail(text, subject=f"{subject} n{number}", files=files))
    with (
        DnsServer() as dns,
        running(folder / "local", dns) as local,
        running(folder / "shared", dns, storage=postgres_and_s3.settings(folder)) as shared,
    ):
        for raw in letters:
            local.send(raw)
            shared.send(raw)
        yield local, shared


def subjects(server, query, path="/emails/search", **more):
    return sorted(item["subject"] for item in every(server, path, q=query, **more))


@pytest.mark.parametrize("query", EXPECTED, ids=lambda query: query[-30:])
def test_long_and_odd_texts_are_searched_alike(both, query):
    for server in both:
        assert subjects(server, query) == subjects(server, query, sort="relevance") == EXPECTED[query]


def test_random_queries_find_the_same_mail(both):
    random, hits = Random(3), 0

    def term():
        phrase = " ".join(random.choices([*WORDS, "app*", "京", "都", "วัส"], k=random.choice([1, 1, 2])))
        field = random.choice(["", "", "", "subject:", "body:", "filename:"])
        return f'{random.choice(["", "", "-"])}{field}"{phrase}"'

    for _ in range(150):
        query = " ".join(term() for _ in range(random.randint(1, 3)))
        local, shared = (subjects(server, query) for server in both)
        assert local == shared, query
        hits += bool(local)
    assert hits > 50


def test_ids_and_addresses_too_long_for_an_index_are_stored_found_and_threaded(both):
    random = Random(1)
    noise = "".join(chr(random.randrange(0x20000, 0x2A000)) for _ in range(900))  # which does not compress
    author, recipient = f"{noise}@sender.example", f"{noise}@{DOMAIN}"
    first = f"From: <{author}>\r\nTo: <{recipient}>\r\nMessage-ID: <{noise}@x.example>\r\n\r\nOne.\r\n"
    second = f"In-Reply-To: <{noise}@x.example>\r\nSubject: nul\0\r\n\r\nTwo\0.\r\n"
    for server in both:
        emails = [server.receive(raw.encode(), to=recipient, mail_from=author) for raw in (first, second)]
        assert emails[0]["thread_id"] == emails[1]["thread_id"]
        assert emails[0]["from"]["address"] == author
        assert server.ids(**{"from": author}) == [emails[0]["id"]]
        assert server.ids(to=recipient) == [emails[1]["id"], emails[0]["id"]]


async def test_text_that_postgresql_cannot_hold_never_reaches_it(postgres_and_s3, tmp_path):
    async with open_store(tmp_path, StorageSettings(**postgres_and_s3.settings(tmp_path))) as store:
        for text in "a\0b", "a\ud800b":
            assert await store.db.read(messages.select, "sender = ?", text) == []
