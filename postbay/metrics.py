"""Counts and timings for /metrics."""

from collections.abc import Sequence

from postbay.auth.results import Verdict


class Metrics:
    def message_received(
        self, verdict: Verdict, statuses: Sequence[str], size_bytes: int, seconds: float
    ) -> None:
        """`statuses` has one entry for each new email: none for a sender's retry."""

    def smtp_refused(self, reason: str) -> None:
        pass

    def operation_done(self, name: str, status: int, seconds: float) -> None:
        pass
