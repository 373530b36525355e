"""What goes into the search index, and what each database's index must offer."""

import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from postbay.mail.model import Mailbox, ParsedMail
from postbay.mail.reading.html_text import searchable_text
from postbay.storage.search.query import Term
from postbay.storage.search.words import fold
from postbay.storage.transaction import Transaction

MAX_INDEXED_CHARS = 2_000_000


class Sql(NamedTuple):
    text: str
    parameters: Sequence[object] = ()


def scope_word(inbox_or_workspace_id: str) -> str:
    """Lets the index itself skip other people's mail. No query can hold its private-use first character."""
    return "\ue000" + inbox_or_workspace_id.replace("-", "")


def body_of(parsed: ParsedMail) -> str:
    return searchable_text(parsed.body_text, parsed.body_html)[:MAX_INDEXED_CHARS]


def _listed(mailboxes: Sequence[Mailbox]) -> str:
    return fold(" ".join([f"{mailbox.name or ''} {mailbox.address}" for mailbox in mailboxes]))


class Document(NamedTuple):
    """A message's folded text."""

    body: str  # first, because FTS5 spends two more bytes on each word of any other column
    scope: str
    sender: str
    recipients: str
    subject: str
    files: str

    @classmethod
    def of(cls, parsed: ParsedMail, body: str) -> Document:
        return cls(
            scope="",
            sender=_listed(parsed.authors + parsed.reply_to),
            recipients=_listed(parsed.to + parsed.cc),
            subject=fold(parsed.subject or ""),
            body=fold(body),
            files=fold(" ".join([attachment.filename or "" for attachment in parsed.attachments])),
        )

    def in_inbox(self, workspace_id: str, inbox_id: str, rcpt_to: Sequence[str]) -> Document:
        scope = f"{scope_word(workspace_id)} {scope_word(inbox_id)}"
        return self._replace(scope=scope, recipients=f"{self.recipients} {fold(' '.join(rcpt_to))}")

    @property
    def chars(self) -> int:
        return sum(map(len, self))

    def checksum(self) -> int:
        return zlib.crc32("\n".join(self).encode())


class TextIndex(Protocol):
    """Documents by message key. It holds every message whose `seq` is at most its position."""

    gives_keys_in_order: bool

    async def position(self, tx: Transaction) -> int: ...

    async def add(self, documents: Mapping[int, Document], start: int, end: int) -> None:
        """Move from position `start` to `end`, unless someone else has. Known keys are skipped."""

    async def remove(self, documents: Mapping[int, Document]) -> None: ...

    async def clear(self) -> None:
        """Forget everything, so that it is all indexed again."""

    async def reclaim(self) -> None:
        """Leave no trace of removed documents and give back their space, in short steps."""

    async def faults(self) -> list[str]:
        """Damage that the index finds in its own structure."""

    def held_keys(self) -> str:
        """A SELECT of `key` for every document."""

    def lacking(self, key: str, matches: str) -> str:
        """The condition that a key is not among those of a SELECT from `matches`."""

    def matches(self, terms: Sequence[Term], scopes: Sequence[str], *, scored: bool = False) -> Sql:
        """A SELECT of `key` (and `score`) for documents in any of `scopes`. Not all terms are excluded."""
