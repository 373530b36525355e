"""Reads what a person types into a search box."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from postbay import clock
from postbay.errors import invalid
from postbay.storage.search.words import is_unspaced, words

MAX_QUERY_WORDS = 100
# Where a word can stand, and how much it counts there towards relevance.
FIELD_WEIGHTS = {"sender": 3, "recipients": 2, "subject": 5, "body": 1, "files": 2}
_SHORTEST_PREFIX = 3
_FIELDS = {
    "from": "sender",
    "to": "recipients",
    "cc": "recipients",
    "subject": "subject",
    "body": "body",
    "filename": "files",
}
_OPERATORS = "|".join([*_FIELDS, "has", "before", "after"])
_QUOTES = '"“”„«»「」'
_TOKEN = re.compile(
    rf"(?P<excluded>-)?(?:(?P<operator>{_OPERATORS}):\s*)?"
    rf"(?:[{_QUOTES}](?P<phrase>[^{_QUOTES}]*)[{_QUOTES}]?|(?P<word>[^\s{_QUOTES}]+))",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Term:
    """Words that must stand together, in this order."""

    words: tuple[str, ...]
    field: str | None = None
    excluded: bool = False
    prefix: bool = False  # the last word may go on


@dataclass(slots=True)
class Query:
    terms: list[Term] = field(default_factory=list)
    has_attachment: bool | None = None
    not_before: int | None = None
    before: int | None = None


def parse_query(text: str, default_field: str | None = None) -> Query:
    query = Query()
    for token in _TOKEN.finditer(text):
        operator, excluded = (token["operator"] or "").lower(), bool(token["excluded"])
        value = token["word"] or token["phrase"]
        if token[0] == "OR" and default_field is None:
            raise invalid('OR is not supported: search for each in turn. To find the word, write "OR".')
        if token[0] == "AND" and text.strip() != "AND":
            continue  # every term must match anyway
        if operator == "has":
            if value.lower() not in ("attachment", "attachments"):
                raise invalid("The only has: filter is has:attachment.")
            query.has_attachment = not excluded
        elif operator in ("before", "after"):
            if (operator == "before") != excluded:
                query.before = _moment(operator, value)
            else:
                query.not_before = _moment(operator, value)
        elif term := _term(value, _FIELDS.get(operator, default_field), excluded):
            query.terms.append(term)
    if text.strip() and query == Query():
        raise invalid("The search has no letters or digits to look for.")
    if sum(len(term.words) for term in query.terms) > MAX_QUERY_WORDS:
        raise invalid(f"The search has more than {MAX_QUERY_WORDS} words. Shorten it.")
    return query


def _term(text: str, in_field: str | None, excluded: bool) -> Term | None:
    found = words(text)
    if not found:
        return None
    prefix = text.endswith("*") and len(found[-1]) >= _SHORTEST_PREFIX
    if is_unspaced(found[-1]):
        # A run's last character stands alone here, but in the mail the run may go on.
        prefix = len(found) == 1 or not found[-2].endswith(found[-1])
        found = found if prefix else found[:-1]
    return Term(tuple(found), in_field, excluded, prefix)


def _moment(operator: str, value: str) -> int:
    if date := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", value):
        value = f"{date[1]}-{date[2]:0>2}-{date[3]:0>2}"
    try:
        return clock.from_datetime(datetime.fromisoformat(value))
    except ValueError:
        raise invalid(f"{operator}: needs a date with the year first, like {operator}:2027-01-31.") from None
