"""One connected client: who it is, what it is sending, and how much patience is left for it."""

import errno
import logging
from time import monotonic

from postbay.config.smtp import SmtpSettings
from postbay.errors import StorageFull, StorageUnavailable
from postbay.inbound.envelope import Envelope, Refused
from postbay.inbound.intake import Intake
from postbay.smtpd.replies import Rejection, Reply
from postbay.smtpd.wire import Wire

log = logging.getLogger(__name__)


class Client:
    def __init__(self, wire: Wire, intake: Intake, settings: SmtpSettings) -> None:
        self.wire = wire
        self.envelope = Envelope(client_ip=None, helo=None, tls=False)
        self.has_sender = False  # the envelope cannot tell, as the null sender is empty
        self.sending = False  # from 354 to the reply to the final dot
        self._intake = intake
        self._settings = settings
        self._leaving = self._hang_up_noted = False
        self.renew_allowances()

    def renew_allowances(self) -> None:
        """A stored message shows that this is a real sender, who may go on for as long as it has mail."""
        self._commands = self._errors = self._refused_recipients = 0
        self._began_at = monotonic()

    def begin_message(self) -> None:
        self.sending = True
        self._began_at = monotonic()

    def end_transaction(self) -> None:
        # A new envelope, as the intake may still hold the old one.
        self.envelope = Envelope(self.envelope.client_ip, self.envelope.helo, self.envelope.tls)
        self.has_sender = self.sending = False
        if self._leaving:
            self.leave()

    def reply(self, text: str) -> None:
        self.wire.send(text)
        self._commands += 1
        if text.startswith(("50", "555")):
            self._errors += 1
            if self._errors >= self._settings.max_errors:
                self.hang_up(Reply.TOO_MANY_ERRORS, "reached smtp.max_errors")
        if self._commands > self._settings.max_commands:
            self.hang_up(Reply.TOO_MANY_COMMANDS, "reached smtp.max_commands")

    def refuse(self, error: Exception, recipient: str | None = None) -> None:
        reply, detail = _explain(error)
        self._note(reply, detail, recipient)
        self.reply(reply)
        if recipient and reply.startswith("5"):
            self._refused_recipients += 1
            if self._refused_recipients >= self._settings.max_refused_recipients:
                self.hang_up(Reply.TOO_MANY_REFUSED_RECIPIENTS, "reached smtp.max_refused_recipients")

    def hang_up(self, reply: Reply, detail: str | None = None) -> None:
        """Without `detail` nothing is being refused, and nothing is recorded."""
        self.wire.send(reply)
        self.wire.close()
        if detail and not self._hang_up_noted:
            self._hang_up_noted = True
            self._note(reply, detail)

    def leave(self) -> None:
        """The server is stopping: hang up now, or after the message that is arriving."""
        self._leaving = True
        if not self.sending:
            self.hang_up(Reply.SHUTTING_DOWN, "the server is stopping" if self.has_sender else None)

    def enforce_timeouts(self, now: float) -> None:
        """For a client that we are waiting for."""
        if now - self.wire.active_at > self._settings.idle_timeout:
            self.hang_up(Reply.IDLE_TIMEOUT, "reached smtp.idle_timeout" if self.has_sender else None)
        elif now - self._began_at > self._settings.total_timeout:
            self.hang_up(Reply.TOTAL_TIMEOUT, "reached smtp.total_timeout")

    def _note(self, reply: Reply, detail: str, recipient: str | None = None) -> None:
        self._intake.note_refusal(
            self.envelope, recipient=recipient, reason=reply.name.lower(), reply=reply.value, detail=detail
        )


def _explain(error: Exception) -> tuple[Reply, str]:
    if isinstance(error, Rejection):
        return error.reply, error.detail
    if isinstance(error, Refused):
        return Reply[error.reason.upper()], error.detail
    if isinstance(error, OSError):
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        return Reply.DISK_FULL if full else Reply.LOCAL_ERROR, str(error)
    if isinstance(error, StorageUnavailable):
        return Reply.DISK_FULL if isinstance(error, StorageFull) else Reply.LOCAL_ERROR, str(error)
    log.error("Unexpected failure while receiving mail", exc_info=error)
    return Reply.LOCAL_ERROR, f"{type(error).__name__}: {error}"
