"""A message on its way from the socket to the spool, within the limits on size and on bytes in flight."""

from time import monotonic

from postbay.config.smtp import SmtpSettings
from postbay.smtpd.data import DataReader
from postbay.smtpd.replies import Rejection, Reply
from postbay.smtpd.wire import Wire
from postbay.storage.spool import Spool

SLOW_AFTER_SECONDS = 30


def too_large(size: int, limit: int) -> Rejection:
    return Rejection(Reply.MESSAGE_TOO_LARGE, f"at least {size} bytes, and smtp.max_message_size is {limit}")


class Budget:
    """Bytes that all transfers share.

    When they run out, a message that has been arriving for `patience` seconds gives up its share to a
    newer one, so that senders who never finish cannot keep everyone else out.
    """

    def __init__(self, limit: int, setting: str, patience: float) -> None:
        self._free = limit
        self._patience = patience
        self._setting = setting
        self._shares: dict[Transfer, int] = {}  # oldest first

    def take(self, transfer: Transfer, size: int) -> None:
        while size > self._free:
            rejection = Rejection(Reply.TOO_MUCH_IN_FLIGHT, f"reached {self._setting}")
            oldest = next((other for other in self._shares if other.arriving), transfer)
            if oldest is transfer or monotonic() - oldest.began_at < self._patience:
                raise rejection
            oldest.fail(rejection)
        self._free -= size
        self._shares[transfer] = self._shares.get(transfer, 0) + size

    def give_back(self, transfer: Transfer) -> None:
        self._free += self._shares.pop(transfer, 0)


class Room:
    """What one listener has for the messages that are arriving."""

    def __init__(self, settings: SmtpSettings) -> None:
        self.max_message_size = int(settings.max_message_size)
        self.total = Budget(int(settings.max_bytes_in_flight), "smtp.max_bytes_in_flight", SLOW_AFTER_SECONDS)
        # A real message is in memory for moments, so the oldest one there has stalled.
        self.memory = Budget(int(settings.max_memory_in_flight), "smtp.max_memory_in_flight", 0)


class Transfer:
    def __init__(self, spool: Spool, room: Room) -> None:
        self.arriving = True
        self.began_at = monotonic()
        self.failure: Exception | None = None
        self._spool = spool
        self._room = room

    async def read(self, wire: Wire) -> None:
        """Read to the final dot even after a failure: SMTP has no way to refuse any sooner."""
        reader = DataReader()
        try:
            while (rest := self._keep(*reader.feed(await wire.read()))) is None:
                pass
        except BaseException:
            self._spool.discard()
            raise
        self.arriving = False
        wire.unread(rest)

    def fail(self, failure: Exception) -> None:
        self.failure = failure.with_traceback(None)  # its frames hold a chunk of the message
        self.release()
        self._spool.discard()

    def release(self) -> None:
        self._room.total.give_back(self)
        self._room.memory.give_back(self)

    def _keep(self, content: bytes, rest: bytes | None) -> bytes | None:
        if content and self.failure is None:
            try:
                self._write(content)
            except (Rejection, OSError) as failure:
                self.fail(failure)
        return rest

    def _write(self, content: bytes) -> None:
        size = self._spool.size + len(content)
        if size > self._room.max_message_size:
            raise too_large(size, self._room.max_message_size)
        self._room.total.take(self, len(content))
        self._spool.write(content)
        if self._spool.path is None:
            self._room.memory.take(self, len(content))
        else:
            self._room.memory.give_back(self)
