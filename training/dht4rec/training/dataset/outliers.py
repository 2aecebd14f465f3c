"""Users who would decide for everyone: crawlers, test accounts, and clocks that run far ahead."""

import shlex

import numpy as np

from dht4rec.data.read_report import counted
from dht4rec.model.events.times import DAY_MS
from dht4rec.training.dataset.sequences import Indices, Mask, Sequences, offsets_of

_BUSY_RANK = 5
"""The fifth busiest user stands for the busy but ordinary ones."""
_TIMES_AS_BUSY = 4
_LEAST_COUNT = 50
_LEAST_SHARE = 0.01
_STRAY_GAP_MS = 7 * DAY_MS


def outsize_users(counts: Indices) -> Mask:
    """Mark the users who have several times what a busy one has, and enough of the whole to matter."""
    return counts > max(_TIMES_AS_BUSY * _busy_count(counts), _LEAST_COUNT, _LEAST_SHARE * counts.sum())


def within_bounds(users: Indices, suspects: Mask) -> Mask:
    """Given the user of each event or case, in order, mark those that count.

    An outsize user, or a suspect, keeps only as many of their newest as a busy user has.
    """
    counts = np.bincount(users, minlength=len(suspects))
    limits = np.where(suspects | outsize_users(counts), _busy_count(counts), counts)
    from_last: Indices = offsets_of(counts)[users + 1] - np.arange(len(users))
    return np.asarray(from_last <= limits[users])


def stray_events(sequences: Sequences) -> Mask:
    """Mark the events of a few users that follow a week or more in which nobody else did anything."""
    times, last_times = sequences.timestamps_ms, sequences.last_times_ms
    few = min(_BUSY_RANK - 1, len(last_times) // 10)
    if not sequences.has_times or not few:
        return np.zeros(len(times), dtype=np.bool_)
    tail = np.unique(times[times >= last_times[-1 - few]])
    [gaps] = np.nonzero(np.diff(tail) >= _STRAY_GAP_MS)
    return np.asarray(times > tail[gaps[0] if len(gaps) else -1])


def outlier_hints(sequences: Sequences, outliers: Indices, user_column: str | None) -> list[str]:
    """Lines for the terminal. They name users, so they must not be saved."""
    ahead = np.bincount(sequences.users[stray_events(sequences)], minlength=len(sequences.user_ids))
    hints = []
    for user in outliers[np.argsort(-sequences.lengths[outliers], kind="stable")][:_BUSY_RANK].tolist():
        user_id = sequences.user_ids[user]
        found = (
            f"has {counted(ahead[user], 'event')} dated long after everyone else's, which neither train nor test"
            if ahead[user]
            else f"is far busier than any other, with {sequences.lengths[user]:,} events, so only the newest count"
        )
        flag = shlex.quote(f"{user_column or 'user_id'}!={user_id}")
        hints.append(f"Hint: One user {found}. To leave out a crawler or a test account, add --where {flag}.")
    return hints


def _busy_count(counts: Indices) -> int:
    """Among a handful of users, the median one stands for the busy."""
    active = np.sort(counts[counts > 0])[::-1]
    return int(active[min(_BUSY_RANK - 1, len(active) // 2)]) if len(active) else 0
