"""What DNS has told one verification so far.

The checks are plain functions of these answers. One that needs an answer which has not come gets
DnsFailure, as if the look-up had failed, and is run again when it comes. So there is a sound verdict
at every moment, and a warm cache gives the last one without a task or a timer.
"""

import asyncio

from postbay.auth.exchange import Answer, DnsFailure, Question
from postbay.auth.resolver import Resolver


class Answers:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        # Kept here too, since the cache may drop an answer between two runs. None is a failure.
        self._settled: dict[Question, Answer | None] = {}
        self.missing: set[Question] = set()

    def get(self, name: str, record_type: str) -> Answer:
        question = name, record_type
        if question not in self._settled:
            self._consult_cache(question)
        if answer := self._settled.get(question):
            return answer
        raise DnsFailure

    async def wait(self, timeout: float) -> bool:
        """Looks up all that is missing, and tells whether any of it was settled in time."""
        lookups = {self._resolver.look_up(question): question for question in self.missing}
        done, _ = await asyncio.wait(lookups, timeout=timeout, return_when="FIRST_COMPLETED")
        for lookup in done:
            self._settled[lookups[lookup]] = None if lookup.cancelled() else lookup.result()
        self.missing.clear()
        return bool(done)

    def _consult_cache(self, question: Question) -> None:
        try:
            if answer := self._resolver.known(question):
                self._settled[question] = answer
            else:
                self.missing.add(question)
        except DnsFailure:
            self._settled[question] = None
