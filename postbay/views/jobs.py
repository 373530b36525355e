"""Builds the view of a job. This runs for every email that has an agent, so it does nothing twice."""

import asyncio
import time
from collections import OrderedDict

from postbay.mail.headers import header_pairs
from postbay.mail.model import ParsedMail
from postbay.stages import next_stage
from postbay.storage import agent_mail
from postbay.storage.agent_mail import JobMail
from postbay.storage.jobs import Job
from postbay.storage.messages import Message
from postbay.storage.reader import open_small
from postbay.storage.store import Store
from postbay.views import conversations, emails
from postbay.views.emails import Fields
from postbay.views.job import JobView
from postbay.views.links import Links

_LINK_SECONDS = 3600
_CACHED_TEXTS = 1000
_SLICE_SECONDS = 0.01
_ASKING_AT_ONCE = 100  # for a slice, in each turn of the loop


def _read(parsed: ParsedMail) -> tuple[Fields, Fields]:
    """The body's part of the email's view, and of the conversation's."""
    body = emails.compact_body_of(parsed)
    return emails.read_fields(parsed, body, None), conversations.compact_text_fields(parsed, body)


class JobViews:
    def __init__(self, store: Store, links: Links) -> None:
        self._store = store
        self._links = links
        self._texts: OrderedDict[str, Fields] = OrderedDict()  # by SHA-256, so they never go stale
        self._next_read: tuple[list[int], asyncio.Task[dict[int, JobMail]]] | None = None
        self._busy_since: float | None = None
        self._turn = asyncio.Semaphore(_ASKING_AT_ONCE)

    async def mail(self, job: Job) -> JobMail | None:
        """None once the email is deleted. Jobs that ask together share one trip to the database."""
        if self._next_read is None:
            self._next_read = [], asyncio.create_task(self._read_together())
        keys, reading = self._next_read
        keys.append(job.message_key)
        return (await asyncio.shield(reading)).get(job.message_key)

    async def _read_together(self) -> dict[int, JobMail]:
        assert self._next_read
        (keys, _), self._next_read = self._next_read, None
        return await self._store.db.read(agent_mail.load, keys, conversations.COMPACT_MESSAGES)

    async def view(self, job: Job, mail: JobMail, base_url: str, key_id: str | None = None) -> JobView:
        """Its links end with the key `key_id`."""
        message = mail.message
        (read, text), headers = await self._read_mail(mail)
        self._remember(message, text)
        for attachment in read["attachments"]:
            attachment["url"], _ = self._links.issue(
                base_url, message.id, attachment["part_index"], seconds=_LINK_SECONDS, key_id=key_id
            )
        texts = await self._texts_of(mail.latest)
        await self._next_stage()
        data = {
            "email": emails.email_fields(message, headers, mail.replies) | read,
            "conversation": conversations.conversation_fields(mail.conversation, mail.latest, texts),
        }
        fields = {"id": job.public_id, "type": "email.approved", "timestamp": job.created_at}
        view = JobView.model_validate(fields | {"attempt": job.attempts, "data": data}, from_attributes=True)
        await self._next_stage()
        return view

    async def _read_mail(self, mail: JobMail) -> tuple[tuple[Fields, Fields], emails.Headers | None]:
        if not mail.small_blob:
            return await emails.read_message(self._store, mail.message, None, _read, with_headers=True)
        await self._next_stage()
        raw, parsed = open_small(mail.small_blob)
        headers = header_pairs(raw)
        await self._next_stage()
        return _read(parsed), headers

    async def _texts_of(self, shown: list[Message]) -> list[Fields]:
        texts = {one.sha256: self._texts[one.sha256] for one in shown if one.sha256 in self._texts}
        if missing := [one for one in shown if one.sha256 not in texts]:
            read = await self._store.reader.each(missing, conversations.compact_text_fields)
            texts |= {one.sha256: text for one, text in zip(missing, read, strict=True)}
        for message in shown:
            self._remember(message, texts[message.sha256])
        return [texts[one.sha256] for one in shown]

    def _remember(self, message: Message, text: Fields) -> None:
        self._texts[message.sha256] = text
        self._texts.move_to_end(message.sha256)
        if len(self._texts) > _CACHED_TEXTS:
            self._texts.popitem(last=False)

    async def _next_stage(self) -> None:
        """A hundred jobs wake at once. Spread over turns of the loop, they hold up no SMTP reply."""
        await next_stage()
        async with self._turn:
            while self._busy_since and time.monotonic() - self._busy_since > _SLICE_SECONDS:
                await asyncio.sleep(0)
        if self._busy_since is None:
            self._busy_since = time.monotonic()
            asyncio.get_running_loop().call_soon(self._end_slice)

    def _end_slice(self) -> None:
        self._busy_since = None
