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


class Timeline(NamedTuple):
    """The newest events, oldest first."""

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


def timeline(context: Context) -> Timeline:
    rows, times = (
        context.events.favoured.rows[-MAX_EVENTS:],
        context.events.favoured.timestamps_ms[-MAX_EVENTS:],
    )
    if times.min() < UNTIMED_BEFORE_MS:
        statistics = context.model.required(ItemStatistics)
        visits_ago = np.arange(len(rows))[::-1] // statistics.visit_events
        return Timeline(rows, visits_ago * statistics.visit_gap_ms + absence_ms(context), visits_ago)
    ages_ms = np.maximum(times[-1] - times, 0)
    visits = np.zeros(len(rows), np.int64)
    (ages_ms[:-1] - ages_ms[1:] > PAUSE_MS).cumsum(out=visits[1:])
    return Timeline(rows, ages_ms + absence_ms(context), visits[-1] - visits)
