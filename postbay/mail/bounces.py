"""The failed recipients in a delivery status report (RFC 3464), or in a mail server's prose."""

import re
from dataclasses import replace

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
_BARE_CLASSES = ("4.0.0", "5.0.0")
_SHORTEST_REASON = 20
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
            comment = status.partition(" ")[2].strip("()")
            diagnostic = _without_type(group.get("diagnostic-code", "")) or comment
            failed = failure(_recipient_of(group), status_in(status), diagnostic, action.startswith("delay"))
            failures.append(replace(failed, gave_up=action.startswith("fail")))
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


def without_returned_message(text: str) -> str:
    """The server's own words, before its copy of the message."""
    text = text[:_MAX_PROSE_CHARS]
    for found in _RETURNED_MESSAGE.finditer(text):
        # A copy may be announced before the recipients are named; a header field is the copy itself.
        if found[0].endswith(":") or text.find("@", 0, found.start()) >= 0:
            return text[: found.start()]
    return text


def described_failures(prose: str, listed: list[str], others: set[str]) -> list[BouncedRecipient]:
    """`listed` are recipients known from a header; `others`, in lower case, are no recipients."""
    mentions = _mentions(prose, others)
    recipients = listed or [prose[start : start + len(key)] for key, start in mentions.items()]
    starts = sorted(mentions[key] for recipient in recipients if (key := recipient.lower()) in mentions)
    ends = dict(zip(starts, [*starts[1:], len(prose)], strict=False))
    says_delay, says_gave_up = bool(_DELAY.search(prose)), bool(_GAVE_UP.search(prose))
    is_delay, gave_up = says_delay and not says_gave_up, says_gave_up and not says_delay
    shared = failure("", status_in(prose[:4000]), prose, is_delay)
    failures = []
    for recipient in recipients[:MAX_BOUNCED_RECIPIENTS]:
        start = mentions.get(recipient.lower())
        after = "" if start is None else prose[start + len(recipient) : ends[start]].lstrip(' \t\n>":.,)')
        own = failure(recipient, None, after.strip("\n -=*<"), is_delay)
        # The reason follows the address, except where it comes first or is given once for all.
        stands = _is_specific(own) or (len(recipients) > 1 and len(after) > _SHORTEST_REASON)
        if not stands and (_is_specific(shared) or not own.diagnostic):
            own = replace(shared, recipient=own.recipient)
        failures.append(replace(own, gave_up=gave_up))
    return failures


def _is_specific(failed: BouncedRecipient) -> bool:
    return failed.hard or status_in(failed.diagnostic or "") is not None or failed.status not in _BARE_CLASSES


def _mentions(prose: str, others: set[str]) -> dict[str, int]:
    """Where each possible recipient is first named."""
    mentions: dict[str, int] = {}
    for found in _ADDRESS.finditer(prose):
        key, start = found[0].lower(), found.start()
        is_new = key not in mentions and key not in others and len(key) == len(found[0])
        if is_new and not _OTHER_ROLE.search(prose[max(start - 60, 0) : start]):
            mentions[key] = start
    return mentions
