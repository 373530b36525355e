"""The SMTP commands (RFC 5321 §4.1). A command that raises is refused, with the reply that fits the error."""

# ruff: noqa: N802 - aiosmtpd finds commands by the name smtp_VERB

from dataclasses import dataclass

from postbay.config.smtp import SmtpSettings
from postbay.inbound.intake import Intake
from postbay.smtpd.arguments import parse_helo, parse_mail, parse_rcpt
from postbay.smtpd.client import Client
from postbay.smtpd.dispatcher import Dispatcher
from postbay.smtpd.replies import Rejection, Reply
from postbay.smtpd.transfer import Room, Transfer, too_large
from postbay.tls import Certificate

_EXTENSIONS = ("PIPELINING", "8BITMIME", "SMTPUTF8", "ENHANCEDSTATUSCODES")
_MAX_RECIPIENT_TEXT = 100_000  # or very long addresses would let each connection hold megabytes
_AUTH_PROMPTS = {"PLAIN": [Reply.ASK_CREDENTIALS], "LOGIN": [Reply.ASK_USERNAME, Reply.ASK_PASSWORD]}


@dataclass(frozen=True, slots=True)
class Service:
    """What all the dialogues of one listener share."""

    intake: Intake
    hostname: str
    settings: SmtpSettings
    room: Room
    certificate: Certificate | None  # None: no STARTTLS
    accepts_any_auth: bool


class Dialogue(Dispatcher):
    def __init__(self, client: Client, service: Service) -> None:
        super().__init__(client, service.hostname)
        self._service = service

    async def smtp_HELO(self, hostname: str | None) -> None:
        self._greeted_as(parse_helo(hostname or ""))
        self.client.reply(f"250 {self.hostname}")

    async def smtp_EHLO(self, hostname: str | None) -> None:
        self._greeted_as(parse_helo(hostname or ""))
        lines = [self.hostname, f"SIZE {self._service.room.max_message_size}"]
        if self._service.certificate and not self.client.envelope.tls:
            lines.append("STARTTLS")
        if self._service.accepts_any_auth:
            lines.append(f"AUTH {' '.join(_AUTH_PROMPTS)}")
        *lines, last = *lines, *_EXTENSIONS
        self.client.reply("".join(f"250-{line}\r\n" for line in lines) + f"250 {last}")

    async def smtp_STARTTLS(self, arg: str | None) -> None:
        client = self.client
        if self._service.certificate is None:
            client.reply(Reply.NOT_IMPLEMENTED)
        elif client.envelope.tls:
            client.reply(Reply.TLS_ALREADY_ACTIVE)
        elif arg:
            client.reply(Reply.NO_ARGUMENT_ALLOWED)
        else:
            await self._start_tls(self._service.certificate)

    async def smtp_AUTH(self, arg: str | None) -> None:
        """Capture mode only: applications under test log in, and nobody looks at their credentials."""
        mechanism, _, initial_response = (arg or "").partition(" ")
        prompts = _AUTH_PROMPTS.get(mechanism.upper())
        if not self._service.accepts_any_auth:
            self.client.reply(Reply.NOT_IMPLEMENTED)
        elif prompts is None:
            self.client.reply(Reply.UNKNOWN_MECHANISM)
        else:
            self.client.reply(await self._prompt(prompts[1:] if initial_response else prompts))

    async def smtp_MAIL(self, arg: str | None) -> None:
        client = self.client
        if client.envelope.helo is None:
            client.refuse(Rejection(Reply.HELO_FIRST, "sent MAIL before EHLO"))
        elif client.has_sender:
            client.reply(Reply.SENDER_ALREADY_GIVEN)
        else:
            self._take_sender(*parse_mail(arg or ""))

    async def smtp_RCPT(self, arg: str | None) -> None:
        client, envelope = self.client, self.client.envelope
        if not client.has_sender:
            client.reply(Reply.MAIL_FIRST)
            return
        recipient = parse_rcpt(arg or "")
        try:
            limit = self._service.settings.max_recipients
            if len(envelope.rcpt_to) >= limit or sum(map(len, envelope.rcpt_to)) > _MAX_RECIPIENT_TEXT:
                raise Rejection(
                    Reply.TOO_MANY_RECIPIENTS,
                    f"already has {len(envelope.rcpt_to)}; smtp.max_recipients is {limit}",
                )
            await self._service.intake.check_recipient(envelope, recipient)
        except Exception as error:
            client.refuse(error, recipient)
        else:
            if recipient not in envelope.rcpt_to:
                envelope.rcpt_to.append(recipient)
            client.reply(Reply.RECIPIENT_OK)

    async def smtp_DATA(self, arg: str | None) -> None:
        client = self.client
        if not client.has_sender:
            client.reply(Reply.MAIL_FIRST)
        elif not client.envelope.rcpt_to:
            client.reply(Reply.NO_RECIPIENTS)
        elif arg:
            client.reply(Reply.NO_ARGUMENT_ALLOWED)
        else:
            await self._take_message()
            client.end_transaction()

    async def smtp_RSET(self, arg: str | None) -> None:
        self.client.end_transaction()
        self.client.reply(Reply.OK)

    async def smtp_NOOP(self, arg: str | None) -> None:
        self.client.reply(Reply.OK)

    async def smtp_VRFY(self, arg: str | None) -> None:
        self.client.reply(Reply.NOT_VERIFIED)

    async def smtp_EXPN(self, arg: str | None) -> None:
        self.client.reply(Reply.NOT_IMPLEMENTED)

    async def smtp_HELP(self, arg: str | None) -> None:
        self.client.reply(Reply.HELP)

    async def smtp_QUIT(self, arg: str | None) -> None:
        self.client.hang_up(Reply.BYE)

    def _greeted_as(self, name: str | None) -> None:
        self.client.end_transaction()
        self.client.envelope.helo = name

    async def _start_tls(self, certificate: Certificate) -> None:
        self.client.reply(Reply.READY_FOR_TLS)
        try:
            await self.client.wire.start_tls(certificate.context())
        except OSError as error:
            self.client.wire.close()  # nothing can be said to it now, in the clear or otherwise
            self.client.hang_up(Reply.TLS_FAILED, str(error) or "the client hung up")
        else:
            self._greeted_as(None)  # RFC 3207 §4.2: forget what was said in the clear
            self.client.envelope.tls = True

    async def _prompt(self, prompts: list[Reply]) -> Reply:
        for prompt in prompts:
            self.client.reply(prompt)
            if (await self.client.wire.readuntil()).strip() == b"*":  # RFC 4954 §4
                return Reply.AUTH_CANCELLED
        return Reply.AUTHENTICATED

    def _take_sender(self, sender: str, declared_size: int) -> None:
        client, limit = self.client, self._service.room.max_message_size
        client.envelope.mail_from = sender
        if declared_size > limit:
            client.refuse(too_large(declared_size, limit))
            client.end_transaction()
        else:
            client.has_sender = True
            client.reply(Reply.SENDER_OK)

    async def _take_message(self) -> None:
        client, intake = self.client, self._service.intake
        spool = intake.new_spool()
        transfer = Transfer(spool, self._service.room)
        client.begin_message()
        client.reply(Reply.SEND_MESSAGE)
        try:
            await transfer.read(client.wire)
            if transfer.failure:
                raise transfer.failure
            stored = Reply.STORED.format(id=(await intake.receive(client.envelope, spool))[0])
        except Exception as error:
            if transfer.arriving and isinstance(error, ConnectionResetError):
                client.hang_up(Reply.CUT_SHORT, "the client hung up")
            else:
                client.refuse(error)
            if transfer.arriving:  # there is no telling where the message ends and commands begin
                client.wire.close()
        else:
            client.renew_allowances()
            client.reply(stored)
        finally:
            transfer.release()
