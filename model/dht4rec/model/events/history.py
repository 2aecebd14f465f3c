"""An event, and a user's events in order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.errors import InputError
from dht4rec.model.events.ids import parse_id
from dht4rec.model.events.times import NO_TIMESTAMP
from dht4rec.model.later_fields import LaterFields

MAX_VALUE = 1e12

_Entry = TypeVar("_Entry")
_Column = Sequence[_Entry | None] | None


class _EventTuple(NamedTuple):
    item_id: str
    timestamp_ms: int
    type: str | None


class Event(LaterFields, _EventTuple):
    """One event of a known user. It unpacks as its item, time and type.

    >>> Event("sku-7", 1_767_607_200_000, "purchase", value=12.5).value
    12.5
    """

    value: float | None = None
    """The money for the whole line. A store takes two events that differ only in it for the same one."""

    def __new__(
        cls,
        item_id: str,
        timestamp_ms: int = NO_TIMESTAMP,
        type: str | None = None,
        value: float | None = None,
    ) -> "Event":
        event = tuple.__new__(cls, (item_id, timestamp_ms, type))
        if value is not None:
            event.value = value
        return event


EVENT_FIELDS = (*Event._fields, "value")


def parse_value(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) <= MAX_VALUE:
        raise InputError(f"An event's value is a number between -{MAX_VALUE:,.0f} and {MAX_VALUE:,.0f}.")
    return float(value)


@dataclass(frozen=True, slots=True, eq=False)
class History:
    """A user's events, oldest first. It is kept by column so that a long one is cheap to decode.

    >>> History.of([Event("sku-7"), Event("sku-9", type="purchase")]).item_ids
    ['sku-7', 'sku-9']
    """

    item_ids: Sequence[str]
    timestamps_ms: NDArray[np.int64]
    types: Sequence[str | None] | None = None
    """None when no event has a type."""
    values: Sequence[float | None] | None = None
    """None when no event has a value."""

    @classmethod
    def of(cls, events: Iterable[Event] = ()) -> "History":
        item_ids, times, types, values = [], [], [], []
        for event in events:
            item_id, timestamp_ms, event_type = event
            item_ids.append(item_id if isinstance(item_id, str) else parse_id(item_id))
            times.append(timestamp_ms)
            types.append(event_type)
            values.append(event.value)
        return cls(
            item_ids,
            np.array(times, np.int64),
            types if any(types) else None,
            values if values.count(None) < len(values) else None,
        )

    def __len__(self) -> int:
        return len(self.item_ids)

    def __iter__(self) -> Iterator[Event]:
        times = self.timestamps_ms.tolist()
        return map(Event, self.item_ids, times, self._filled(self.types), self._filled(self.values))

    def __add__(self, later: "History") -> "History":
        if not len(self.item_ids) or not len(later.item_ids):
            return self or later
        return History(
            [*self.item_ids, *later.item_ids],
            np.concatenate([self.timestamps_ms, later.timestamps_ms]),
            self._joined(self.types, later, later.types),
            self._joined(self.values, later, later.values),
        )

    def since(self, timestamp_ms: int) -> "History":
        start = int(self.timestamps_ms.searchsorted(timestamp_ms))
        return History(
            self.item_ids[start:],
            self.timestamps_ms[start:],
            self.types and self.types[start:],
            self.values and self.values[start:],
        )

    def _joined(self, own: _Column[_Entry], later: "History", theirs: _Column[_Entry]) -> _Column[_Entry]:
        return [*self._filled(own), *later._filled(theirs)] if own or theirs else None

    def _filled(self, column: _Column[_Entry]) -> Sequence[_Entry | None]:
        return [None] * len(self) if column is None else column
