"""States, rules and verdicts in plain words. A tone is the name of a colour in the style sheet."""

from typing import NamedTuple

from postbay.views.email import Auth, Dkim, Dmarc, Spf


class Label(NamedTuple):
    text: str
    tone: str = "plain"


class Check(NamedTuple):
    name: str
    result: str
    tone: str
    account: str


EMAIL_STATES = {
    "processed": Label("Processed", "good"),
    "processing": Label("Processing", "busy"),
    "approved": Label("Approved", "busy"),
    "received": Label("Held", "warn"),
    "failed": Label("Failed", "bad"),
    "rejected": Label("Rejected", "bad"),
}
SENT_STATES = {
    "scheduled": Label("Scheduled", "busy"),
    "queued": Label("Queued", "busy"),
    "deferred": Label("Deferred", "warn"),
    "delivered": Label("Delivered", "good"),
    "bounced": Label("Bounced", "bad"),
    "canceled": Label("Canceled"),
    "gate_denied": Label("Not allowed", "bad"),
}
CONVERSATION_STATES = {
    "you": Label("Awaiting you"),
    "them": Label("Awaiting them"),
    "in_progress": Label("In progress", "busy"),
    "completed": Label("Completed", "good"),
    "failed": Label("Failed", "bad"),
    "skipped": Label("No agent"),
}
AGENT_STATES = {
    "idle": Label("Idle"),
    "working": Label("Working", "good"),
    "waiting": Label("Waiting", "busy"),
    "failing": Label("Failing", "bad"),
    "paused": Label("Paused", "warn"),
}
RECORDS = {"proof": "Ownership", "mx": "Receiving", "spf": "SPF", "dkim": "DKIM", "dmarc": "DMARC"}
SEEN = {True: Label("Seen", "good"), False: Label("Not seen", "warn"), None: Label("Not checked")}
POLICY_RULES = {
    "block": "Block list",
    "trusted_arc_sealers": "Trusted forwarders",
    "require_verified": "Verified senders only",
    "allow": "Allow list",
    "hold_for_review": "Held for review",
    "refuse_at_smtp": "Refused at SMTP",
}
DIRECTIONS = {"inbound": Label("Begun by them"), "outbound": Label("Begun by you")}
TABS = {"html": "HTML", "text": "Text", "headers": "Headers", "raw": "Raw", "details": "Details"}
REASONS = {
    "default": "No rule of the inbox stood in its way.",
    "trusted_network": "It came from a trusted network.",
    "block_list": "The sender is on this inbox's block list.",
    "require_verified": "This inbox takes mail from verified senders only.",
    "allow_list": "This inbox takes mail only from verified senders on its allow list.",
    "hold_for_review": "This inbox holds mail until a person approves it.",
    "dmarc_reject": "It may be forged: it failed DMARC, and its From domain wants such mail rejected.",
    "dmarc_quarantine": "It may be forged: it failed DMARC, and its From domain wants such mail set aside.",
    "review": "A person decided so.",
    "dns_retry": "A DNS look-up failed, and is being tried again.",
    "dns_temperror": "The sender could not be checked: DNS look-ups failed for an hour.",
}
EVENTS = {
    "email.received": Label("Received"),
    "email.held": Label("Held", "warn"),
    "email.approved": Label("Approved", "good"),
    "email.rejected": Label("Rejected", "bad"),
    "email.reprocessed": Label("Queued again", "busy"),
    "email.processed": Label("Processed", "good"),
    "email.failed": Label("Failed", "bad"),
    "job.claimed": Label("Taken by the agent", "busy"),
    "job.accepted": Label("The agent is working on it", "busy"),
    "job.retrying": Label("An attempt failed, and will be repeated", "warn"),
}
DONE = {
    "replied": "Reply queued",
    "deleted": "Deleted",
    "approved": "Approved",
    "rejected": "Rejected",
    "reprocessed": "Queued for the agent",
    "canceled": "Canceled",
    "created": "Created",
    "existing": "This inbox exists already",
    "saved": "Saved",
    "checked": "DNS checked",
    "revoked": "Key revoked",
}

_TONES = {"pass": "good", "fail": "bad", "none": "plain", "neutral": "plain"}
_SPF = {
    "pass": "{} allows the server that sent this.",
    "fail": "{} does not allow the server that sent this.",
    "softfail": "{} does not list the server that sent this, but does not forbid it outright.",
    "neutral": "{} says nothing for or against the server that sent this.",
    "none": "{} does not say which servers may send its mail.",
    "temperror": "The list of servers that may send for {} could not be looked up.",
    "permerror": "The list of servers that may send for {} is faulty.",
}
_DMARC = {
    "pass": "The mail comes from {}, the domain in From: SPF or DKIM passed for it.",
    "fail": "Neither SPF nor DKIM passed for {}, the domain in From.",
    "none": "{} publishes no policy on forged mail.",
    "temperror": "A DNS look-up failed, so the mail could not be checked against the policy of {}.",
    "permerror": "The From address, or the policy of {}, is faulty.",
}
_DMARC_WISHES = {
    "none": " The domain asks for no action.",
    "quarantine": " The domain asks that such mail be set aside.",
    "reject": " The domain asks that such mail be rejected.",
}
_ARC = {
    "pass": "It was forwarded, and the forwarders' seals are intact.",
    "fail": "It was forwarded, and a forwarder's seal is broken.",
    "temperror": "It was forwarded, and a forwarder's key could not be looked up.",
}


def event_label(event_type: str) -> Label:
    outcome = event_type.rpartition(".")[2]
    return EVENTS.get(event_type) or SENT_STATES.get(outcome) or Label(outcome.replace("_", " ").capitalize())


def checks(auth: Auth) -> list[Check]:
    accounts: list[tuple[str, str, str]] = [("SPF", auth.spf.result, _spf(auth.spf))]
    accounts += [("DKIM", one.result, _dkim(one)) for one in auth.dkim] or [
        ("DKIM", "none", "It is not signed.")
    ]
    accounts.append(("DMARC", auth.dmarc.result, _dmarc(auth.dmarc)))
    if auth.arc.result in _ARC:
        accounts.append(("ARC", auth.arc.result, _ARC[auth.arc.result]))
    return [Check(name, result, _TONES.get(result, "warn"), account) for name, result, account in accounts]


def _spf(spf: Spf) -> str:
    return _SPF[spf.result].format(spf.domain or "the sender's domain")


def _dkim(dkim: Dkim) -> str:
    signer, reason = dkim.domain or "an unnamed domain", f" ({dkim.reason})" if dkim.reason else ""
    if dkim.result == "temperror":
        return f"The key for the signature of {signer} could not be looked up."
    if dkim.result != "pass":
        return f"The signature in the name of {signer} does not count{reason}."
    vouches = "" if dkim.aligned and not reason else f", but that does not vouch for the From address{reason}"
    return f"{signer} signed it{vouches}."


def _dmarc(dmarc: Dmarc) -> str:
    wish = _DMARC_WISHES[dmarc.policy] if dmarc.result == "fail" and dmarc.policy else ""
    return _DMARC[dmarc.result].format(dmarc.domain or "the sender's domain") + wish
