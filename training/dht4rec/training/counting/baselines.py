"""Ways to recommend by counting. Each is tuned on validation, and all but `trending` count the training events.

All follow the model's rules: the same histories, the same choice about seen items, no unavailable item,
and the popular list wherever they have nothing better.
"""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.sparse import csr_array

from dht4rec.model.counts.base import Counts
from dht4rec.model.counts.tallies import DAYS, HALF_LIVES_MS, HOURS
from dht4rec.model.events.times import DAY_MS, HOUR_MS
from dht4rec.training.counting.matrices import CaseHistories, blocks, product_widths
from dht4rec.training.counting.neighbours import damping, nearby_neighbours, shared_users
from dht4rec.training.counting.popularity import PopularOrder, choose_horizon, recent_popularity
from dht4rec.training.dataset.sequences import Indices, Mask
from dht4rec.training.dataset.splits import Cases, Split
from dht4rec.training.metrics import NO_ITEM, Targets
from dht4rec.training.replay import replayed_counts

# The first value of a setting is its default, which stays unless validation shows a better one.
_VISIT_DECAYS = (0.9, 1.0, 0.97, 0.8, 0.6, 0.3)
_DECAYS = (0.8, 1.0, 0.95, 0.9, 0.65, 0.45)
_EXPONENTS = (0.3, 0.0, 0.15, 0.45, 0.6)
_RECENCY_POWERS = (0.25, 0.5, 0.75, 1.0, 2.0)
_POPULARITY_POWERS = (0.0, 0.1, 0.2, 0.4)
_TRENDING_FIELDS = {HALF_LIVES_MS[field].item() / HOUR_MS: field for field in (DAYS, HOURS)}
_NEARBY = {
    sign * distance: share / distance for distance in range(1, 11) for sign, share in ((1, 1), (-1, 0.5))
}
_LONGEST_READ = 100
_LEAST_WEIGHT = 0.01


@dataclass(frozen=True, eq=False)
class Baseline:
    lists: Indices
    settings: Mapping[str, float | None]
    validation_ndcg: float
    """0 where there was no time to tune."""


def run_baselines(
    split: Split,
    cases: Cases,
    *,
    k: int,
    exclude_seen: bool,
    available: Mask | None = None,
    deadline: float = math.inf,
) -> dict[str, Baseline]:
    """Return each baseline's lists for the cases, and the settings that validation chose.

    Past the deadline, on the monotonic clock, a setting keeps the best value found so far.
    """
    horizon = choose_horizon(split, exclude_seen)
    available = np.ones(len(split.sequences.item_ids), dtype=np.bool_) if available is None else available
    popular_order = PopularOrder(recent_popularity(split.training, horizon) * available)
    tuner = _Tuner(split, cases, k, exclude_seen, available, popular_order, deadline)
    # Counting cannot be cut short, so it comes before the tuning, which can.
    training, sources = split.training, tuner.sources(_LONGEST_READ)
    shared = shared_users(training, sources, popular_order)
    following = nearby_neighbours(training, tuner.sources(1), {1: 1}, popular_order)
    nearby = nearby_neighbours(training, sources, _NEARBY, popular_order)

    popular = replace(tuner.tune(tuner.popular), settings={"horizon_days": horizon})
    timed = split.sequences.has_times
    trending = tuner.tune(tuner.trending, half_life_hours=list(_TRENDING_FIELDS)) if timed else popular
    buy_again = popular if exclude_seen else tuner.tune(tuner.own_items, decay=_VISIT_DECAYS)
    return {
        "popular": popular,
        "trending": trending,
        "buy_again": buy_again,
        "frequency_recency": popular if exclude_seen else _frequency_recency(tuner, buy_again, timed),
        "item_knn": tuner.tune(
            partial(tuner.follow, shared, _LONGEST_READ), decay=_DECAYS, exponent=_EXPONENTS
        ),
        "markov": tuner.tune(partial(tuner.follow, following, 1, decay=1), exponent=(0.0, 0.15, 0.3)),
        "co_occurrence": tuner.tune(
            partial(tuner.follow, nearby, _LONGEST_READ), decay=_DECAYS, exponent=_EXPONENTS
        ),
    }


def _frequency_recency(tuner: "_Tuner", buy_again: Baseline, timed: bool) -> Baseline:
    """Fading by visits and fading by days stand in for each other, so the search starts once from each."""
    starts = [(buy_again.settings["decay"] or 1.0, 0.0), (1.0, 0.5)][: 1 + timed]
    tuned = [
        tuner.tune(
            tuner.own_items,
            recency=(recency, *_RECENCY_POWERS) if timed else (0.0,),
            decay=(decay, *_VISIT_DECAYS),
            popularity=_POPULARITY_POWERS,
        )
        for decay, recency in starts
    ]
    return max(tuned, key=lambda baseline: baseline.validation_ndcg)


class _Tuner:
    """Tunes and runs the baselines. A baseline is a method from histories and settings to lists."""

    def __init__(
        self,
        split: Split,
        cases: Cases,
        k: int,
        exclude_seen: bool,
        available: Mask,
        popular_order: PopularOrder,
        deadline: float,
    ) -> None:
        self._split, self._cases, self._k, self._deadline = split, cases, k, deadline
        self._exclude_seen, self._available, self._popular_order = exclude_seen, available, popular_order
        # Where a time limit has left few cases to measure, it leaves no more to tune on.
        self._validation = CaseHistories.for_tuning(
            split, len(cases) if deadline < math.inf else len(split.validation)
        )
        self._counts = cache(partial(replayed_counts, split))
        self._validation_targets = Targets.of(split.sequences, self._validation.cases)

    def sources(self, depth: int) -> Indices:
        """The items among the newest `depth` events of any history that will be asked about."""
        sequences = self._split.sequences
        asked = [self._validation, CaseHistories(sequences, self._cases)]
        return np.unique(sequences.items[np.concatenate([each.newest(depth)[1] for each in asked])])

    def tune(self, recommend: Callable[..., Indices], **choices: Sequence[float]) -> Baseline:
        """Choose the settings one after another, by NDCG on validation."""

        @cache
        def score(**settings: float) -> float:
            return self._validation_targets.mean_ndcg(recommend(self._validation, **settings))

        settings = {name: values[0] for name, values in choices.items()}
        ndcg = score(**settings) if time.monotonic() < self._deadline else 0.0
        for name, values in choices.items():
            for value in values:
                if time.monotonic() < self._deadline and (found := score(**settings | {name: value})) > ndcg:
                    settings[name], ndcg = value, found
        chunks = CaseHistories(self._split.sequences, self._cases).chunks()
        return Baseline(np.concatenate([recommend(chunk, **settings) for chunk in chunks]), settings, ndcg)

    def popular(self, histories: CaseHistories) -> Indices:
        return self._popular_order.popular(
            len(histories.cases), self._k, histories.banned(self._exclude_seen)
        )

    def trending(self, histories: CaseHistories, *, half_life_hours: float) -> Indices:
        """The top of the live counts, as they stood just before each case."""
        counts: Counts = self._counts(self._split.precedes_test(histories.cases))
        banned, allowed = histories.banned(self._exclude_seen), self._available.copy()
        lists = np.full((len(histories.cases), self._k), NO_ITEM)
        for case, at_ms in enumerate(histories.sequences.timestamps_ms[histories.cases.starts].tolist()):
            own = [] if banned is None else banned.indices[banned.indptr[case] : banned.indptr[case + 1]]
            allowed[own] = False
            top = counts.top(
                self._k, at_ms, _TRENDING_FIELDS[half_life_hours], lambda items: items[allowed[items]]
            )
            lists[case, : len(top)] = top
            allowed[own] = self._available[own]
        return self._popular_order.fill(lists, banned)

    def own_items(
        self, histories: CaseHistories, *, decay: float, recency: float = 0, popularity: float = 0
    ) -> Indices:
        """The user's most frequent items, each times its count in training ** `popularity`.

        An event fades by `decay` for every later visit, so the order of a basket is moot, and is divided by
        (1 + its age in days) ** `recency`.
        """
        rows, positions = histories.newest()
        visits, times = np.cumsum(histories.sequences.visit_starts), histories.sequences.timestamps_ms
        starts = histories.cases.starts[rows]
        ages: Indices = visits[starts - 1] - visits[positions]
        weights = decay**ages / (1 + (times[starts] - times[positions]) / DAY_MS) ** recency
        scores = histories.matrix(rows, positions, np.maximum(weights, 1e-20))
        return self._rank(histories, np.diff(scores.indptr), scores.__getitem__, exponent=-popularity)

    def follow(
        self, neighbours: csr_array, depth: int, histories: CaseHistories, *, decay: float, exponent: float
    ) -> Indices:
        """Add up the neighbours of the newest events, each fading by `decay` for every later event.

        An event's row is divided by the root of its item's count, and a candidate by its count ** `exponent`.
        """
        if decay < 1:
            depth = min(depth, math.ceil(math.log(_LEAST_WEIGHT, decay)))
        rows, positions = histories.newest(depth)
        reads = histories.matrix(rows, positions, decay ** (histories.cases.starts[rows] - 1 - positions))
        reads.data *= damping(self._split.training, 0.5)[reads.indices]
        widths = product_widths(reads, neighbours)
        return self._rank(histories, widths, lambda block: reads[block] @ neighbours, exponent)

    def _rank(
        self,
        histories: CaseHistories,
        widths: Indices,
        scores_of: Callable[[Indices], csr_array],
        exponent: float,
    ) -> Indices:
        scale = damping(self._split.training, exponent) * self._available
        banned = histories.banned(self._exclude_seen)
        lists = np.empty((len(widths), self._k), dtype=np.int64)
        for block in blocks(widths):
            scores = scores_of(block)
            scores.data *= scale[scores.indices]
            if banned is not None:
                # No score comes near this, so every seen item ends below zero and is passed over.
                scores = scores - banned[block] * np.float32(1e30)
            lists[block] = self._popular_order.best(scores, self._k)[0]
        return self._popular_order.fill(lists, banned)
