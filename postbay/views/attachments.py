"""An attachment's bytes, and its text."""

from postbay.errors import RequestError
from postbay.mail.attachments import attachment_chunks
from postbay.mail.model import Attachment
from postbay.mail.reading.documents import DocumentReader, Kind
from postbay.storage.messages import Message
from postbay.storage.reader import Reader, off_loop

_MAX_CACHED_CHARS = 10_000_000
_MAX_CACHED_TEXTS = 100


class AttachmentReader:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._documents = DocumentReader()
        # So that paging through a PDF reads it once.
        self._texts: dict[tuple[str, Kind, str | None], str] = {}

    async def find(self, message: Message, part_index: int) -> Attachment:
        attachments = (await self._reader.parsed(message)).attachments
        if part_index >= len(attachments):
            count = len(attachments)
            raise RequestError(
                404, "not_found", f"No such attachment: this email has {count}, counted from 0."
            )
        return attachments[part_index]

    async def content(self, message: Message, attachment: Attachment) -> bytes:
        async with self._reader.raw(message) as raw:
            return await off_loop(attachment.size_bytes, lambda: b"".join(attachment_chunks(raw, attachment)))

    async def text(self, message: Message, attachment: Attachment, kind: Kind) -> str:
        """Raises Unreadable."""
        key = (attachment.sha256, kind, attachment.charset)
        if (text := self._texts.get(key)) is None:
            text = await self._documents.text(
                await self.content(message, attachment), kind, attachment.charset
            )
            if (
                len(self._texts) >= _MAX_CACHED_TEXTS
                or sum(map(len, self._texts.values())) > _MAX_CACHED_CHARS
            ):
                self._texts.clear()
            self._texts[key] = text
        return text
