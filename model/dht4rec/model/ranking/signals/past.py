"""How often and how lately the user has had the item."""

import numpy as np

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.events.times import DAY_MS, HOUR_MS
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.positions import last_positions
from dht4rec.model.ranking.signals.group import SignalGroup
from dht4rec.model.ranking.timeline import timeline
from dht4rec.model.trained.blend import Floats

_VISIT_HALF_LIVES = np.array([[2.0], [8.0]])
_TIME_HALF_LIVES_MS = np.array([[1.0], [14.0], [90.0]]) * DAY_MS
_COUNTS = ("count", "count_2_visits", "count_8_visits", "count_1_day", "count_14_days", "count_90_days")
_OTHERS = ("had_before", "share_of_visits", "visits_since", "time_since", "events_since", "overdue")


def _event_weights(context: Context) -> Floats:
    """What each event of the timeline adds to each of the counts."""
    events = context.once(timeline)
    halvings = np.zeros((len(_COUNTS), len(events.rows)))
    np.divide(events.visits_ago, -_VISIT_HALF_LIVES, out=halvings[1:3])
    np.divide(events.ages_ms, -_TIME_HALF_LIVES_MS, out=halvings[3:])
    return np.exp2(np.maximum(halvings, -60))


def habit_weights(context: Context) -> Floats:
    """For each event of the timeline, how much it says that its item will come again."""
    weights_SE = context.once(_event_weights)
    weights: Floats = weights_SE[2] + weights_SE[4] + 0.3 * weights_SE[5]
    return weights


def _read(context: Context, rows: Rows) -> Floats:
    events = context.once(timeline)
    length = len(events.rows)
    owners = last_positions(context, events.rows, rows)
    counts_SK = np.array([np.bincount(owners, each, len(rows) + 1) for each in context.once(_event_weights)])
    counts_SK = counts_SK[:, :-1]
    latest = last_positions(context, rows, events.rows)
    earliest = length - 1 - last_positions(context, rows, events.rows[::-1])
    since_ms = events.ages_ms.take(latest, mode="clip")
    # The user's usual gap for the item, drawn towards their gap between visits while there are few repeats.
    visit_gap_ms = (events.ages_ms[0] - events.ages_ms[-1]) / max(events.visits_ago[0], 1)
    gap_ms = (events.ages_ms.take(earliest, mode="clip") - since_ms + visit_gap_ms) / np.maximum(
        counts_SK[0], 1
    )
    gap_ms = np.maximum(gap_ms, 0)  # A request's own events follow the stored ones, even if they are older.
    others_SK = [
        np.ones(len(rows)),
        np.log1p(4 * counts_SK[0] / (events.visits_ago[0] + 2)),
        np.log1p(events.visits_ago.take(latest, mode="clip")),
        np.log1p(since_ms / (HOUR_MS / 60)) / 4,
        np.log(np.maximum(length - latest, 1)),
        np.log1p(since_ms / (gap_ms + HOUR_MS)),
    ]
    return np.concatenate([np.log1p(8 * counts_SK) / 2, np.array(others_SK) * (latest < length)])


PAST = SignalGroup((*_COUNTS, *_OTHERS), _read)
