"""The rules by which new events join a history, in both stores.

A history is in time order, but for events from the future. Such an event keeps its time, so that a resend is a
duplicate, and keeps its place, so that whatever arrives later follows it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.errors import InputError
from dht4rec.model.events.history import EVENT_FIELDS, Event, History, parse_value
from dht4rec.model.events.ids import parse_id
from dht4rec.model.events.roles import EventRoles, Role
from dht4rec.model.events.times import CLOCK_SKEW_MS, MAX_TIMESTAMP_MS
from dht4rec.service.stores.base import now_ms
from dht4rec.service.stores.encoding import columns_of, decode_as_sent, encode_history, in_order

STAMP_ON_ARRIVAL = -1
"""As an event's `timestamp_ms`, asks the store for the time: now, or just after the user's newest event.

Only the store can keep such stamps distinct and rising when several replicas write to one user.
"""
# A step takes a few milliseconds, which is as long as a read waits behind it.
_STEP_USERS = 100
_STEP_EVENTS = 2000
_DISLIKES_SHARE = 0.1
"""Up to this share of a full history, dislikes outlast newer events."""

_identity = itemgetter(0, 1, 2)
_time_of = attrgetter("timestamp_ms")


@dataclass(frozen=True, slots=True)
class Appended:
    """What became of the events sent: `added + duplicates + trimmed` is their number."""

    added: int = 0
    duplicates: int = 0
    trimmed: int = 0
    """A full history had no room for them."""
    evicted: int = 0
    """Events stored earlier that the new ones pushed out of a full history."""

    def __add__(self, other: "Appended") -> "Appended":
        return Appended(
            self.added + other.added,
            self.duplicates + other.duplicates,
            self.trimmed + other.trimmed,
            self.evicted + other.evicted,
        )


class NewEvents(NamedTuple):
    """The events that one write added to one history. None is a duplicate, and each has its time."""

    user_id: str
    before: History
    events: list[Event]
    positions: list[int]
    """Where each stood among the events that were sent for this user."""


class Joined(NamedTuple):
    encoded: bytes | None
    """None if the history stays as it is."""
    counts: Appended
    new: NewEvents


class _Arrival(NamedTuple):
    place_ms: int
    """It goes after the events that have this place or an earlier one."""
    position: int
    event: Event
    is_late: bool
    """It may be an event that a full history once held, so it cannot push out one of the same time."""


def write_steps(events: Mapping[str, Sequence[Event]]) -> Iterator[list[str]]:
    """Split a write's users into short steps. Nothing is given unless every event can be stored."""
    _validate(events)
    user_ids, size = [], 0
    for user_id, sent in events.items():
        if sent:
            user_ids.append(user_id)
            size += len(sent)
        if len(user_ids) >= _STEP_USERS or size >= _STEP_EVENTS:
            yield user_ids
            user_ids, size = [], 0
    if user_ids:
        yield user_ids


def is_bulk(events: Mapping[str, Sequence[Event]]) -> bool:
    return len(events) > _STEP_USERS or sum(map(len, events.values())) > _STEP_EVENTS


def _validate(events: Mapping[str, Sequence[Event]]) -> None:
    for name in {event.type for sent in events.values() for event in sent} - {None}:
        try:
            parse_id(name)
        except InputError as error:
            raise InputError(f"An event type follows the rules of an id. {error}") from None
    for value in {event.value for sent in events.values() for event in sent} - {None}:
        parse_value(value)
    times = [event.timestamp_ms for sent in events.values() for event in sent]
    if times and not STAMP_ON_ARRIVAL <= min(times) <= max(times) <= MAX_TIMESTAMP_MS:
        raise InputError("A timestamp lies between the years 1970 and 9999.")


def join(user_id: str, encoded: bytes | None, sent: Sequence[Event], cap: int, roles: EventRoles) -> Joined:
    """Add events, given in order of arrival, to a stored history."""
    stored = decode_as_sent(encoded)
    before = in_order(stored) if stored else stored
    excess = max(0, len(stored) + len(sent) - cap)
    if len(sent) <= cap and (events := _simply_later(stored, sent)):
        columns = _columns_with(stored, events)
        if not excess or all(roles.role_of(name) < Role.DISLIKE for name in set(columns[2])):
            encoded = encode_history(*[column[excess:] for column in columns])
            new = NewEvents(user_id, before, events, list(range(len(sent))))
            return Joined(encoded, Appended(len(sent), evicted=excess), new)
    return _join_in_place(user_id, stored, before, sent, cap, roles)


def _join_in_place(
    user_id: str, stored: History, before: History, sent: Sequence[Event], cap: int, roles: EventRoles
) -> Joined:
    now = now_ms()
    is_ahead = stored.timestamps_ms > np.minimum(before.timestamps_ms, now + CLOCK_SKEW_MS)
    places_ms = np.maximum.accumulate(stored.timestamps_ms * ~is_ahead)
    known = _identities(stored, before, is_ahead, sent)
    arrivals = _arrivals(sent, known, int(places_ms[-1]) if stored else 0, now)
    duplicates = len(sent) - len(arrivals)

    places_ms = np.append(places_ms, np.array([arrival.place_ms for arrival in arrivals], np.int64))
    columns = _columns_with(stored, [arrival.event for arrival in arrivals])
    kept = places_ms.argsort(kind="stable")
    if len(kept) > cap:
        late = [number for number, arrival in enumerate(arrivals, len(stored)) if arrival.is_late]
        kept = kept[_survivors(places_ms, columns[2], late, cap, roles)[kept]]
    added = [arrivals[number] for number in (kept[kept >= len(stored)] - len(stored)).tolist()]
    new = NewEvents(user_id, before, [one.event for one in added], [one.position for one in added])
    if not added:
        return Joined(None, Appended(0, duplicates, len(arrivals)), new)
    counts = Appended(
        len(added), duplicates, len(arrivals) - len(added), len(stored) + len(added) - len(kept)
    )
    return Joined(encode_history(*_taken(columns, kept)), counts, new)


def _columns_with(stored: History, events: Sequence[Event]) -> list[list[Any]]:
    columns = columns_of(stored)
    for column, field in zip(columns, EVENT_FIELDS, strict=True):
        column += map(attrgetter(field), events)
    return columns


def _simply_later(stored: History, sent: Sequence[Event]) -> list[Event] | None:
    """The events with their times, if they just go at the end. Most do, and that takes a fraction of the work."""
    now, newest_ms = now_ms(), int(stored.timestamps_ms.max()) if stored else -1
    times = list(map(_time_of, sent))
    if max(newest_ms, *times) > now + CLOCK_SKEW_MS:
        return None
    if max(times) == STAMP_ON_ARRIVAL:
        stamped = enumerate(sent, max(now, newest_ms + 1))
        return [Event(event.item_id, stamp, event.type, event.value) for stamp, event in stamped]
    are_in_order = times[0] > newest_ms and times == sorted(times)
    return list(sent) if are_in_order and len(set(map(_identity, sent))) == len(sent) else None


def _identities(
    stored: History, ordered: History, is_ahead: NDArray[np.bool_], sent: Sequence[Event]
) -> set[tuple[Any, ...]]:
    """Those of the stored events that a sent one could repeat. One from the future has two: as sent, and as read."""
    times = [event.timestamp_ms for event in sent if event.timestamp_ms != STAMP_ON_ARRIVAL]
    if not times:
        return set()
    sent_ms = np.sort(times)
    nearest = sent_ms.take(sent_ms.searchsorted(ordered.timestamps_ms), mode="clip")
    is_at_a_sent_time = nearest == ordered.timestamps_ms  # np.isin takes several times as long.
    return {
        (history.item_ids[at], int(history.timestamps_ms[at]), history.types[at] if history.types else None)
        for history, could_repeat in ((ordered, is_at_a_sent_time), (stored, is_ahead))
        for at in could_repeat.nonzero()[0].tolist()
    }


def _arrivals(sent: Sequence[Event], known: set[tuple[Any, ...]], newest_ms: int, now: int) -> list[_Arrival]:
    """The events that are no duplicates, each with its place. The untimed ones come last, stamped."""
    timed: dict[tuple[Any, ...], tuple[int, Event]] = {}
    untimed = []
    for position, event in enumerate(sent):
        if event.timestamp_ms == STAMP_ON_ARRIVAL:
            untimed.append((position, event))
        else:
            timed.setdefault(_identity(event), (position, event))
    last_repeat = {event.timestamp_ms: position for key, (position, event) in timed.items() if key in known}
    fresh = [pair for key, pair in timed.items() if key not in known]
    # Events from the future that come together are most likely from one fast clock, which still orders them.
    horizon_ms = now + CLOCK_SKEW_MS
    ahead = iter(
        sorted((pair for pair in fresh if _time_of(pair[1]) > horizon_ms), key=lambda pair: pair[1][1])
    )
    arrivals, last_ms = [], newest_ms
    for position, event in fresh:
        if (time := event.timestamp_ms) > horizon_ms:
            arrivals.append(_Arrival(last_ms, *next(ahead), False))
        else:
            arrivals.append(
                _Arrival(time, position, event, time < newest_ms or position < last_repeat.get(time, 0))
            )
            last_ms = max(last_ms, time)
    for stamp, (position, event) in enumerate(untimed, max(now, last_ms + 1)):
        arrivals.append(
            _Arrival(stamp, position, Event(event.item_id, stamp, event.type, event.value), False)
        )
    return arrivals


def _survivors(
    places_ms: NDArray[np.int64], types: list[str | None], late: list[int], cap: int, roles: EventRoles
) -> NDArray[np.bool_]:
    """Mark the `cap` events that stay. Ignored events go first, and then the oldest."""
    tenure = np.ones(len(types), np.int8)
    if any(types):
        of_events = roles.of(types)
        tenure[of_events == Role.IGNORE] = 0
        dislikes = (of_events == Role.DISLIKE).nonzero()[0]
        tenure[dislikes[np.argsort(-places_ms[dislikes], kind="stable")[: int(cap * _DISLIKES_SHARE)]]] = 2
    wins_ties = np.ones(len(types), np.bool_)
    wins_ties[late] = False
    stays = np.ones(len(types), np.bool_)
    stays[np.lexsort((wins_ties, places_ms, tenure))[:-cap]] = False
    return stays


def without_items(encoded: bytes | None, item_ids: frozenset[str]) -> tuple[bytes | None, int]:
    """Return the history without these items' events, or None if it has none, and how many those are."""
    stored = decode_as_sent(encoded)
    kept = np.array([at for at, item_id in enumerate(stored.item_ids) if item_id not in item_ids], np.int64)
    if len(kept) == len(stored):
        return None, 0
    return encode_history(*_taken(columns_of(stored), kept)) if len(kept) else b"", len(stored) - len(kept)


def _taken(columns: list[list[Any]], positions: NDArray[np.int64]) -> list[list[Any]]:
    listed = positions.tolist()
    if listed == list(range(listed[0], listed[0] + len(listed))):
        return [column[listed[0] : listed[-1] + 1] for column in columns]
    return [list(taken) for taken in map(itemgetter(*listed), columns)]
