"""Makes a draft into the letter that is written out: subject, thread headers and reply address."""

import re

from postbay import clock
from postbay.inbound.content import references_of
from postbay.inbound.reply_tokens import with_token
from postbay.mail.model import Mailbox, ParsedMail
from postbay.outbound import wording
from postbay.outbound.addressing import Addresses
from postbay.outbound.compose import Letter
from postbay.outbound.drafts import Draft

_MAX_REFERENCES = 20
_WRITABLE_ID = re.compile(r"[!-;=?-~]{1,980}")


def letter_for(
    draft: Draft, addresses: Addresses, answered: ParsedMail | None, token: str, *, by_agent: bool
) -> Letter:
    sender = addresses.sender
    text, stray_subject = wording.without_subject_line(draft.content.body_text)
    home = Mailbox(with_token(addresses.home.mailbox.address, token), sender.mailbox.name)
    references = _references(answered) if answered else []
    return Letter(
        sender=sender.mailbox,
        to=addresses.to,
        cc=addresses.cc,
        reply_to=draft.reply_to or [home],
        subject=draft.subject or (wording.reply_subject(answered.subject) if answered else stray_subject),
        date=max(draft.scheduled_at or 0, clock.now()),
        message_id=f"{clock.new_id()}@{sender.domain.name}",
        in_reply_to=answered.message_id if answered and answered.message_id in references else None,
        references=references,
        by_agent=by_agent,
        text=text,
        html=wording.without_subject_markup(draft.content.body_html),
        files=draft.content.attachments,
    )


def _references(answered: ParsedMail) -> list[str]:
    """The root and the nearest ancestors (RFC 5322 §3.6.4)."""
    named = dict.fromkeys([*references_of(answered), answered.message_id or ""])
    ids = [one for one in named if _WRITABLE_ID.fullmatch(one)]
    return ids[:1] + ids[1:][1 - _MAX_REFERENCES :]
