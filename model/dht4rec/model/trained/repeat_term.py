"""The repeat term: how much more likely an item is because this user has had it before.

It reads the whole history, far past the network's window. Only models of release 0.1.0 have one, and no blend.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Arrays
from dht4rec.model.events.times import HOUR_MS, UNTIMED_BEFORE_MS

MAX_EVENTS = 1000
"""As many as a store keeps by default, so that training and serving see the same."""
FEATURES = 12
_VISIT_HALF_LIVES = np.array([[2.0], [8.0]])


def repeat_features(
    indices: NDArray[np.int64], timestamps_ms: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Return a history's distinct items, and for each how often and how lately it occurred.

    A visit is a run of events with one timestamp. Without times, each event is a visit.
    """
    indices, times = indices[-MAX_EVENTS:][::-1], timestamps_ms[-MAX_EVENTS:][::-1]
    items, latest, slot, counts = np.unique(
        indices, return_index=True, return_inverse=True, return_counts=True
    )
    features = np.zeros((FEATURES, len(items)), dtype=np.float32)
    if not len(items):
        return items, features.T

    timed = times >= UNTIMED_BEFORE_MS
    visits_ago = np.concatenate([[0], np.cumsum((times[1:] != times[:-1]) | ~timed[1:])])
    visits = visits_ago[-1] + 1
    hours_ago = np.where(timed, times.max() - times, 0) / HOUR_MS

    features[0] = np.log(counts)
    features[1] = counts / visits
    features[2] = np.log1p(visits_ago[latest])
    features[3] = np.log1p(hours_ago[latest]) / 3
    features[4] = np.log1p(latest) / 3
    for row, weights in enumerate(0.5 ** (visits_ago / _VISIT_HALF_LIVES), start=5):
        features[row] = np.log1p(np.bincount(slot, weights))
    features[7] = np.log1p(np.bincount(slot, 0.5 ** (hours_ago / (24 * 60))))
    features[8] = np.log(visits) / 2
    features[9] = np.log(len(indices) / len(items))
    features[10] = np.log(len(indices) / visits) / 2
    features[11] = np.log(np.bincount(visits_ago)[visits_ago[latest]]) / 2
    return items, features.T


@dataclass(frozen=True, eq=False)
class RepeatTerm:
    """One hidden layer from an item's repeat features to a boost of its score."""

    name: ClassVar[str] = "repeats"
    weights: dict[str, NDArray[np.float32]]

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(dict(arrays))

    def to_arrays(self) -> Arrays:
        return self.weights

    def boosts(
        self, indices: NDArray[np.int64], timestamps_ms: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        items, features = repeat_features(np.asarray(indices, dtype=np.int64), timestamps_ms)
        hidden = np.maximum(features @ self.weights["hidden"] + self.weights["hidden_bias"], 0)
        return items, np.asarray(
            hidden @ self.weights["output"] + self.weights["output_bias"], dtype=np.float32
        )
