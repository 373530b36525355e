"""Who may be written to, and how often. Checked in the transaction that queues the mail."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from postbay.clock import DAY, HOUR
from postbay.config.outbound import OutboundSettings
from postbay.mail.domains import address_key, domain_of
from postbay.storage import correspondence, sent
from postbay.storage.messages import Message
from postbay.storage.sent import Gate
from postbay.storage.transaction import Transaction
from postbay.views.sent import CanSendTo, SendRule

ANY_RECIPIENT = "send.any_recipient"


@dataclass(slots=True)
class Passage:
    gates: list[Gate] = field(default_factory=list)  # those that refuse
    stranger_count: int = 0  # recipients who are allowed only as the one answer to their email

    def refuse(self, name: str, reason: str, message: str) -> None:
        self.gates.append(Gate(name, reason, message))


class Gates:
    def __init__(self, settings: OutboundSettings) -> None:
        self._settings = settings
        self._listed = frozenset(settings.allow_recipients)

    async def check(
        self,
        tx: Transaction,
        message: Message,
        parent: Message | None,
        *,
        any_recipient: bool,
        by_agent: bool,
    ) -> Passage:
        passage = Passage()
        if by_agent and parent:
            await self._loops(tx, passage, message, parent)
        elif parent:
            await self._machines(tx, passage, message, parent)
        if not any_recipient:
            await self._recipients(tx, passage, message, parent)
        await self._caps(tx, passage, message)
        return passage

    def describe(self, domains: Sequence[str], *, any_recipient: bool, has_route: bool) -> CanSendTo:
        rules = {"any_recipient": "any address"} if any_recipient else self._limited_rules(domains)
        summary = f"This key may write to {'; '.join(rules.values())}."
        if not any_recipient:
            summary += f" Anyone else needs the permission {ANY_RECIPIENT}."
        if not has_route:
            summary += " Until outbound.relay or outbound.direct is set, only managed domains can be reached."
        return CanSendTo(
            any_recipient=any_recipient,
            rules=[SendRule(type=kind, description=text) for kind, text in rules.items()],
            summary=summary,
        )

    def _limited_rules(self, domains: Sequence[str]) -> dict[str, str]:
        rules = {
            "workspace_domain": f"addresses at this workspace's domains ({', '.join(domains) or 'none'})"
        }
        if self._listed:
            rules["allow_list"] = f"those that the operator listed ({', '.join(sorted(self._listed))})"
        rules["verified_sender"] = "verified senders who wrote to the inbox"
        if most := self._settings.max_unverified_per_hour:
            rules["reply_once"] = (
                f"the From or Reply-To of an approved email, in one reply, {most} an hour at most"
            )
        return rules

    async def _loops(self, tx: Transaction, passage: Passage, message: Message, parent: Message) -> None:
        settings = self._settings
        if kind := parent.summary["automated"]:  # RFC 3834 §2
            passage.refuse(
                "automated_mail", kind, f"An agent never answers automated mail, and this is {kind}."
            )
        await self._conversation_cap(tx, passage, parent, agents_only=True)
        most = settings.max_agent_replies_per_recipient
        for address in map(address_key, message.rcpt_to):
            count = await correspondence.agent_answers_to(tx, message.inbox_id, address, DAY)
            if address != parent.sender and is_same_mailbox(address, parent.sender):  # a new tag each time
                count = max(count, await correspondence.agent_answers_to_sender_of(tx, parent, DAY))
            if count >= most:
                text = f"Agents have answered {address} {most} times within a day"
                passage.refuse(
                    "recipient_cap", "cap_reached", f"{text} (outbound.max_agent_replies_per_recipient)."
                )

    async def _machines(self, tx: Transaction, passage: Passage, message: Message, parent: Message) -> None:
        """A caller may be a program too, though it may have good reason to answer automated mail."""
        kind = parent.summary["automated"]
        if kind == "bounce" and not _answered_at(parent).isdisjoint(map(address_key, message.rcpt_to)):
            text = "This is a bounce, and nobody reads an answer to it. To write to someone else, pass `to`."
            passage.refuse("automated_mail", kind, text)
        elif kind == "auto_reply":
            await self._conversation_cap(tx, passage, parent, agents_only=False)

    async def _conversation_cap(
        self, tx: Transaction, passage: Passage, parent: Message, *, agents_only: bool
    ) -> None:
        most = self._settings.max_agent_replies_per_conversation
        if await correspondence.answers_in(tx, parent.thread_id, DAY, agents_only=agents_only) >= most:
            text = f"This conversation has had {most} answers within a day, and may be a loop"
            passage.refuse(
                "conversation_cap", "cap_reached", f"{text} (outbound.max_agent_replies_per_conversation)."
            )

    async def _recipients(
        self, tx: Transaction, passage: Passage, message: Message, parent: Message | None
    ) -> None:
        allowed = self._listed.union(await correspondence.domain_names(tx, message.workspace_id))
        author = parent.sender or "" if parent else ""
        replied_to = await _opened_by(tx, parent) if parent else set()
        fix = f"It takes the permission {ANY_RECIPIENT}, or an entry in outbound.allow_recipients."
        for address in map(address_key, message.rcpt_to):
            if address in allowed or domain_of(address) in allowed:
                continue
            is_author = address in replied_to and is_same_mailbox(address, author)
            if await correspondence.wrote_verified(tx, message.inbox_id, author if is_author else address):
                continue
            if not (parent and address in replied_to and self._settings.max_unverified_per_hour):
                text = f"{address} has not written to this inbox as a verified sender."
                passage.refuse("recipient", "recipient_not_allowed", f"{text} {fix}")
            elif await correspondence.stranger_was_answered(tx, parent.id):
                text = f"{address} is not verified, and this email has had its one answer."
                passage.refuse("reply_once", "already_answered", f"{text} {fix}")
            else:
                passage.stranger_count += 1

    async def _caps(self, tx: Transaction, passage: Passage, message: Message) -> None:
        hour, day = [await correspondence.use_within(tx, message.workspace_id, span) for span in (HOUR, DAY)]
        count = len(message.rcpt_to)
        for name, setting, used, more in (
            ("hourly_cap", "max_per_hour", hour.recipients, count),
            ("daily_cap", "max_per_day", day.recipients, count),
            ("unverified_cap", "max_unverified_per_hour", hour.strangers, passage.stranger_count),
        ):
            most = getattr(self._settings, setting)
            if more and used + more > most:
                text = (
                    f"This workspace has used {used} of the {most} recipients that outbound.{setting} allows"
                )
                passage.refuse(name, "cap_reached", f"{text}, and this needs {more}. Try again later.")


def _answered_at(email: Message) -> set[str]:
    return {email.sender or "", *(address_key(one["address"]) for one in email.summary["reply_to"])}


async def _opened_by(tx: Transaction, email: Message) -> set[str]:
    """Whom this email lets us answer. A key must not reach a stranger by mailing itself that Reply-To."""
    addresses = _answered_at(email)
    if sent.was_delivered_here(email):
        original = await sent.by_message_id(tx, email.message_id or "")
        if not (original and original.details.any_recipient):
            return {one for one in addresses if domain_of(one) == domain_of(email.sender or "")}
    return addresses


def is_same_mailbox(address: str, sender: str | None) -> bool:
    """The sender's own address, or that with a tag, as Postbay and help desks put in Reply-To."""
    local_part, _, domain = (sender or "").rpartition("@")
    return address == sender or (address.startswith(f"{local_part}+") and address.endswith(f"@{domain}"))
