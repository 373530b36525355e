"""DMARC records, and the tree walk that finds them (RFC 9989 §4.7, §4.10)."""

import re
from dataclasses import dataclass
from functools import lru_cache

from postbay.auth.answers import Answers
from postbay.auth.results import DmarcPolicy
from postbay.auth.suffixes import registered_domain

POLICIES: tuple[DmarcPolicy, ...] = ("none", "quarantine", "reject")  # from mild to strict

_VERSION = re.compile(r"\s*v\s*=\s*DMARC1(?:[;\s]|$)", re.IGNORECASE)
_MAX_RECORD_LENGTH = 4096
_MAX_PARENT_LABELS = 7


@dataclass(frozen=True, slots=True)
class Record:
    policy: DmarcPolicy
    subdomain_policy: DmarcPolicy
    nonexistent_policy: DmarcPolicy
    strict_dkim: bool
    strict_spf: bool
    psd: str | None


@dataclass(frozen=True, slots=True)
class Organization:
    domain: str
    record: Record | None  # its own, or else that of its public suffix


@lru_cache(maxsize=1024)
def parse_record(text: str) -> Record | None:
    """None unless this is a DMARC record. A tag that is not valid is ignored, and costs no other."""
    version = _VERSION.match(text)
    if version is None:
        return None
    tags: dict[str, str] = {}
    for tag in text[version.end() :].lower().split(";"):
        name, _, value = tag.partition("=")
        tags.setdefault(name.strip(), value.strip())
    # pct=0 is how RFC 7489 spelled t=y. No other percentage survives in RFC 9989.
    lowered = tags.get("t") == "y" or tags.get("pct") == "0"
    policies = []
    level = 0
    for name in ("p", "sp", "np"):  # each defaults to the one before
        if (word := tags.get(name)) in POLICIES:
            level = POLICIES.index(word)
        policies.append(POLICIES[max(level - lowered, 0)])
    own, subdomain, nonexistent = policies
    return Record(
        own, subdomain, nonexistent, tags.get("adkim") == "s", tags.get("aspf") == "s", tags.get("psd")
    )


class TreeWalk:
    """What DNS says of DMARC, for one verification. Each method may raise DnsFailure."""

    def __init__(self, answers: Answers) -> None:
        self._answers = answers
        self._records: dict[str, Record | None] = {}

    def exists(self, domain: str) -> bool:
        return self._answers.get(domain, "A").name_exists

    def record_at(self, domain: str) -> Record | None:
        """Several records count as none."""
        if domain not in self._records:
            texts = self._answers.get(f"_dmarc.{domain}", "TXT").records
            records = [record for text in texts if (record := parse_record(text[:_MAX_RECORD_LENGTH]))]
            self._records[domain] = records[0] if len(records) == 1 else None
        return self._records[domain]

    def organization(self, domain: str) -> Organization:
        """The Organizational Domain, in at most eight look-ups.

        A listed public suffix is taken to say psd=y, as few yet do. Otherwise a record there would align
        all of its customers with each other.
        """
        labels = domain.split(".")
        registered = registered_domain(domain)
        parents = [
            ".".join(labels[-count:]) for count in range(min(len(labels) - 1, _MAX_PARENT_LABELS), 0, -1)
        ]
        found = Organization(domain, None)
        for name in (domain, *parents):
            record = self.record_at(name)
            if record is None:
                continue
            if name != domain and (record.psd == "y" or len(name) < len(registered)):
                below = max(".".join(labels[-name.count(".") - 2 :]), registered, key=len)
                return found if found.record and found.domain == below else Organization(below, record)
            found = Organization(name, record)
            if record.psd in ("y", "n") or name == registered:
                break
        return found
