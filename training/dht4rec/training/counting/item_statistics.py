"""Count what the blend knows of each item, and the pace of the log."""

import math

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.counts.tallies import DAYS, HALF_LIVES_MS
from dht4rec.model.counts.voting import PERIOD_MS, votes
from dht4rec.model.trained.item_statistics import STATISTICS, ItemStatistics
from dht4rec.training.dataset.sequences import Indices, Sequences

_PRIOR_REPEATS = 10.0
_MAX_REPEATS = 50
_TIMED_HALF_LIFE, _UNTIMED_HALF_LIFE = 0.03, 0.08
"""What `latest_popularity` takes for recent, as a share of all events."""


def count_statistics(sequences: Sequences, popularity: NDArray[np.float32]) -> ItemStatistics:
    """`popularity` is the popular list's. Every count is of users, so no one user decides it."""
    item_count = len(sequences.item_ids)
    distinct = sequences.newest_repeats(1)
    half_life = _TIMED_HALF_LIFE if sequences.has_times else _UNTIMED_HALF_LIFE
    columns = {
        "popularity": _relative(distinct.item_counts),
        "recent_popularity": _relative(popularity),
        "latest_popularity": _relative(np.bincount(distinct.items, 0.5 ** (_ages(distinct) / half_life))),
        "loyalty": _loyalty(sequences.newest_repeats(_MAX_REPEATS)),
        "untrained": np.zeros(item_count),
    }
    table_NS = np.stack([np.append(columns[name], name == "untrained") for name in STATISTICS], axis=1)
    first_ms = np.full(item_count + 1, np.inf)
    np.minimum.at(first_ms, sequences.items, sequences.timestamps_ms.astype(np.float64))
    shares = np.append(popularity / popularity.sum(), 0).astype(np.float32)
    pace = _pace(sequences) if sequences.has_times else (0, 1, PERIOD_MS)
    return ItemStatistics(table_NS.astype(np.float32), shares, first_ms, *pace)


def _relative(counts: NDArray[np.number]) -> NDArray[np.float64]:
    """Against the mean item, so that the blend's weights hold for a table from more events."""
    return np.asarray(np.log1p(4 * counts / counts.mean(), dtype=np.float64))


def _ages(sequences: Sequences) -> NDArray[np.float64]:
    """For each event, the share of all events that are newer."""
    times = sequences.timestamps_ms
    if not sequences.has_times:
        # All that is known is that every history ends in the present.
        times = np.arange(len(sequences)) - sequences.offsets[sequences.users + 1]
    _, places, counts = np.unique(times, return_inverse=True, return_counts=True)
    return np.asarray(1 - counts.cumsum()[places] / len(times))


def _loyalty(sequences: Sequences) -> NDArray[np.float64]:
    """The log of each item's repeats over what its users' habits would give in their later visits."""
    pairs = sequences.users.astype(np.int64) * len(sequences.item_ids) + sequences.items
    _, firsts, counts = np.unique(pairs, return_index=True, return_counts=True)
    users, items, repeats = sequences.users[firsts], sequences.items[firsts], counts - 1
    visits = np.cumsum(sequences.visit_starts)
    later_visits: Indices = visits[sequences.offsets[users + 1] - 1] - visits[firsts]
    habits = np.bincount(users, repeats) / np.maximum(np.bincount(users, later_visits), 1)
    found, expected = np.bincount(items, repeats), np.bincount(items, later_visits * habits[users])
    return np.asarray(np.log((found + _PRIOR_REPEATS) / (expected + _PRIOR_REPEATS)))


def _pace(sequences: Sequences) -> tuple[float, int, int]:
    """The usual traffic in the newer half of the log, the events in a visit and the time between visits."""
    times = np.sort(sequences.timestamps_ms[votes(sequences.users, sequences.items, sequences.timestamps_ms)])
    mean_life_ms = HALF_LIVES_MS[DAYS] / math.log(2)
    recent_votes = np.arange(1, len(times) + 1) - np.searchsorted(times, times - mean_life_ms)
    traffic = float(np.median(recent_votes[len(times) // 2 :])) if len(times) else 0

    starts = np.flatnonzero(sequences.after_pause)
    returns = starts[starts > sequences.offsets[sequences.users[starts]]]
    gaps_ms = sequences.timestamps_ms[returns] - sequences.timestamps_ms[returns - 1]
    visit_events = np.median(np.diff(starts, append=len(sequences)))
    return traffic, math.ceil(visit_events), int(np.median(gaps_ms)) if len(gaps_ms) else PERIOD_MS
