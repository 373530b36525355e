"""aiosmtpd's command loop, run over a `Wire`. Every use of its private parts is in this file."""

import asyncio
import logging
from collections import defaultdict
from typing import Any, AnyStr, cast

from aiosmtpd.smtp import SMTP

from postbay.smtpd.client import Client
from postbay.smtpd.replies import Rejection, Reply

MAX_COMMAND_LENGTH = 4096

_COMMAND_METHODS = tuple(name for name in dir(SMTP) if name.startswith("smtp_"))


def silence_aiosmtpd() -> None:
    """It logs every command, passwords among them, and warns of every unknown one."""
    for name in ("mail.log", "mail.debug"):
        logging.getLogger(name).setLevel(logging.ERROR)


class Dispatcher(SMTP):
    """Calls the subclass's `smtp_VERB` method for each command."""

    command_size_limit = MAX_COMMAND_LENGTH

    def __init__(self, client: Client, hostname: str) -> None:
        self.client = client
        # The inherited table is shared by all connections.
        self.command_size_limits = defaultdict(lambda: MAX_COMMAND_LENGTH)
        loop = asyncio.get_running_loop()
        super().__init__(self, hostname=hostname, ident="ESMTP Postbay", enable_SMTPUTF8=True, loop=loop)
        self.session = self._create_session()
        self.transport = self._reader = self._writer = cast(Any, client.wire)
        # A PROXY v2 header reads as two empty lines and a NUL.
        self._smtp_methods.update(dict.fromkeys(("PROXY", "\0"), self._refuse_proxy))
        self._smtp_methods.update(dict.fromkeys(("GET", "POST", "PUT", "CONNECT"), self._refuse_http))

    def __dir__(self) -> tuple[str, ...]:
        # SMTP.__init__ inspects every attribute three times, which would be most of a connection's cost.
        return _COMMAND_METHODS

    async def run(self) -> None:
        """Greet the client and serve it. Ends with ConnectionResetError."""
        await self._handle_client()

    async def push(self, status: AnyStr) -> None:
        """Puts what the command loop itself says into our words."""
        text = str(status)
        if text.startswith("220 "):
            self.client.wire.send(text)
        elif text == "500 Command line too long":
            self.client.reply(Reply.LINE_TOO_LONG)
        elif text.startswith(("500 Error: bad syntax", "500 Error: command")):
            self.client.reply(Reply.UNKNOWN_COMMAND)
        elif text.startswith("502 "):
            self.client.hang_up(Reply.TOO_MANY_ERRORS, "sent too many unknown commands")
        elif text:  # handle_exception itself failed, and the loop's 500 would bounce the mail
            self.client.hang_up(Reply.LOCAL_ERROR)

    async def handle_exception(self, error: Exception) -> str:
        if isinstance(error, Rejection) and error.reply is Reply.ENDLESS_LINE:
            self.client.hang_up(error.reply, error.detail)
        else:
            self.client.refuse(error)
        return ""

    def _reset_timeout(self, duration: float | None = None) -> None:
        """One sweep in the listener stands in for a timer per command."""

    async def _refuse_proxy(self, argument: str | None) -> None:
        self.client.hang_up(Reply.UNTRUSTED_PROXY, "sent a PROXY header but is not in smtp.trusted_proxies")

    async def _refuse_http(self, argument: str | None) -> None:
        # A web page can make a browser post SMTP commands to this port, from a trusted network.
        self.client.hang_up(Reply.NOT_SMTP, "sent an HTTP request; the API is at http.listen")
