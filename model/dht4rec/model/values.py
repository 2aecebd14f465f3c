"""Ids, timestamps, events, histories and items: the values that every part shares."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.errors import InputError

MAX_ID_LENGTH = 256
MILLISECONDS_FROM = 10**11
"""A Unix time from here up counts milliseconds, and below it seconds."""
MAX_TIMESTAMP_MS = 253_402_300_799_999
"""The end of the year 9999, past which RFC 3339 has no spelling."""
UNTIMED_BEFORE_MS = 86_400_000
"""A stamp on the first day of 1970 gives an order but no time: logs without times are stamped so."""
NO_TIMESTAMP = 0
"""The stamp of an inline event that was sent without a time."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_NOT_IN_IDS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]+)?")


class Event(NamedTuple):
    """One event of a known user."""

    item_id: str
    timestamp_ms: int = NO_TIMESTAMP
    type: str | None = None


@dataclass(frozen=True, slots=True, eq=False)
class History:
    """A user's events, oldest first. It is kept by column so that a long one is cheap to decode."""

    item_ids: Sequence[str]
    timestamps_ms: NDArray[np.int64]
    types: Sequence[str | None] | None = None
    """None when no event has a type."""

    @classmethod
    def of(cls, events: Iterable[Event] = ()) -> "History":
        listed = list(events)
        types = [event.type for event in listed]
        return cls(
            [item if isinstance(item, str) else parse_id(item) for item, _, _ in listed],
            np.array([event.timestamp_ms for event in listed], dtype=np.int64),
            types if any(types) else None,
        )

    def __len__(self) -> int:
        return len(self.item_ids)

    def __iter__(self) -> Iterator[Event]:
        return map(Event, self.item_ids, self.timestamps_ms.tolist(), self._all_types())

    def __add__(self, later: "History") -> "History":
        if not self or not later:
            return self or later
        typed = self.types is not None or later.types is not None
        return History(
            [*self.item_ids, *later.item_ids],
            np.concatenate([self.timestamps_ms, later.timestamps_ms]),
            [*self._all_types(), *later._all_types()] if typed else None,
        )

    def since(self, timestamp_ms: int) -> "History":
        start = int(self.timestamps_ms.searchsorted(timestamp_ms))
        return History(self.item_ids[start:], self.timestamps_ms[start:], self.types and self.types[start:])

    def _all_types(self) -> Sequence[str | None]:
        return [None] * len(self) if self.types is None else self.types


@dataclass(frozen=True, slots=True)
class Item:
    """What is known of an item. None means "not given": in an update, that field stays as it was."""

    item_id: str
    title: str | None = None
    categories: tuple[str, ...] | None = None
    available: bool | None = None


def parse_id(value: object) -> str:
    """Return an id exactly as written. An integer means its digits."""
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        value = str(value)
    if not isinstance(value, str):
        raise InputError(f"An id is text or an integer, not {type(value).__name__}.")
    if not 1 <= len(value) <= MAX_ID_LENGTH:
        raise InputError(f"An id has 1 to {MAX_ID_LENGTH} characters, and this one has {len(value)}.")
    if _NOT_IN_IDS.search(value):
        raise InputError("An id cannot hold a control character or a lone surrogate.")
    return value


def parse_timestamp(value: object) -> int:
    """Return milliseconds since the epoch for RFC 3339 text, a datetime or a Unix time. No zone means UTC."""
    if isinstance(value, str):
        value = _parse_time_text(value)
    if isinstance(value, datetime):
        milliseconds = ((value if value.tzinfo else value.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND
    elif isinstance(value, int | np.integer) and not isinstance(value, bool):
        milliseconds = int(value) * (1 if value >= MILLISECONDS_FROM else 1000)
    elif isinstance(value, float) and math.isfinite(value * 1000):
        milliseconds = round(value * (1 if value >= MILLISECONDS_FROM else 1000))
    else:
        raise InputError("A timestamp is RFC 3339 text, or a finite number of Unix seconds or milliseconds.")
    if not 0 <= milliseconds <= MAX_TIMESTAMP_MS:
        raise InputError("A timestamp lies between the years 1970 and 9999. Give seconds or milliseconds.")
    return milliseconds


def _parse_time_text(text: str) -> datetime | float:
    if _NUMBER.fullmatch(text):
        return float(text)
    try:
        return datetime.fromisoformat(text.upper())
    except ValueError:
        raise InputError(f"{text[:40]!r} is not a timestamp. Write it like 2026-01-05T10:00:00Z.") from None


def format_timestamp(timestamp_ms: int) -> str:
    """Return RFC 3339 in UTC, with milliseconds only where there are some."""
    moment = _EPOCH + int(timestamp_ms) * _MILLISECOND
    precision = "milliseconds" if timestamp_ms % 1000 else "seconds"
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")
