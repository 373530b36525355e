"""The arguments of EHLO, MAIL and RCPT (RFC 5321 §4.1.2, RFC 6531 §3.3).

Each function takes text decoded with `surrogateescape`, and returns clean text or raises `Rejection`.
An address comes back as it was sent: nothing in it is decoded, unquoted or dropped.
"""

import re

from postbay.mail.domains import ascii_domain
from postbay.smtpd.replies import Rejection, Reply

MAX_ADDRESS_LENGTH = 1000  # RFC 5321 asks for 256, which forwarders' rewritten senders exceed
MAX_HELO_LENGTH = 255

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_NOT_UTF8 = re.compile(r"[\ud800-\udfff]")

# Beyond the RFC, because real senders do so: spaces after the colon, no angle brackets, dots
# anywhere in the local part. Possessive repeats keep the time linear.
_PATH = r"""
    [ ]*+ (?P<bracket> < )?+
    (?: @[^:<>" ]++: (?=[^>]) )?+  # a source route, to be ignored (RFC 5321 appendix C)
    (?P<address>
        (?: "(?:[^"\\]|\\.)*+" | [^ "(),:;<>@\[\\\]]++ )
        (?: @ (?: \[[0-9A-Za-z:.]++\] | (?P<domain> [^ <>@]++ ) ) )?+
    )?+
    (?(bracket) > )
    (?P<parameters> [ ].*+ )?+
"""
_MAIL = re.compile("FROM:" + _PATH, re.VERBOSE | re.IGNORECASE | re.ASCII)
_RCPT = re.compile("TO:" + _PATH, re.VERBOSE | re.IGNORECASE | re.ASCII)
_SIZE = re.compile(r"[0-9]{1,20}")  # RFC 1870 §3

# Microsoft 365 sends AUTH=, and others the parameters of DSN, although neither is advertised.
_IGNORED_ON_MAIL = frozenset({"SMTPUTF8", "AUTH", "RET", "ENVID"})
_IGNORED_ON_RCPT = frozenset({"NOTIFY", "ORCPT"})


def parse_helo(argument: str) -> str:
    """Any name without control characters will do: printers and desktops send all sorts."""
    if not argument or len(argument) > MAX_HELO_LENGTH or _CONTROL.search(argument):
        raise Rejection(Reply.BAD_HELO, f"cannot read the name {_shown(argument)}")
    return _NOT_UTF8.sub("\ufffd", argument)


def parse_mail(argument: str) -> tuple[str, int]:
    """The sender, empty for `<>`, and the size that it declares, or 0."""
    sender, parameters = _parse_path(_MAIL, argument, Reply.BAD_SENDER)
    size = 0
    for parameter in parameters:
        name, _, value = parameter.partition("=")
        if name == "SIZE":
            if not _SIZE.fullmatch(value):
                raise Rejection(Reply.BAD_SIZE, f"cannot read {_shown(parameter)}")
            size = int(value)
        elif name not in _IGNORED_ON_MAIL and parameter not in ("BODY=7BIT", "BODY=8BITMIME"):
            raise _unknown(parameter)
    return sender, size


def parse_rcpt(argument: str) -> str:
    """`local@domain`, or `postmaster`, the one recipient that needs no domain (RFC 5321 §4.5.1)."""
    recipient, parameters = _parse_path(_RCPT, argument, Reply.BAD_RECIPIENT)
    for parameter in parameters:
        if parameter.partition("=")[0] not in _IGNORED_ON_RCPT:
            raise _unknown(parameter)
    if "@" in recipient and not recipient.endswith('"'):
        return recipient
    if recipient.lower() == "postmaster":
        return "postmaster"
    raise Rejection(Reply.BAD_RECIPIENT, f"no domain in {_shown(argument)}")


def _parse_path(pattern: re.Pattern[str], argument: str, refusal: Reply) -> tuple[str, list[str]]:
    match = pattern.fullmatch(argument)
    if match and (argument.isprintable() or not (_CONTROL.search(argument) or _NOT_UTF8.search(argument))):
        bracket, address, domain, parameters = match.groups("")
        named = bracket or address
        if named and len(address) <= MAX_ADDRESS_LENGTH and (not domain or ascii_domain(domain)):
            return address, parameters.upper().split()
    raise Rejection(refusal, f"cannot read {_shown(argument)}")


def _unknown(parameter: str) -> Rejection:
    return Rejection(Reply.UNKNOWN_PARAMETER, f"unsupported parameter {_shown(parameter)}")


def _shown(text: str) -> str:
    return repr(text[:200])
