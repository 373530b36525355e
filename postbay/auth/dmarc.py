"""DMARC (RFC 9989) for one From domain, keeping what is known apart from what DNS has yet to say."""

from collections.abc import Sequence
from dataclasses import dataclass

from postbay.auth.dmarc_record import POLICIES, Record, TreeWalk
from postbay.auth.exchange import DnsFailure
from postbay.auth.results import DmarcCode, DmarcPolicy, DmarcResult
from postbay.auth.suffixes import registered_domain


@dataclass(slots=True)
class Identifier:
    """A domain for which SPF or DKIM passed, or may yet pass."""

    domain: str
    by_dkim: bool
    passed: bool  # False while its look-up is unanswered
    covers_message: bool = True


@dataclass(slots=True)
class Judgement:
    result: DmarcResult
    undecided: bool

    def severity(self) -> tuple[int, bool, int]:
        """Of several From domains, the one with the greatest decides."""
        result = self.result
        enforced = POLICIES.index(result.policy or "none") if result.result == "fail" else 0
        return enforced, self.undecided, ("pass", "none", "temperror", "fail").index(result.result)


class AuthorDomain:
    def __init__(self, domain: str, walk: TreeWalk) -> None:
        self._domain = domain
        self._walk = walk
        self._record: Record | None = None
        self._inherited = False
        self._discovered = True
        if "." not in domain:
            return
        try:
            self._record = walk.record_at(domain)
            if self._record is None:
                self._inherited = True
                self._record = walk.organization(domain).record
        except DnsFailure:
            self._discovered = False

    def aligns(self, domain: str, *, by_dkim: bool) -> bool | None:
        """None while DNS has yet to say. Without a record, only the domain itself aligns."""
        if domain == self._domain:
            return True
        # Settled without DNS, so that a stranger's name servers cannot leave the question open.
        if registered_domain(domain) != registered_domain(self._domain):
            return False
        if not self._discovered:
            return None
        if self._record is None or (self._record.strict_dkim if by_dkim else self._record.strict_spf):
            return False
        try:
            organization = self._walk.organization(self._domain).domain
            if not f".{domain}".endswith(f".{organization}"):
                return False
            return self._walk.organization(domain).domain == organization
        except DnsFailure:
            return None

    def authenticated(self, identifiers: Sequence[Identifier]) -> bool | None:
        """Whether an aligned identifier passed. None while one still may."""
        outcome: bool | None = False
        for identifier in identifiers:
            aligned = self.aligns(identifier.domain, by_dkim=identifier.by_dkim)
            if aligned and identifier.passed:
                return True
            if aligned is not False:
                outcome = None
        return outcome

    def judge(self, identifiers: Sequence[Identifier]) -> Judgement:
        passed = self.authenticated(identifiers)
        if not self._discovered:
            return Judgement(DmarcResult("temperror", None, self._domain), undecided=not passed)
        if self._record is None:
            return Judgement(DmarcResult("none", None, self._domain), undecided=False)
        policies = self._possible_policies(self._record)
        mildest, strictest = policies[0], policies[-1]
        undecided = not passed and strictest != "none" and (passed is None or mildest == "none")
        code: DmarcCode = "pass" if passed else "temperror" if passed is None or undecided else "fail"
        return Judgement(DmarcResult(code, mildest, self._domain), undecided)

    def _possible_policies(self, record: Record) -> list[DmarcPolicy]:
        """One policy, or two while DNS has yet to say whether the domain exists; the milder first."""
        if not self._inherited:
            return [record.policy]
        if record.subdomain_policy == record.nonexistent_policy:
            return [record.subdomain_policy]
        try:
            exists = self._walk.exists(self._domain)
        except DnsFailure:
            return sorted([record.subdomain_policy, record.nonexistent_policy], key=POLICIES.index)
        return [record.subdomain_policy if exists else record.nonexistent_policy]
