"""Address lists (RFC 5322 section 3.4), with their obsolete and their broken forms."""

import re
from collections.abc import Iterator

from postbay.mail.limits import MAX_ADDRESSES, MAX_VALUE_CHARS
from postbay.mail.model import Mailbox
from postbay.mail.words import decode_words

_ADDRESS = r"[\w.+=%/'-]{1,256}+@[\w.-]{1,256}+"
# Encoded words must be whole here: brackets inside one belong to the name.
_PHRASE = r'(?:[^"\\()<>@,;:=]++|=\?[\w-]++\?[bBqQ]\?[\w=+/!*.-]*+\?=)*+'
_PLAIN_MAILBOX = re.compile(
    rf'\s*+(?:(?:"([^"\\]*+)"\s*+|({_PHRASE}))<({_ADDRESS})>|({_ADDRESS}))\s*+(?:,|$)'
)
_TOKEN = re.compile(
    r"""(?P<space>\s++)
    |(?P<quoted>"(?:[^"\\]++|\\.)*+")
    |(?P<encoded>=\?[^?\s]{0,80}+\?[bBqQ]\?[^?]*+\?=)
    |(?P<atom>(?:[^\s"\\()<>@,;:\[=]++|\\.|=(?!\?))++|\[[\w:.]{1,80}+\])
    |(?P<special>.)""",
    re.X | re.S,
)
_PARENTHESIS = re.compile(r"\\.|[()]")
_QUOTED_PAIR = re.compile(r"\\(.)")
_DOT_ATOM = re.compile(r'[^\s"\\()<>@,;:\[\]]+')
_SPACES = re.compile(r"\s+")

# The kind is a group name of _TOKEN, "comment", or the special character itself.
_Token = tuple[str, str]


def parse_addresses(text: str) -> list[Mailbox]:
    """One more than MAX_ADDRESSES at most. A name with no address at all has the address ""."""
    mailboxes = _plain_mailboxes(text)
    if mailboxes is not None:
        return mailboxes
    mailboxes = _any_mailboxes(text)
    if len(mailboxes) == 1 and not mailboxes[0].address and "<" not in text and text[0] in '="':
        # Some programs encode or quote the whole field, address and all.
        return _plain_mailboxes(mailboxes[0].name or "") or mailboxes
    return mailboxes


def _plain_mailboxes(text: str) -> list[Mailbox] | None:
    """The quick path: None unless every mailbox has one of the three usual forms."""
    mailboxes: list[Mailbox] = []
    at = 0
    while at < len(text) and len(mailboxes) <= MAX_ADDRESSES:
        found = _PLAIN_MAILBOX.match(text, at)
        if not found:
            return None
        quoted, phrase, bracketed, bare = found.groups()
        name = quoted or phrase
        mailboxes.append(Mailbox(bracketed or bare, _display_name(name) if name else None))
        at = found.end()
    return mailboxes


def _display_name(phrase: str) -> str | None:
    name = decode_words(phrase.strip())
    if "\t" in name or "  " in name:
        name = _SPACES.sub(" ", name)
    return name[:MAX_VALUE_CHARS] or None


def _tokens(text: str) -> Iterator[_Token]:
    at = 0
    comments_close = True
    while found := _TOKEN.match(text, at):
        kind, value, at = found.lastgroup or "", found[0], found.end()
        if value == "(" and comments_close:
            if end := _comment_end(text, at):
                kind, value, at = "comment", text[at : end - 1], end
            else:
                comments_close = False
        yield value if kind == "special" else kind, value


def _comment_end(text: str, start: int) -> int | None:
    depth = 1
    for found in _PARENTHESIS.finditer(text, start):
        depth += (found[0] == "(") - (found[0] == ")")
        if not depth:
            return found.end()
    return None


def _any_mailboxes(text: str) -> list[Mailbox]:
    mailboxes: list[Mailbox] = []
    loose: list[_Token] = []  # words with no address, as before the comma in `Doe, J <j@example.com>`
    follows_brackets = False
    for phrase, bracketed in _entries(_tokens(text)):
        if bracketed is not None:
            mailboxes += _bracketed_mailboxes(loose + phrase, bracketed)
            loose = []
        elif addresses := _addresses_in(phrase):
            name = _comment_text(phrase) or _name_beside(phrase, addresses)
            mailboxes += (Mailbox(address, name) for address in addresses)
            loose = []
        elif follows_brackets and mailboxes:
            if mailboxes[-1].name is None:
                mailboxes[-1] = Mailbox(mailboxes[-1].address, _phrase_text(phrase) or _comment_text(phrase))
        elif _has_words(phrase):
            loose += [*phrase, (",", ",")]
        follows_brackets = bracketed is not None
        if len(mailboxes) > MAX_ADDRESSES:
            break
    return mailboxes[: MAX_ADDRESSES + 1] or _without_domain(loose[:-1])


def _bracketed_mailboxes(phrase: list[_Token], bracketed: list[_Token]) -> list[Mailbox]:
    if not phrase and not bracketed:
        return []
    name = _phrase_text(phrase) or _comment_text(phrase)
    addresses = _addresses_in(bracketed) or [
        _bounded("".join(value for kind, value in bracketed if kind != "comment").strip())
    ]
    return [Mailbox(address, name) for address in addresses if address or name]


def _entries(tokens: Iterator[_Token]) -> Iterator[tuple[list[_Token], list[_Token] | None]]:
    """Each entry's words, and what is between its angle brackets if it has any."""
    phrase: list[_Token] = []
    bracketed: list[_Token] | None = None
    for token in tokens:
        kind = token[0]
        if bracketed is None:
            if kind == "<":
                bracketed = []
            elif kind in (",", ";"):
                yield phrase, None
                phrase = []
            elif kind == ":":
                # A group's name is dropped; an address in its place must not be.
                if ("@", "@") in phrase:
                    yield phrase, None
                phrase = []
            else:
                phrase.append(token)
        elif kind == ">" or (kind == "<" and ("@", "@") in bracketed):
            yield phrase, bracketed
            phrase, bracketed = [], None if kind == ">" else []
        elif kind == "<":
            phrase += bracketed
            bracketed = []
        else:
            bracketed.append(token)
    yield phrase, bracketed


def _addresses_in(tokens: list[_Token]) -> list[str]:
    """Runs of touching words with an @ inside. Space around a dot or an @ does not end a run."""
    if ("@", "@") not in tokens:
        return []
    runs: list[list[str]] = [[]]
    apart = False
    for kind, value in tokens:
        if kind in ("space", "comment"):
            apart = True
        elif kind in (",", ";", ":", ">", "(", ")", '"'):
            runs.append([])
        else:
            if apart and runs[-1] and runs[-1][-1][-1] not in ".@" and value[0] not in ".@":
                runs.append([])
            runs[-1].append(value)
            apart = False
    # A run that begins with @ is a step of an obsolete source route.
    return [_address_of(run) for run in runs if "@" in run and run[0] != "@"][: MAX_ADDRESSES + 1]


def _address_of(run: list[str]) -> str:
    at = len(run) - 1 - run[::-1].index("@")
    local_part = "".join(_unquoted(word) if word[0] == '"' else word for word in run[:at])
    domain = "".join(run[at + 1 :])
    if local_part.startswith("'") and domain.endswith("'"):  # Outlook's 'a@example.com'
        local_part, domain = local_part[1:], domain[:-1]
    if not _DOT_ATOM.fullmatch(local_part):
        local_part = '"' + local_part.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return _bounded(f"{local_part}@{domain}")


def _bounded(address: str) -> str:
    """Shortened in the middle, so that the domain stays the one that was written."""
    half = MAX_VALUE_CHARS // 2
    return address if len(address) <= MAX_VALUE_CHARS else f"{address[: half - 1]}…{address[-half:]}"


def _unquoted(quoted: str) -> str:
    return _QUOTED_PAIR.sub(r"\1", quoted[1:-1])


def _has_words(tokens: list[_Token]) -> bool:
    return any(kind not in ("space", "comment") for kind, _ in tokens)


def _phrase_text(tokens: list[_Token]) -> str | None:
    if not _has_words(tokens):
        return None
    words = (
        _unquoted(f'"({value})"' if kind == "comment" else value) if kind in ("quoted", "comment") else value
        for kind, value in tokens
        if kind != '"'
    )
    return _display_name("".join(words))


def _comment_text(tokens: list[_Token]) -> str | None:
    comments = " ".join(value for kind, value in tokens if kind == "comment")
    return _display_name(_QUOTED_PAIR.sub(r"\1", comments)) if comments else None


def _name_beside(phrase: list[_Token], addresses: list[str]) -> str | None:
    """The name in `Support support@example.com`."""
    text = _phrase_text(phrase) or ""
    is_one = len(addresses) == 1 and text.endswith(" " + addresses[0])
    return text.removesuffix(addresses[0]).strip() if is_one else None


def _without_domain(tokens: list[_Token]) -> list[Mailbox]:
    """A local user, such as `root (Cron Daemon)`, or else only a name."""
    words = [token for token in tokens if token[0] not in ("space", "comment")]
    if len(words) == 1 and words[0][0] == "atom":
        return [Mailbox(_bounded(words[0][1]), _comment_text(tokens))]
    name = _phrase_text(tokens)
    return [Mailbox("", name)] if name else []
