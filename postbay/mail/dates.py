"""The Date field (RFC 5322 section 3.3)."""

import re
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_tz

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_USUAL_DATE = re.compile(
    rf"(?:\w{{3}}, +)?(\d\d?) ({'|'.join(_MONTHS)}) (\d{{4}}) (\d\d:\d\d:[0-5]\d) ([+-]\d{{4}})(?!\d)", re.A
)
_COMMENT = re.compile(r"\([^()]*\)")
_SPACED_COLON = re.compile(r" ?: ?")
_ZONE_AFTER_GMT = re.compile(r"(?:GMT|UTC)(?=[+-]\d\d:?\d\d)")
_ZONE_WITH_COLON = re.compile(r"(?<=[+-]\d\d):(?=\d\d$)")
_HALF_OF_DAY = re.compile(r" ([AP])M\b", re.I)
_MAX_DATE_CHARS = 200
_FIRST_YEAR = 1900


def parse_date(text: str) -> datetime | None:
    """The time in UTC, or None when the text names no real one. A missing zone counts as UTC."""
    try:
        if usual := _USUAL_DATE.match(text):
            day, month, year, time, zone = usual.groups()
            moment = datetime.fromisoformat(f"{year}-{_MONTHS.index(month) + 1:02}-{day:0>2}T{time}{zone}")
        else:
            moment = _unusual_date(text[:_MAX_DATE_CHARS])
        return moment.astimezone(UTC) if moment.year >= _FIRST_YEAR else None
    except ValueError, OverflowError, IndexError:
        return None


def _unusual_date(text: str) -> datetime:
    while _COMMENT.search(text):
        text = _COMMENT.sub(" ", text)
    text = _SPACED_COLON.sub(":", " ".join(text.split()))
    if text[:4].isdigit():
        moment = datetime.fromisoformat(text)
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    half = _HALF_OF_DAY.search(text)
    parts = parsedate_tz(_ZONE_WITH_COLON.sub("", _ZONE_AFTER_GMT.sub("", _HALF_OF_DAY.sub("", text))))
    if parts is None or abs(parts[9] or 0) >= 24 * 3600:
        raise ValueError(text)
    year, month, day, hour, minute, second = parts[:6]
    if half and hour <= 12:
        hour = hour % 12 + (12 if half[1] in "Pp" else 0)
    if 100 <= year < 200:  # RFC 5322 section 4.3
        year += 1900
    moment = datetime(year, month, day, hour, minute, 59 if second == 60 else second, tzinfo=UTC)
    return moment - timedelta(seconds=parts[9] or 0)
