"""What a test holds: where to send mail, and ways to read it."""

import asyncio
import re
import threading
import time
from collections.abc import Sequence
from email.message import EmailMessage
from email.policy import SMTP
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from postbay.client import Client, NoMail
from postbay.config.values import HostPort
from postbay.logs import printable
from postbay.testing import smtp
from postbay.views.email import Email, EmailSummary

Subject = str | re.Pattern[str] | None

_SECONDS = 10
_LISTED = 20
_SKIPPED_AT_ONCE = 100


class Inbox(NamedTuple):
    id: str
    address: str


class _Mailbox:
    def __init__(self, smtp_address: HostPort, client: Client) -> None:
        self.smtp_address = smtp_address
        self.smtp_host, self.smtp_port = smtp_address
        self.client = client
        self.url, self.key = client.url, client.key
        self._cursors: dict[str, str] = {}
        self._lock = threading.Lock()

    @cached_property
    def inbox(self) -> Inbox:
        """A fresh inbox, the same one each time."""
        return self.new_inbox()

    def new_inbox(self, **arguments: Any) -> Inbox:
        made = self.client.call("inboxes_create", **arguments)
        return Inbox(made["id"], made["address"])

    def send(
        self,
        message: EmailMessage | bytes,
        *,
        to: str | Sequence[str],
        mail_from: str = "customer@sender.example",
    ) -> str:
        """Delivers a message over SMTP, and returns the email's id."""
        raw = message if isinstance(message, bytes) else message.as_bytes(policy=SMTP)
        return smtp.send(self.smtp_address, raw, to=to, mail_from=mail_from)

    def emails(self, **filters: Any) -> list[EmailSummary]:
        """What has arrived so far, oldest first."""
        return list(self.client.emails(**{"sort": "received_at"} | filters))

    def clear(self) -> None:
        """Deletes all received mail, for tests that share a server."""
        for email in self.emails():
            self.client.call("emails_delete", id=email.id)

    def _wait_for(self, to: str | None, subject: Subject, timeout: float, filters: dict[str, Any]) -> Email:
        __tracebackhide__ = True
        wanted = {"to": to, "subject": subject, **filters}
        question = ", ".join(f"{name}={one!r}" for name, one in sorted(wanted.items()) if one is not None)
        deadline = time.monotonic() + timeout
        while True:
            since, left = self._cursors.get(question, "start"), max(0, deadline - time.monotonic())
            result = self.client.wait(to=to, since=since, timeout=left, **filters)
            if not result["email"]:
                raise NoMail(f"No email for wait_for({question}) within {timeout:g} s.\n{self._arrivals()}")
            email = Email.model_validate(result["email"])
            is_wanted = _matches(subject, email.subject)
            cursor = result["cursor"] if is_wanted else self._past_other_subjects(subject, result["cursor"])
            with self._lock:
                if self._cursors.get(question, "start") != since:
                    continue  # another task that waits for the same took this one
                self._cursors[question] = cursor
            if is_wanted:
                email.links = self.client.email(email.id, links="all").links or []
                return email

    def _past_other_subjects(self, subject: Subject, since: str) -> str:
        """A page of summaries costs little more than one whole email."""
        count = _SKIPPED_AT_ONCE
        while count:
            page = self.client.call("emails_list", since=since, limit=count)
            matches = [_matches(subject, item["subject"]) for item in page["items"]]
            if not any(matches):
                return str(page["cursor"])
            count = matches.index(True)
        return since

    def _arrivals(self) -> str:
        arrived = self.client.call("emails_list", limit=_LISTED)
        lines = [_describe(EmailSummary.model_validate(item)) for item in reversed(arrived["items"])]
        title = f"The last {_LISTED} that arrived:" if arrived["cursor"] else "What arrived:"
        report = [title, *lines] if lines else [f"Nothing arrived at {self.smtp_address}."]
        return "\n".join(map(printable, report + self._refusals()))

    def _refusals(self) -> list[str]:
        events = self.client.items("events_list", type="smtp.refused")
        refusals = [event["data"] for event in islice(events, _LISTED)]
        return [f"Refused over SMTP: {one.get('detail') or one['reason']}" for one in refusals]


class Postbay(_Mailbox):
    def wait_for(
        self, to: str | None = None, subject: Subject = None, *, timeout: float = _SECONDS, **filters: Any
    ) -> Email:
        """The first matching email, whether it has come or is still to come. Asked again, the next one.

        `subject` is a part of the subject, in any case, or a compiled pattern. Other keywords are the
        filters of `emails_wait`. Raises NoMail, which lists what did arrive.
        """
        __tracebackhide__ = True
        return self._wait_for(to, subject, timeout, filters)

    def for_asyncio(self) -> AsyncPostbay:
        return AsyncPostbay(self.smtp_address, self.client)


class AsyncPostbay(_Mailbox):
    async def wait_for(
        self, to: str | None = None, subject: Subject = None, *, timeout: float = _SECONDS, **filters: Any
    ) -> Email:
        """As `Postbay.wait_for`, leaving the loop free to run the code that sends."""
        __tracebackhide__ = True
        return await asyncio.to_thread(self._wait_for, to, subject, timeout, filters)


def _matches(wanted: Subject, subject: str | None) -> bool:
    if isinstance(wanted, re.Pattern):
        return bool(wanted.search(subject or ""))
    return (wanted or "").casefold() in (subject or "").casefold()


def _describe(email: EmailSummary) -> str:
    sender = email.sender.address if email.sender else "nobody"
    held = f" ({email.status}: {email.status_reason})" if email.status in ("received", "rejected") else ""
    return f"  to {', '.join(email.envelope.rcpt_to)} from {sender}: {email.subject!r}{held}"
