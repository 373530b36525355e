"""The failed recipients in a delivery status report (RFC 3464), or in a mail server's prose."""

import re

from postbay.mail.bounce_status import failure, status_in
from postbay.mail.limits import MAX_BOUNCED_RECIPIENTS
from postbay.mail.model import BouncedRecipient

_REPORT_FIELD = re.compile(
    r"^(final-recipient|original-recipient|action|status|diagnostic-code)[ \t]*+:"
    r"(.*+(?:\n(?:[ \t]|[45]\d\d[ -]).*+)*+)|^\n",
    re.I | re.M,
)
_TYPE_PREFIX = re.compile(r"\s*[\w-]{1,40}\s*;")
_UNICODE_ESCAPE = re.compile(r"\\x\{([0-9A-Fa-f]{2,5})\}")
_SUCCESS = ("deliver", "relay", "expand")

_ADDRESS = re.compile(r"(?<![\w.+=%'-])\w[\w.+=%'-]{0,127}+@[\w-]{1,63}+(?:\.[\w-]{1,63}+){1,10}+")
# What stands before an address that is not a failed recipient.
_OTHER_ROLE = re.compile(
    r"(?:\b(?:from|sender|contact|reply-to|return-path|message-id|id|mailto|cc|subject)\b[^\n@]{0,20}"
    r"|(?:^|\n)[ \t]*to:[^\n@]*)\Z",
    re.I,
)
_RETURNED_MESSAGE = re.compile(
    r"^(?:(?:received|return-path|dkim-signature|x-received):"
    r"|[-= ]{0,80}+(?:original|returned|forwarded|undelivered) message(?: headers| follows)?[-=.: ]*$"
    r"|.{0,60}?(?:copy of (?:the|your) (?:original )?message|headers? of the original message))",
    re.I | re.M,
)
_DELAY = re.compile(
    r"delayed|\(delay\)|warning only|only a warning|will (?:be retried|retry|keep trying|continue)"
    r"|not yet been delivered|still (?:being retried|undelivered)|do not need to resend",
    re.I,
)
_GAVE_UP = re.compile(r"permanent(?:ly| error| failure| fatal)|given up|too long", re.I)
_MAX_PROSE_CHARS = 64 * 1024


def reported_failures(report: str) -> list[BouncedRecipient] | None:
    """None when the text names no recipient in the standard's way; empty when all went well."""
    groups = [group for group in _field_groups(report) if _recipient_of(group)]
    if not groups:
        return None
    failures = []
    for group in groups[:MAX_BOUNCED_RECIPIENTS]:
        action, status = group.get("action", "").lower(), group.get("status", "")
        if not action.startswith(_SUCCESS) and not status.startswith("2"):
            diagnostic = _without_type(group.get("diagnostic-code", "")) or status.partition(" ")[2].strip(
                "()"
            )
            failures.append(failure(_recipient_of(group), status_in(status), diagnostic, action == "delayed"))
    return failures


def _field_groups(report: str) -> list[dict[str, str]]:
    """A blank line starts the next recipient's fields. So does a repeated field, where that is missing."""
    groups: list[dict[str, str]] = [{}]
    for name, value in _REPORT_FIELD.findall(report):
        name = name.lower()
        if name in groups[-1] or (not name and len(groups[-1]) > 1 and _recipient_of(groups[-1])):
            groups.append({})
        if name:
            groups[-1][name] = value.strip()
    return groups


def _without_type(value: str) -> str:
    prefix = _TYPE_PREFIX.match(value)
    return value[prefix.end() if prefix else 0 :].strip()


def _recipient_of(group: dict[str, str]) -> str:
    """The address as the sender wrote it, if the report has it: forwarding may have led elsewhere."""
    values = [_without_type(group.get(name, "")) for name in ("original-recipient", "final-recipient")]
    value = next((value for value in values if "@" in value), values[1] or values[0])
    value = _UNICODE_ESCAPE.sub(_escaped_character, value)  # RFC 6533 section 3
    return " ".join(value.rpartition("<")[2].partition(">")[0].partition(" (")[0].split())


def _escaped_character(escape: re.Match[str]) -> str:
    character = chr(int(escape[1], 16))
    return character if character.isprintable() else ""


def split_off_returned_message(text: str) -> tuple[str, str]:
    """The server's own words, and its copy of the message."""
    found = _RETURNED_MESSAGE.search(text, 0, _MAX_PROSE_CHARS)
    while found and not _ADDRESS.search(text, 0, found.start()) and ":" not in found[0]:
        # "A copy of your message is attached" may come before the recipients.
        later = _RETURNED_MESSAGE.search(text, found.end(), min(found.end() + 2000, _MAX_PROSE_CHARS))
        if not later or not _ADDRESS.search(text, found.end(), later.start()):
            break
        found = later
    end = found.start() if found else _MAX_PROSE_CHARS
    return text[:end], text[end:] if found else text


def described_failures(prose: str, listed: list[str], others: set[str]) -> list[BouncedRecipient]:
    """`listed` are recipients known from a header; `others`, in lower case, are no recipients."""
    mentions = _mentions(prose, others)
    recipients = listed or [prose[start : start + len(key)] for key, start in mentions.items()]
    starts = sorted(mentions[key] for recipient in recipients if (key := recipient.lower()) in mentions)
    ends = dict(zip(starts, [*starts[1:], len(prose)], strict=False))
    is_delay = bool(_DELAY.search(prose)) and not _GAVE_UP.search(prose)
    failures = []
    for recipient in recipients[:MAX_BOUNCED_RECIPIENTS]:
        start = mentions.get(recipient.lower())
        after = "" if start is None else prose[start + len(recipient) : ends[start]].lstrip(' \t\n>":.,)')
        failures.append(_described_failure(recipient, after, prose, is_delay, len(recipients) == 1))
    return failures


def _described_failure(
    recipient: str, after: str, prose: str, is_delay: bool, alone: bool
) -> BouncedRecipient:
    """The reason follows the address, except where it comes first or is given once for all."""
    own = failure(recipient, None, after.strip("\n -=*<"), is_delay)
    if own.hard or status_in(own.diagnostic or "") or (not alone and len(after) > 20):
        return own
    shared = failure(recipient, status_in(prose[:4000]), prose, is_delay)
    says_more = shared.hard or not (shared.status or "").endswith(".0.0")
    return shared if says_more or not own.diagnostic else own


def _mentions(prose: str, others: set[str]) -> dict[str, int]:
    """Where each possible recipient is first named."""
    mentions: dict[str, int] = {}
    for found in _ADDRESS.finditer(prose):
        key, start = found[0].lower(), found.start()
        is_new = key not in mentions and key not in others and len(key) == len(found[0])
        if is_new and not _OTHER_ROLE.search(prose[max(start - 60, 0) : start]):
            mentions[key] = start
    return mentions
