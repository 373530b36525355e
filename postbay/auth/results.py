"""Verdicts on a message's sender. Result names are those of RFC 8601."""

from dataclasses import dataclass
from typing import Literal

SpfCode = Literal["pass", "fail", "softfail", "neutral", "none", "temperror", "permerror"]
DkimCode = Literal["pass", "fail", "policy", "neutral", "temperror", "permerror"]
DmarcCode = Literal["pass", "fail", "none", "temperror", "permerror"]
DmarcPolicy = Literal["none", "quarantine", "reject"]
ArcCode = Literal["pass", "fail", "none", "temperror"]


@dataclass(frozen=True, slots=True)
class SpfResult:
    result: SpfCode
    domain: str | None


@dataclass(frozen=True, slots=True)
class DkimResult:
    result: DkimCode
    domain: str | None
    selector: str | None
    aligned: bool
    reason: str | None = None  # why it did not pass, or why a pass does not vouch for the sender


@dataclass(frozen=True, slots=True)
class DmarcResult:
    result: DmarcCode
    policy: DmarcPolicy | None  # the one that applies, after sp, np and t
    domain: str | None


@dataclass(frozen=True, slots=True)
class ArcResult:
    result: ArcCode
    # The sealers, of a chain that passed, whose word that the From domain passed DMARC can be relied
    # on by someone who trusts them.
    vouched_by: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Verdict:
    spf: SpfResult
    dkim: tuple[DkimResult, ...]
    dmarc: DmarcResult
    arc: ArcResult
    sender_verified: bool
    # A failed or slow look-up, once answered, could change whether DMARC rejects the message...
    dmarc_undecided: bool = False
    # ...or could make sender_verified true.
    sender_undecided: bool = False
