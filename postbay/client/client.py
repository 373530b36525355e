"""Any operation by its name, and typed methods for the everyday ones."""

from __future__ import annotations  # inspect.signature would evaluate names that are imported late

import json
import re
import time
from collections.abc import Iterator
from datetime import date
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from postbay.client.errors import NoMail, PostbayError, Unreachable
from postbay.client.table import Operation, operations

if TYPE_CHECKING:  # the models, TLS and HTTP are imported on first use, so that `postbay --help` is quick
    import ssl

    from pydantic import BaseModel

    from postbay.views.conversation import Conversation
    from postbay.views.email import Email, EmailSummary

Json = dict[str, Any]

_LONGEST_WAIT = 120


class Client:
    """`timeout` is how long the server may stay silent, beyond the longest wait that an operation allows."""

    def __init__(
        self,
        url: str,
        key: str,
        *,
        workspace: str | None = None,
        tls: ssl.SSLContext | None = None,
        timeout: float = 60,
    ) -> None:
        from postbay.client.transport import Transport

        self.url, self.key, self.workspace = url.rstrip("/"), key.strip(), workspace
        self.tls, self.timeout = tls, timeout
        self.headers = {"Authorization": f"Bearer {self.key}"}
        if workspace:
            self.headers["Postbay-Workspace"] = workspace
        if not all(value.isascii() and value.isprintable() for value in self.headers.values()):
            raise PostbayError("The key or the workspace holds a character that none can have.")
        self._transport = Transport(self.url, tls)

    def call(self, name: str, /, **arguments: Any) -> Json:
        """The operation's result; `{}` when it has none. Write `from_` for `from`."""
        operation = _operation(name)
        values = {argument.removesuffix("_"): value for argument, value in arguments.items()}
        may_wait = "timeout" in operation["arguments"]
        target, body = _request(name, operation, values)
        headers = self.headers | ({"Content-Type": "application/json"} if body else {})
        patience = self.timeout + (_LONGEST_WAIT if may_wait else 0)
        answer = b"".join(self._transport.exchange(operation["method"], target, headers, body, patience))
        try:
            result: Json = json.loads(answer or b"{}")
        except ValueError:
            raise Unreachable(f"The answer from {self.url} is not Postbay's: it is not JSON.") from None
        return result

    def call_as[Model: BaseModel](self, model: type[Model], name: str, /, **arguments: Any) -> Model:
        """The operation's result, as one of the models in `postbay.views`."""
        return model.model_validate(self.call(name, **arguments))

    def pages(self, name: str, /, **arguments: Any) -> Iterator[Json]:
        """Each page of a list, fetched when it is needed. `limit` is the size of a page."""
        takes = _operation(name)["arguments"]
        if "limit" in takes and "maximum" in takes["limit"]:
            arguments.setdefault("limit", int(takes["limit"]["maximum"]))
        while True:
            page = self.call(name, **arguments)
            yield page
            if (
                not page["items"] or page.get("has_more") is False
            ):  # a list that follows new mail always has a cursor
                return
            if page.get("cursor"):
                arguments["cursor"] = page["cursor"]
                if "timeout" in takes:
                    arguments["timeout"] = 0
            elif (seen := arguments.get("offset", 0) + len(page["items"])) < page.get("total", 0):
                arguments["offset"] = seen
            else:
                return

    def items(self, name: str, /, **arguments: Any) -> Iterator[Json]:
        return (item for page in self.pages(name, **arguments) for item in page["items"])

    def emails(self, **filters: Any) -> Iterator[EmailSummary]:
        """Every email that matches, newest first. Takes the arguments of `emails_search`."""
        from postbay.views.email import EmailSummary

        return map(EmailSummary.model_validate, self.items("emails_search", **filters))

    def email(self, id: str, **options: Any) -> Email:
        from postbay.views.email import Email

        return self.call_as(Email, "emails_get", id=id, **options)

    def conversation(self, id: str, **options: Any) -> Conversation:
        from postbay.views.conversation import Conversation

        return self.call_as(Conversation, "conversations_get", id=id, **options)

    def wait(self, *, timeout: float = 25, **filters: Any) -> Json:
        """`emails_wait`, for any length of time."""
        deadline = time.monotonic() + timeout
        while True:
            left = max(0, deadline - time.monotonic())
            result = self.call("emails_wait", timeout=min(left, _LONGEST_WAIT), **filters)
            if result["email"] or left <= _LONGEST_WAIT:
                return result
            filters["since"] = result["cursor"]

    def wait_for(self, *, timeout: float = 25, **filters: Any) -> Email:
        """The email that `emails_wait` finds. Raises NoMail when none comes."""
        from postbay.views.email import Email

        result = self.wait(timeout=timeout, **filters)
        if not result["email"]:
            held = f" Held or rejected: {len(result['held'])}." if result.get("held") else ""
            raise NoMail(f"No email matched {filters} within {timeout:g} s.{held}")
        return Email.model_validate(result["email"])

    def download(self, link: str) -> Iterator[bytes]:
        """The file behind a link from this server, in pieces."""
        # The link may name a public host that this machine cannot reach.
        path = "/" + "/".join(link.split("/")[-2:])
        return self._transport.exchange("GET", path, {}, None, self.timeout)

    def eml(self, id: str) -> bytes:
        """The message, exactly as it was received."""
        return b"".join(self.download(self.call("emails_download_eml", id=id)["url"]))

    def attachment(self, id: str, part_index: int, **options: Any) -> bytes:
        link = self.call("attachments_link", id=id, part_index=part_index, **options)
        return b"".join(self.download(link["url"]))


def _operation(name: str) -> Operation:
    if name not in operations():
        raise PostbayError(f"There is no operation {name!r}. There are: {', '.join(operations())}.")
    return operations()[name]


def _request(name: str, operation: Operation, values: Json) -> tuple[str, bytes | None]:
    def fill(place: re.Match[str]) -> str:
        if values.get(place[1]) in (None, ""):
            raise PostbayError(f"{name} needs `{place[1]}`.")
        return quote(_text(values.pop(place[1])), safe="", errors="replace")

    path = re.sub(r"{(\w+)}", fill, operation["path"])
    if operation["method"] in ("POST", "PATCH"):
        return path, json.dumps(values, default=_text).encode()
    given = {argument: _text(value) for argument, value in values.items() if value is not None}
    return (f"{path}?{urlencode(given, errors='replace')}" if given else path), None


def _text(value: object) -> str:
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, bytes):
        raise PostbayError("An argument cannot be bytes. For a file, use postbay.client.attachment().")
    if isinstance(value, list | tuple):
        return ",".join(map(_text, value))
    return value.isoformat() if isinstance(value, date) else str(value)
