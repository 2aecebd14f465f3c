"""How long ago each event of a history was, in time and in visits."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.events.times import DAY_MS, UNTIMED_BEFORE_MS
from dht4rec.model.inputs.gaps import PAUSE_MS
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.traffic import live_traffic
from dht4rec.model.trained.item_statistics import ItemStatistics

MAX_EVENTS = 1000
"""As many as a store keeps by default, so that training and serving see the same."""
_LONGEST_ABSENCE_MS = 90 * DAY_MS
"""A longer one counts as this long: few logs are long enough to show what it means."""


class Visits(NamedTuple):
    """The newest events, oldest first."""

    rows: Rows
    times_ms: NDArray[np.int64] | None
    """They are capped at the last one. None if some event has no time."""
    pauses: NDArray[np.intp]
    """The positions of the events after which another visit begins."""


class Timeline(NamedTuple):
    """The same events."""

    rows: Rows
    ages_ms: NDArray[np.int64]
    visits_ago: NDArray[np.int64]


def absence_ms(context: Context) -> int:
    """The time since the history's last event.

    Without live traffic the clock says nothing, as when an old log is served, and that event stands for now.
    """
    if not context.once(live_traffic):
        return 0
    last_ms = int(context.events.favoured.timestamps_ms[-1])
    if last_ms < UNTIMED_BEFORE_MS:
        return context.model.required(ItemStatistics).visit_gap_ms
    return min(max(context.now_ms - last_ms, 0), _LONGEST_ABSENCE_MS)


def visits(context: Context) -> Visits:
    rows, times = context.events.favoured.newest(MAX_EVENTS)
    if times.item(times.argmin()) < UNTIMED_BEFORE_MS:
        size = context.model.required(ItemStatistics).visit_events
        return Visits(rows, None, np.arange((len(rows) - 1) % size, len(rows) - 1, size))
    times = np.minimum(times, times.item(-1))
    return Visits(rows, times, (times[1:] - times[:-1] > PAUSE_MS).nonzero()[0])


def timeline(context: Context) -> Timeline:
    rows, times, pauses = context.once(visits)
    visits_ago = len(pauses) - pauses.searchsorted(np.arange(len(rows)))
    if times is None:
        ages_ms = visits_ago * context.model.required(ItemStatistics).visit_gap_ms + absence_ms(context)
    else:
        ages_ms = times.item(-1) + absence_ms(context) - times
    return Timeline(rows, ages_ms, visits_ago)
