"""Every domain that some mail program could take the message to be from."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from postbay.auth.head import Head, bare_text
from postbay.mail.domains import ascii_domain, domain_of

MAX_AUTHOR_DOMAINS = 8
_MAX_SPELLINGS = 16
_MAX_SPELLING_LENGTH = 256

# To some parsers a bare CR ends a line, so here it starts a field. To others it does not, so it ends none.
_FROM_NAME = re.compile(rb"from(?<![^\r\n]from)[\s\0]*+:")
_FIELD_END = re.compile(rb"\n(?![ \t])")
_ENCODED_WORD = re.compile(r"=\?[\w*-]++\?[bq]\?[^?\s<>]*+\?=")
_AFTER_AT = re.compile(r'@ ?([^ <>()\[\],;:@"]+)')
_DOT = re.compile("[.。．｡․﹒︒\ufffd]")  # as IDNA or a reader takes it, or a byte that may be one
_NAME_LIKE = re.compile(r"[\w.-]+")


@dataclass(frozen=True, slots=True)
class Authors:
    domains: tuple[str, ...]  # DMARC applies to each
    sole_domain: str | None  # set when there is one From field, with one address that all read alike
    too_many: bool = False


def read_authors(head: Head, addresses: Sequence[str]) -> Authors:
    """`addresses` are those that the user will be shown."""
    text = head.text.lower()
    starts = [name.end() for name in _FROM_NAME.finditer(text)]
    if len(starts) > _MAX_SPELLINGS:
        return Authors((), None, too_many=True)
    written = [spelling for value in _values(text, starts) for spelling in _spellings(value)]
    # Not lower-cased first: Python and IDNA disagree on a final Σ, and each result is another's domain.
    shown = [domain_of(one) or one.rpartition("@")[2] for one in addresses if "@" in one]
    spellings = dict.fromkeys(shown + written)
    if len(spellings) > _MAX_SPELLINGS:
        return Authors((), None, too_many=True)
    # In "Team @ Shop <team@shop.example>", Shop is no domain.
    words = {word for word in spellings if word not in shown and not _DOT.search(word.rstrip("."))}
    domains = tuple(
        dict.fromkeys(
            domain for spelling in spellings if spelling not in words for domain in _domains(spelling)
        )
    )
    if len(domains) > MAX_AUTHOR_DOMAINS:
        return Authors((), None, too_many=True)
    sole = domain_of(addresses[0]) if len(starts) == len(addresses) == 1 and not head.too_large else None
    agreed = {ascii_domain(spelling) for spelling in set(written) - words} == {sole}
    return Authors(domains, sole if agreed and domains == (sole,) else None)


def _values(text: bytes, starts: list[int]) -> Iterator[str]:
    for start, following in zip(starts, [*starts[1:], len(text)], strict=False):
        end = _FIELD_END.search(text, start, following)
        yield text[start : end.start() if end else following].decode(errors="replace")


def _spellings(value: str) -> list[str]:
    """What follows each @. A quoted or encoded name, or a comment, counts only where no address is given."""
    return _after_each_at(_ENCODED_WORD.sub(" ", bare_text(value))) or _after_each_at(value)


def _after_each_at(text: str) -> list[str]:
    # Obsolete syntax allows space around the dots (RFC 5322 §4.4).
    return _AFTER_AT.findall(" ".join(text.split()).replace(" .", ".").replace(". ", "."))


def _domains(spelling: str) -> list[str]:
    """A name made invalid on purpose, such as "a..example.com", answers to the domain that it looks like."""
    if domain := ascii_domain(spelling):
        return [domain]
    ends = f"{spelling[:_MAX_SPELLING_LENGTH]} {spelling[-_MAX_SPELLING_LENGTH:]}"
    return [domain for name in _NAME_LIKE.findall(ends) if "." in (domain := _valid_ending(name))]


def _valid_ending(name: str) -> str:
    ending = ""
    for label in reversed(name.rstrip(".-").split(".")):
        longer = ascii_domain(f"{ascii_domain(label) or ''}.{ending}")
        if longer is None:
            break
        ending = longer
    return ending
