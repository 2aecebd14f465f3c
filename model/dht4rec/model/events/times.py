"""Timestamps: whole milliseconds since 1970, in UTC."""

import math
import re
from datetime import UTC, datetime, timedelta

from dht4rec.model.arrays import WHOLE_NUMBER
from dht4rec.model.errors import InputError

HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS
MILLISECONDS_FROM = 10**11
"""A Unix time from here up counts milliseconds, and below it seconds."""
MAX_TIMESTAMP_MS = 253_402_300_799_999
"""The end of the year 9999, past which RFC 3339 has no spelling."""
UNTIMED_BEFORE_MS = DAY_MS
"""A stamp on the first day of 1970 gives an order but no time: logs without times are stamped so."""
NO_TIMESTAMP = 0
"""The stamp of an inline event that was sent without a time."""
CLOCK_SKEW_MS = 60_000
"""An event that is further ahead of our clock than this is from the future."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]+)?")
_COMPACT_DATE = re.compile(r"((?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9])([0-9]{4}|[0-9]{6})?")
"""Such as 20250313 or 202503131015. As a Unix time it would lie in the 1970s, or centuries ahead."""


def parse_timestamp(value: object) -> int:
    """Return milliseconds since the epoch for RFC 3339 text, a datetime or a Unix time. No zone means UTC."""
    if isinstance(value, str):
        value = _parse_time_text(value)
    if isinstance(value, datetime):
        milliseconds = ((value if value.tzinfo else value.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND
    elif isinstance(value, WHOLE_NUMBER) and not isinstance(value, bool):
        milliseconds = int(value) * (1 if value >= MILLISECONDS_FROM else 1000)
    elif isinstance(value, float) and math.isfinite(value * 1000):
        milliseconds = round(value * (1 if value >= MILLISECONDS_FROM else 1000))
    else:
        raise InputError("A timestamp is RFC 3339 text, or a finite number of Unix seconds or milliseconds.")
    if not 0 <= milliseconds <= MAX_TIMESTAMP_MS:
        raise InputError("A timestamp lies between the years 1970 and 9999. Give seconds or milliseconds.")
    return milliseconds


def _parse_time_text(text: str) -> datetime | float:
    compact = _COMPACT_DATE.fullmatch(text)
    if not compact and _NUMBER.fullmatch(text):
        return float(text)
    try:
        return datetime.fromisoformat("T".join(filter(None, compact.groups())) if compact else text.upper())
    except ValueError:
        raise InputError(f"{text[:40]!r} is not a timestamp. Write it like 2026-01-05T10:00:00Z.") from None


def format_timestamp(timestamp_ms: int) -> str:
    """Return RFC 3339 in UTC, with milliseconds only where there are some."""
    moment = _EPOCH + int(timestamp_ms) * _MILLISECOND
    precision = "milliseconds" if timestamp_ms % 1000 else "seconds"
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")
