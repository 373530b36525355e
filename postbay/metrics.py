"""What the server observes of itself. Plain counts, since the mail path pays for each of them."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate

from postbay.auth.results import Verdict

_BOUNDS_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)


class Timings:
    def __init__(self) -> None:
        self.total_seconds = 0.0
        self._counts = [0] * (len(_BOUNDS_SECONDS) + 1)

    def add(self, seconds: float) -> None:
        self.total_seconds += seconds
        self._counts[bisect_left(_BOUNDS_SECONDS, seconds)] += 1

    def buckets(self) -> list[tuple[str, int]]:
        bounds = [*(str(float(bound)) for bound in _BOUNDS_SECONDS), "+Inf"]
        return list(zip(bounds, accumulate(self._counts), strict=True))


class Metrics:
    def __init__(self) -> None:
        self.messages = 0
        self.message_bytes = 0
        self.repeats = 0
        self.verified = 0
        self.intake = Timings()
        self.emails: Counter[str] = Counter()
        self.verdicts: Counter[tuple[str, str]] = Counter()
        self.refusals: Counter[str] = Counter()
        self.operations: Counter[tuple[str, int]] = Counter()
        self.operation_timings: defaultdict[str, Timings] = defaultdict(Timings)
        self.smtp_connections: Callable[[], int] | None = None
        self.stopping = False

    def message_received(
        self, verdict: Verdict, statuses: Sequence[str], size_bytes: int, seconds: float
    ) -> None:
        """`statuses` has one entry for each new email: none for a sender's retry."""
        self.messages += 1
        self.message_bytes += size_bytes
        self.repeats += not statuses
        self.verified += verdict.sender_verified
        self.intake.add(seconds)
        for status in statuses:
            self.emails[status] += 1
        self.verdicts["spf", verdict.spf.result] += 1
        for signature in verdict.dkim:
            self.verdicts["dkim", signature.result] += 1
        self.verdicts["dkim", "none"] += not verdict.dkim
        self.verdicts["dmarc", verdict.dmarc.result] += 1
        self.verdicts["arc", verdict.arc.result] += 1

    def smtp_refused(self, reason: str) -> None:
        self.refusals[reason] += 1

    def operation_done(self, name: str, status: int, seconds: float) -> None:
        self.operations[name, status] += 1
        self.operation_timings[name].add(seconds)
