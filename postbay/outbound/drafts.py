"""What a caller asks to have sent, checked so that none of its text can become a header."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Self

import pybase64
from pydantic import AfterValidator, Field, model_validator

from postbay.inputs import Input
from postbay.mail.addresses import parse_addresses
from postbay.mail.domains import ascii_domain
from postbay.mail.limits import MAX_BODY_BYTES
from postbay.mail.model import Mailbox

MAX_RECIPIENTS = 100

_ATOM = r'[^\x00-\x20\x7f"(),.:;<>@\[\]\\]++'
_LOCAL_PART = re.compile(rf'{_ATOM}(?:\.{_ATOM})*+|"[ !#-;=?A-\[\]-~]++"')
_NAME_AND_ADDRESS = re.compile(r'(?:"(?:[^"\\]|\\.)*+"\s*+|[^<>@]*+)<([^<>]++)>')
_TOKEN = "[A-Za-z0-9_.+-]++"
_CONTENT_TYPE = re.compile(rf'{_TOKEN}/{_TOKEN}(?: *+; *+{_TOKEN}=(?:{_TOKEN}|"[ !#-<>-\[\]-~]*+"))*+')
_CONTENT_ID = re.compile("[A-Za-z0-9_.@+=$-]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def sendable(address: str) -> str | None:
    """As it is written in SMTP, with its domain in ASCII. None when it cannot be (RFC 5321 §4.1.2)."""
    local_part, _, domain = address.rpartition("@")
    name = ascii_domain(domain)
    if not (name and local_part.isprintable() and _LOCAL_PART.fullmatch(local_part)):
        return None
    spelled = f"{local_part}@{name}"
    # Some readers would decode an encoded word, and see another address.
    is_encoded = "=?" in local_part
    return spelled if len(spelled.encode()) <= 254 and not is_encoded else None


def read_mailbox(text: str) -> Mailbox:
    text = re.sub(r"\A(\S++) <\1>\Z", r"\1", text)  # some programs give the address as its own name
    named = _NAME_AND_ADDRESS.fullmatch(text)
    address = sendable(named[1].strip() if named else text)
    if address is None:
        raise ValueError(f"{text[:100]!r} is not one address; write a@example.com or Name <a@example.com>")
    name = text[: named.start(1) - 1].strip() if named else ""
    if name.startswith('"'):
        name = parse_addresses(text)[0].name or ""
    return Mailbox(address, name or None)


def _one_line(text: str) -> str:
    if _CONTROL.search(text := text.strip()):
        raise ValueError("must be one line, without control characters")
    return text


def _mailbox(text: str) -> str:
    read_mailbox(text)
    return text


def _content_type(text: str) -> str:
    if not _CONTENT_TYPE.fullmatch(text):
        raise ValueError("write it like application/pdf or text/calendar; method=REQUEST")
    return text


def _content_id(text: str) -> str:
    if not _CONTENT_ID.fullmatch(bare := text.removeprefix("<").removesuffix(">")):
        raise ValueError("write it like logo or logo@example.com")
    return bare


OneLine = Annotated[str, AfterValidator(_one_line)]
AddressText = Annotated[str, Field(max_length=500), AfterValidator(_one_line), AfterValidator(_mailbox)]
Body = Annotated[str, Field(max_length=MAX_BODY_BYTES)]


class FileToSend(Input):
    filename: Annotated[str, Field(min_length=1, max_length=255), AfterValidator(_one_line)]
    content_base64: str
    content_type: Annotated[str, Field(max_length=200), AfterValidator(_content_type)] | None = None
    """By default, from the file name."""
    content_id: Annotated[str, Field(max_length=200), AfterValidator(_content_id)] | None = None
    """Makes it a picture that the HTML shows as `cid:` and this."""

    def content(self) -> bytes:
        try:
            return pybase64.b64decode(self.content_base64, validate=True)
        except ValueError:  # it may be wrapped; looking for that first would take longer than decoding
            return pybase64.b64decode("".join(self.content_base64.split()), validate=True)

    @model_validator(mode="after")
    def _is_base64(self) -> Self:
        try:
            self.content()
        except ValueError:
            raise ValueError("content_base64 is not base64") from None
        return self


class Tag(Input):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,100}$")]
    value: Annotated[str, Field(max_length=256), AfterValidator(_one_line)] = ""


class AgentReply(Input):
    """An answer to an email."""

    body_text: Body | None = None
    body_html: Body | None = None
    attachments: Annotated[list[FileToSend], Field(max_length=100)] = Field(default=[])

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not ((self.body_text or "").strip() or (self.body_html or "").strip() or self.attachments):
            raise ValueError("give body_text, body_html or attachments")
        return self


@dataclass(slots=True)
class Draft:
    """What is None is ours to choose."""

    content: AgentReply
    sender: Mailbox | None = None
    to: list[Mailbox] | None = None
    cc: list[Mailbox] = field(default_factory=list)
    bcc: list[Mailbox] = field(default_factory=list)
    reply_to: list[Mailbox] = field(default_factory=list)
    subject: str | None = None
    tags: list[Tag] = field(default_factory=list)
    scheduled_at: int | None = None
    reply_all: bool = False
