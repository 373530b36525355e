"""Counts each key's requests in the current second. Each node counts for itself."""

import time
from collections import Counter

from postbay.errors import RequestError


class RateLimit:
    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        self._second = 0
        self._counts = Counter[str]()

    def count(self, key_id: str) -> None:
        if (second := int(time.monotonic())) != self._second:
            self._second = second
            self._counts.clear()
        self._counts[key_id] += 1
        if self._counts[key_id] > self._per_second:
            message = f"This key is past {self._per_second} requests a second (api.rate_limit). Slow down."
            raise RequestError(429, "rate_limited", message, retry_after=1)
