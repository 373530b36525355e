"""What a failure report says about one recipient: its status (RFC 3463), and whether it is hard."""

import re

from postbay.mail.limits import MAX_VALUE_CHARS
from postbay.mail.model import BouncedRecipient
from postbay.mail.words import one_line

_STATUS = re.compile(r"(?<![\w.])[45]\.[0-7]\.\d{1,3}(?!\.?\d)", re.A)
_REPLY_CODE = re.compile(r"(?<![\w.=/-])([45])[0-5]\d(?=[ :-])", re.A)

# No such mailbox, no such domain, bad syntax, moved, null MX, no route to the domain.
_BAD_ADDRESS_STATUSES = ("5.1.1", "5.1.2", "5.1.3", "5.1.6", "5.1.10", "5.4.4")
_WHO = r"(?:user|recipient|mailbox|account|address|addressee|alias|domain|host|local.part)"
_BAD_ADDRESS = re.compile(
    rf"\b(?:unknown|invalid|no such|bad|non-?existent|unroute?able|illegal|inactive) (?:\w+ ){{0,2}}{_WHO}"
    rf"|\b{_WHO}\b.{{0,80}}?(?:unknown|not found|n.t (?:be )?found|not be found|n[o'’]t exist|not listed"
    r"|not recogni[sz]ed|not known|not reachable|disabled|deactivated|no longer|n.t have an? \S+ account)"
    r"|no mailbox|not a valid (?:mailbox|user|recipient)|recipnotfound|recipientnotfound|nxdomain|null mx"
    r"|nosuchuser"
    r"|mailbox (?:is )?(?:unavailable|not available)|5\.1\.0 address rejected"
)
# The address may be good: the trouble is with the mailbox's room, the message or its sender.
_OTHER_CAUSE = re.compile(
    r"\bfull\b|quota|too (?:large|big)|size limit|spam|blocked|bl[ao]ck ?list|policy|preferences|reputation"
    r"|sender (?:address|domain|verif)|(?:of|unknown|invalid|bad) sender|client host|reverse dns|helo\b"
    r"|authenticat|dmarc|\bspf\b|try again$|try again later"
)
# The delivery program was handed the message, so the address exists, whatever status its failure maps to.
_CANNOT_WRITE = re.compile(r"(?:n[o'’]t|unable to|failed to) (?:create|write|append|lock)\b|error writing")


def status_in(text: str) -> str | None:
    """The first status that says more than its class, else the first."""
    statuses: list[str] = _STATUS.findall(text)
    return min(statuses, key=lambda status: status.endswith(".0"), default=None)


def failure(recipient: str, declared: str | None, diagnostic: str, is_delay: bool) -> BouncedRecipient:
    """Hard means that the address itself is bad, so that writing to it again is pointless."""
    diagnostic = one_line(" ".join(diagnostic[: 2 * MAX_VALUE_CHARS].split()))[:MAX_VALUE_CHARS]
    status = _best_status(declared, diagnostic, is_delay)
    return BouncedRecipient(
        recipient[:MAX_VALUE_CHARS], status, _is_hard(status, diagnostic), diagnostic or None
    )


def _best_status(declared: str | None, diagnostic: str, is_delay: bool) -> str:
    if declared and not declared.endswith(".0.0"):
        return declared
    # Many servers declare only the class, and quote the remote server's own status.
    quoted = status_in(diagnostic)
    if quoted and (not declared or quoted[0] == declared[0]):
        return quoted
    reply = _REPLY_CODE.search(diagnostic)
    return declared or f"{4 if is_delay else reply[1] if reply else 5}.0.0"


def _is_hard(status: str, diagnostic: str) -> bool:
    if status[0] != "5" or status in ("5.1.7", "5.1.8", "5.2.2", "5.2.3"):
        return False
    words = " ".join(word for word in diagnostic.lower().split() if "@" not in word and "//" not in word)
    if _CANNOT_WRITE.search(words):
        return False
    if status in _BAD_ADDRESS_STATUSES:
        return "preferences" not in words and "quota" not in words
    # Some servers open every diagnostic with this, whatever the cause.
    words = words.replace("unknown address error", "")
    return bool(_BAD_ADDRESS.search(words)) and not _OTHER_CAUSE.search(words)
