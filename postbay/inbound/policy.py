"""Decides whether an inbox takes a message: an ordered list of rules, of which the first to speak wins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from postbay.auth.results import Verdict
from postbay.config.policy import Policy
from postbay.mail.domains import address_key, domain_of


@lru_cache(maxsize=1000)
def stored_policy(policy_json: str) -> Policy:
    return Policy.model_validate_json(policy_json)


class Decision(NamedTuple):
    status: Literal["approved", "rejected", "received"]
    reason: str


AWAITS_DNS = Decision("received", "dns_retry")


@dataclass(frozen=True, slots=True)
class Case:
    authors: Sequence[str]
    mail_from: str
    verdict: Verdict
    trusted_network: bool  # then no verdict counts against the message


def _is_listed(address: str, entries: frozenset[str]) -> bool:
    labels = (domain_of(address) or "").split(".")
    local_part, _, domain = address_key(address).rpartition("@")
    spellings = [f"{local_part}@{domain}", f"{local_part.partition('+')[0]}@{domain}"]
    return not entries.isdisjoint(spellings + [".".join(labels[start:]) for start in range(len(labels))])


def _unless_verified(case: Case, otherwise: Decision) -> Decision | None:
    if case.verdict.sender_verified or case.trusted_network:
        return None
    return AWAITS_DNS if case.verdict.sender_undecided else otherwise


def _block_list(policy: Policy, case: Case) -> Decision | None:
    if policy.block and any(_is_listed(sender, policy.blocked) for sender in [*case.authors, case.mail_from]):
        return Decision("rejected", "block_list")
    return None


def _dmarc(policy: Policy, case: Case) -> Decision | None:
    dmarc = case.verdict.dmarc
    if case.trusted_network or set(case.verdict.arc.vouched_by).intersection(policy.trusted_arc_sealers):
        return None
    if case.verdict.dmarc_undecided:
        return AWAITS_DNS
    if dmarc.result != "pass" and dmarc.policy in ("reject", "quarantine"):
        arc_may_excuse = policy.trusted_arc_sealers and case.verdict.arc.result == "temperror"
        return AWAITS_DNS if arc_may_excuse else Decision("rejected", f"dmarc_{dmarc.policy}")
    return None


def _require_verified(policy: Policy, case: Case) -> Decision | None:
    return (
        _unless_verified(case, Decision("rejected", "require_verified")) if policy.require_verified else None
    )


def _allow_list(policy: Policy, case: Case) -> Decision | None:
    if not policy.allow:
        return None
    otherwise = _hold_for_review(policy, case) or Decision("rejected", "allow_list")
    if len(case.authors) != 1 or not _is_listed(case.authors[0], policy.allowed):
        return otherwise
    return _unless_verified(case, otherwise) or Decision("approved", "allow_list")


def _hold_for_review(policy: Policy, case: Case) -> Decision | None:
    return Decision("received", "hold_for_review") if policy.hold_for_review else None


_RULES: tuple[Callable[[Policy, Case], Decision | None], ...] = (
    _block_list,
    _dmarc,
    _require_verified,
    _allow_list,
    _hold_for_review,
)


def decide(policy: Policy, case: Case) -> Decision:
    for rule in _RULES:
        if decision := rule(policy, case):
            return decision
    return Decision("approved", "trusted_network" if case.trusted_network else "default")
