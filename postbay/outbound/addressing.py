"""Chooses whom a message is from and to, where the caller has not."""

from collections.abc import Iterable
from dataclasses import dataclass

from postbay.errors import RequestError, invalid
from postbay.inbound.intake import Intake
from postbay.mail.domains import address_key
from postbay.mail.model import Mailbox
from postbay.outbound.drafts import MAX_RECIPIENTS, Draft, sendable
from postbay.storage import correspondence, directory
from postbay.storage.database import Database
from postbay.storage.directory import Domain, Inbox
from postbay.storage.messages import Message, Person
from postbay.storage.scope import Scope

_CATCH_ALL_SENDER = "mail"
_CATCH_ALLS_TRIED = 10
_NOTES = {
    "inbox": "The inbox's own address.",
    "recipient": "The address that the email was written to.",
    "catch_all": "An address of the catch-all inbox. Pass `from` to use another.",
    "oldest_inbox": "The oldest of this key's inboxes. Pass `from` to use another.",
}


@dataclass(frozen=True, slots=True)
class Sender:
    mailbox: Mailbox
    domain: Domain
    inbox: Inbox
    source: str | None  # how we chose it

    @property
    def note(self) -> str:
        return _NOTES[self.source or "inbox"]


@dataclass(slots=True)
class Addresses:
    sender: Sender
    home: Sender  # where answers and bounces go: an address of the conversation's inbox
    to: list[Mailbox]
    cc: list[Mailbox]
    bcc: list[Mailbox]

    @property
    def recipients(self) -> list[str]:
        return [mailbox.address for mailbox in self.to + self.cc + self.bcc]


class Addresser:
    def __init__(self, db: Database, intake: Intake) -> None:
        self._db = db
        self._router = intake.router
        self._tokens = intake.tokens

    async def address(self, scope: Scope, draft: Draft, parent: Message | None) -> Addresses:
        sender = await self._given_sender(scope, draft.sender) if draft.sender else None
        if parent is None:
            home = sender or await self.default_sender(scope)
        else:
            home = sender if sender and sender.inbox.id == parent.inbox_id else await self._written_to(parent)
        if home is None:
            problem = "This email's inbox has expired or was deleted" if parent else "This key has no inbox"
            raise invalid(f"{problem}, so there is no address to send from.", "no_sender")
        sender = sender or home
        to, cc = draft.to or [], draft.cc
        if parent and draft.to is None:
            to = _usable(parent.summary["reply_to"]) or _usable(filter(None, [parent.summary["author"]]))
        if parent and draft.reply_all:
            cc = cc + await self._others(parent, sender)
        seen: set[str] = set()
        found = Addresses(sender, home, _unseen(to, seen), _unseen(cc, seen), _unseen(draft.bcc, seen))
        if not seen:
            problem = "This email names no address to answer" if parent else "There is no recipient"
            raise invalid(f"{problem}. Pass `to`.", "no_recipient")
        if len(seen) > MAX_RECIPIENTS:
            raise invalid(f"One email may have {MAX_RECIPIENTS} recipients, and this has {len(seen)}.")
        return found

    async def default_sender(self, scope: Scope) -> Sender | None:
        named = await self._db.read(correspondence.oldest_inboxes, scope, catch_all=False, limit=2)
        if len(named) != 1:
            for inbox in await self._db.read(
                correspondence.oldest_inboxes, scope, catch_all=True, limit=_CATCH_ALLS_TRIED
            ):
                if sender := await self._of_inbox(inbox.id, _catch_all_address(inbox.address), "catch_all"):
                    return sender
        source = "inbox" if len(named) == 1 else "oldest_inbox"
        return await self._of_inbox(named[0].id, named[0].address, source) if named else None

    async def _given_sender(self, scope: Scope, mailbox: Mailbox) -> Sender:
        held = await self._router.holder(mailbox.address)
        if (
            held is None
            or not scope.sees(held[1].workspace_id, held[1].id)
            or mailbox.address.startswith("*@")
        ):
            message = f"{mailbox.address} is no address of this key's inboxes. Use one, or leave out `from`."
            gates = [{"name": "sender", "reason": "sender_not_held", "message": message}]
            raise RequestError(403, "sender_not_held", message, gates=gates)
        return Sender(mailbox, *held, None)

    async def _of_inbox(self, inbox_id: str, address: str, source: str) -> Sender | None:
        spelled = sendable(address)
        held = await self._router.holder(spelled) if spelled else None
        return (
            Sender(Mailbox(spelled), *held, source) if spelled and held and held[1].id == inbox_id else None
        )

    async def _written_to(self, parent: Message) -> Sender | None:
        inbox = await self._db.read(directory.inbox, parent.inbox_id)
        if inbox is None:
            return None
        if not inbox.address.startswith("*@"):
            return await self._of_inbox(inbox.id, inbox.address, "inbox")
        for address in parent.rcpt_to:
            if sender := await self._of_inbox(inbox.id, await self._plain(address), "recipient"):
                return sender
        return await self._of_inbox(inbox.id, _catch_all_address(inbox.address), "catch_all")

    async def _plain(self, address: str) -> str:
        found = await self._tokens.read(address)
        return found[0] if found else address

    async def _others(self, parent: Message, sender: Sender) -> list[Mailbox]:
        """Those in To and Cc, but for ourselves: every address that leads back to this inbox."""
        ours = {address_key(address) for address in (*parent.rcpt_to, sender.mailbox.address)}
        others = []
        for mailbox in _usable(parent.summary["to"] + parent.summary["cc"]):
            held = await self._router.holder(await self._plain(mailbox.address))
            if address_key(mailbox.address) not in ours and not (held and held[1].id == parent.inbox_id):
                others.append(mailbox)
        return others


def _catch_all_address(pattern: str) -> str:
    return _CATCH_ALL_SENDER + pattern.removeprefix("*")


def _usable(people: Iterable[Person]) -> list[Mailbox]:
    return [Mailbox(address, one["name"]) for one in people if (address := _answerable(one["address"]))]


def _answerable(address: str) -> str | None:
    """Some carriers gave out local parts such as `ann.` and `a..n`, which SMTP takes only in quotes."""
    local_part, _, domain = address.rpartition("@")
    return sendable(address) or sendable(f'"{local_part}"@{domain}')


def _unseen(mailboxes: Iterable[Mailbox], seen: set[str]) -> list[Mailbox]:
    kept = []
    for mailbox in mailboxes:
        if (key := address_key(mailbox.address)) not in seen:
            seen.add(key)
            kept.append(mailbox)
    return kept
