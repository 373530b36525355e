"""Search: any text is refused with a reason or runs on the real index, and finds mail that says the same."""

import atexit
import sqlite3

from fuzz import text_of
from postbay.errors import RequestError
from postbay.mail.model import ParsedMail
from postbay.stages import run_through
from postbay.storage.search.index import Document, scope_word
from postbay.storage.search.query import Term, parse_query
from postbay.storage.search.snippets import SNIPPET_CHARS, around_match
from postbay.storage.sqlite import text_index
from postbay.storage.sqlite.backend import SqliteTransaction

SEEDS = [
    b'invoice "due today" -paid from:billing@example.org subject:re* has:attachment',
    b"before:2027-01-31 -after:2026/1/2 after:2026-01-02T03:04:05+06:00",
    "Café Straße 東京タワー 한국어 „zwei Wörter“ ﬁ ½".encode(),
]
WORDS = [
    *(
        "from:",
        "to:",
        "body:",
        "filename:",
        "has:",
        "before:",
        "after:",
        "0001-01-01T00:00+23:59",
        "9999-12-31",
    ),
    *(
        " OR ",
        " NOT ",
        "NEAR(",
        "^",
        "{",
        "*",
        '"',
        "「",
        "＂",
        "\ue000",
        "\u0301",
        "\u200d",
        "京",
        "ｶﾞ",
        "ก",
        "㈱",
    ),
]

_connection = sqlite3.connect(":memory:", isolation_level=None)
atexit.register(_connection.close)
_tx = SqliteTransaction(_connection)
run_through(text_index._create(_tx))
run_through(_tx.flush())
_index = text_index.SqliteTextIndex(None)


def check(data: bytes) -> None:
    text = text_of(data)
    try:
        query = parse_query(text)
    except RequestError as refusal:
        assert refusal.status == 422
        return
    assert all(-(2**63) <= moment < 2**63 for moment in (query.before or 0, query.not_before or 0))
    assert len(around_match(text, query.terms) or "") <= SNIPPET_CHARS + 1
    _connection.execute("BEGIN")
    try:
        document = Document.of(ParsedMail(), text).in_inbox("workspace", "mine", [])
        run_through(text_index._add(_tx, {1: document}, 0, 1))
        run_through(_tx.flush())
        if any(not term.excluded for term in query.terms):
            assert not _finds(query.terms, "another")
        if ":" not in text:  # after an operator, a word can start where the mail's does not
            for term in query.terms:
                assert _finds([Term(term.words, prefix=term.prefix)], "mine"), term
    finally:
        _connection.rollback()


def _finds(terms: list[Term], inbox: str) -> bool:
    return bool(_connection.execute(*_index.matches(terms, [scope_word(inbox)])).fetchall())
