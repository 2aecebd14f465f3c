"""Recent popularity: the service's fallback, and the `popular` baseline."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dht4rec.model.arrays import stable_order
from dht4rec.model.events.times import DAY_MS
from dht4rec.training.counting.matrices import CaseHistories, blocks
from dht4rec.training.dataset.sequences import Indices, Sequences
from dht4rec.training.dataset.splits import Split
from dht4rec.training.metrics import NO_ITEM, Targets

Horizon = float | None
"""The days after which an event counts half. With None, age does not matter."""

_HORIZONS: tuple[Horizon, ...] = (None, 365.0, 90.0, 30.0, 14.0, 7.0, 3.0, 1.0, 0.25, 0.0625)
_TIE_BREAK = 1e-3


def recent_popularity(sequences: Sequences, horizon: Horizon) -> NDArray[np.float32]:
    """Return a score for each item: the number of its users, each fading with the age of their last event.

    Counting users keeps one bot from deciding the list. Exactly the items with no event score 0.
    """
    return _Counts(sequences).popularity(horizon)


def choose_horizon(split: Split, exclude_seen: bool) -> Horizon:
    """Return the longest horizon whose NDCG@10 on validation is within a standard error of the best.

    A short horizon rests on few events, so it must not win by luck.
    """
    if not split.sequences.has_times or not len(split.validation):
        return None
    histories = CaseHistories.for_tuning(split)
    cases = histories.cases
    targets, counts = Targets.of(split.sequences, cases), _Counts(split.training)
    banned = histories.banned(exclude_seen)

    lists = [
        PopularOrder(counts.popularity(horizon)).popular(len(cases), 10, banned) for horizon in _HORIZONS
    ]
    scores = np.stack([targets.score(listed)["ndcg"] for listed in lists])
    gaps = scores[scores.mean(axis=1).argmax()] - scores
    return _HORIZONS[int(np.argmax(gaps.mean(axis=1) <= gaps.std(axis=1) / np.sqrt(len(cases))))]


class _Counts:
    def __init__(self, sequences: Sequences) -> None:
        is_last = sequences.later_repeats == 0
        self._items = sequences.items[is_last]
        self._event_counts = sequences.item_counts
        self._ages_days = np.zeros(len(self._items))
        if sequences.has_times and len(self._items):
            times = sequences.timestamps_ms[is_last]
            # Neither a few stamps from a wrong clock nor one user's many must make everything else look old.
            now = min(np.quantile(times, 0.999, method="lower"), sequences.last_times_ms[-2:][0])
            self._ages_days = np.maximum(now - times, 0) / DAY_MS

    def popularity(self, horizon: Horizon) -> NDArray[np.float32]:
        weights = None if horizon is None else np.exp2(-np.minimum(self._ages_days / horizon, 100))
        recent = np.bincount(self._items, weights, minlength=len(self._event_counts))
        # All-time counts order the items that have faded to nothing.
        all_time: NDArray[np.float64] = self._event_counts / self._event_counts.max(initial=1)
        return (recent + _TIE_BREAK * all_time).astype(np.float32)


class PopularOrder:
    """The popular list. It settles ties between scores, and fills the places that scores leave empty."""

    def __init__(self, popularity: NDArray[np.float32]) -> None:
        # Floats that are not negative sort as their bits do.
        self._order = stable_order(-np.asarray(popularity, np.float32).view(np.int32))
        self._popular = self._order[: np.count_nonzero(popularity)]
        self._tie_breaks = np.empty(len(popularity), dtype=np.int64)
        self._tie_breaks[self._order] = np.arange(len(popularity), 0, -1)

    def best(self, scores: csr_array, k: int) -> tuple[Indices, NDArray[np.float32]]:
        """Return each row's k best items among those with a positive score, and their scores."""
        # Positive floats sort as their bits do, so one integer holds the score and the tie-break.
        keys = scores.data.view(np.int32).astype(np.int64) << 32 | self._tie_breaks[scores.indices]
        lengths = np.diff(scores.indptr)
        width = max(lengths.max(initial=0), k)
        table = np.zeros((len(lengths), width), dtype=np.int64)
        table[np.arange(width) < lengths[:, None]] = keys
        table.partition(width - k, axis=1)
        top = np.sort(table[:, width - k :], axis=1)[:, ::-1]
        top_scores = (top >> 32).astype(np.int32).view(np.float32)
        items = self._order[-(top & 0xFFFFFFFF)]
        return np.where(top_scores > 0, items, NO_ITEM), top_scores

    def fill(self, lists: Indices, banned: csr_array | None) -> Indices:
        """Complete the lists with the most popular items that are neither listed nor banned."""
        lists, k = lists.copy(), lists.shape[1]
        pending, depth = np.flatnonzero(lists[:, -1] == NO_ITEM), 4 * k
        while len(pending):
            head = self._popular[:depth]
            for block in blocks(np.full(len(pending), depth)):
                rows = pending[block]
                lists[rows] = _extend(lists[rows], head, None if banned is None else banned[rows][:, head])
            if depth >= len(self._popular):
                break
            pending, depth = pending[lists[pending, -1] == NO_ITEM], 4 * depth
        return lists

    def popular(self, case_count: int, k: int, banned: csr_array | None) -> Indices:
        return self.fill(np.full((case_count, k), NO_ITEM), banned)


def _extend(lists: Indices, head: Indices, banned: csr_array | None) -> Indices:
    free = np.ones((len(lists), len(head)), dtype=np.bool_) if banned is None else banned.toarray() == 0
    for listed in lists.T:
        free &= head != listed[:, None]
    places = free.cumsum(axis=1) - 1 + (lists != NO_ITEM).sum(axis=1, keepdims=True)
    rows, columns = np.nonzero(free & (places < lists.shape[1]))
    lists[rows, places[rows, columns]] = head[columns]
    return lists
