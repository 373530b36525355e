"""Stored times are whole microseconds since 1970, and ids begin with the time they were made."""

import os
import time
from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def now() -> int:
    return time.time_ns() // 1000


def after(seconds: float) -> int:
    return now() + int(seconds * SECOND)


def to_datetime(moment: int) -> datetime:
    return _EPOCH + timedelta(microseconds=moment)


def from_datetime(moment: datetime) -> int:
    """A time without a zone is taken as UTC."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def new_id() -> str:
    """A version 7 UUID (RFC 9562 §5.7), so that new rows go to the end of an index.

    Leases and Message-IDs must be hard to guess, and `uuid.uuid7` counts up within a millisecond.
    """
    millis, noise = f"{now() // 1000:012x}", os.urandom(10).hex()
    variant = "89ab"[int(noise[3], 16) & 3]
    return f"{millis[:8]}-{millis[8:]}-7{noise[:3]}-{variant}{noise[4:7]}-{noise[8:]}"
