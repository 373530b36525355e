"""From a message's evidence and envelope to the verdict on its sender."""

import time
from dataclasses import replace

from postbay.auth.answers import Answers
from postbay.auth.arc import check_chain
from postbay.auth.dmarc import AuthorDomain, Identifier, Judgement
from postbay.auth.dmarc_record import TreeWalk
from postbay.auth.evidence import Evidence
from postbay.auth.keys import KeyChecks
from postbay.auth.resolver import Resolver
from postbay.auth.results import DkimResult, DmarcResult, SpfResult, Verdict
from postbay.auth.signature import Signature
from postbay.auth.spf import SpfCheck


class Verifier:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver

    async def verify(
        self, evidence: Evidence, *, client_ip: str | None, helo: str | None, mail_from: str, timeout: float
    ) -> Verdict:
        """Never raises. After `timeout` seconds, what is finished counts and the rest is temperror.

        `mail_from` is "" for the null sender; `client_ip` is None for local delivery.
        """
        deadline = time.monotonic() + timeout
        answers = Answers(self._resolver)
        spf = SpfCheck(answers, client_ip, helo, mail_from)
        keys = KeyChecks(answers)
        walk = TreeWalk(answers)
        while True:
            verdict = _judge(evidence, spf.result(), keys, walk)
            remaining = deadline - time.monotonic()
            if not answers.missing or remaining <= 0 or not await answers.wait(remaining):
                return verdict


def _judge(evidence: Evidence, spf: SpfResult, keys: KeyChecks, walk: TreeWalk) -> Verdict:
    authors = [AuthorDomain(domain, walk) for domain in evidence.authors.domains]
    dkim = tuple(_dkim_result(signature, keys, authors) for signature in evidence.dkim)
    identifiers = _identifiers(evidence, spf, dkim)
    dmarc = _strictest(evidence, [author.judge(identifiers) for author in authors])
    verified: bool | None = False
    if evidence.authors.sole_domain:
        verified = authors[0].authenticated([each for each in identifiers if each.covers_message])
    return Verdict(
        spf,
        dkim + evidence.unchecked,
        dmarc.result,
        check_chain(evidence.arc, keys),
        sender_verified=verified is True,
        dmarc_undecided=dmarc.undecided,
        sender_undecided=verified is None,
    )


def _dkim_result(
    signature: Signature | DkimResult, keys: KeyChecks, authors: list[AuthorDomain]
) -> DkimResult:
    domain = signature.domain
    aligned = domain is not None and any(author.aligns(domain, by_dkim=True) for author in authors)
    if isinstance(signature, DkimResult):
        return replace(signature, aligned=aligned)
    result, reason = keys.check(signature)
    return DkimResult(result, domain, signature.selector, aligned, reason or signature.gap)


def _identifiers(evidence: Evidence, spf: SpfResult, dkim: tuple[DkimResult, ...]) -> list[Identifier]:
    identifiers = [
        Identifier(signature.domain, True, checked.result == "pass", covers_message=signature.gap is None)
        for signature, checked in zip(evidence.dkim, dkim, strict=True)
        if isinstance(signature, Signature) and checked.result in ("pass", "temperror")
    ]
    if spf.domain and spf.result in ("pass", "temperror"):
        identifiers.append(Identifier(spf.domain, False, spf.result == "pass"))
    return identifiers


def _strictest(evidence: Evidence, judgements: list[Judgement]) -> Judgement:
    if evidence.authors.too_many:  # or a crowd of domains would hide the one that rejects
        return Judgement(DmarcResult("fail", "reject", None), undecided=False)
    if not judgements:
        return Judgement(DmarcResult("none", None, None), undecided=False)
    return max(judgements, key=Judgement.severity)
