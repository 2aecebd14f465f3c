"""What a retriever does, and the step that all of them end with."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.retrieval.selection import Selection, without

_FEWEST_GROUPS = 256
_SMALLEST_GROUP = 12


class Retriever(Protocol):
    def shortlist(self, interests_BW: NDArray[np.float32], selections: Sequence[Selection]) -> list[Rows]:
        """For each interest vector, return the best k allowed rows of trained items.

        They are distinct and in any order, and fewer than k only if fewer are allowed. One more could enter a
        blend's list. The caller scores and sorts them, so no list depends on the retriever.
        Every excluded row is a trained item's.
        """


def best_of(rows: Rows, scores: NDArray[np.float32], selection: Selection) -> Rows:
    """Return the best k of some distinct rows that pass the filter, apart from the excluded ones."""
    positions = highest(scores, selection.k + len(selection.excluded))
    return without(rows[positions[(-scores[positions]).argsort()]], selection.excluded)[: selection.k]


def highest(scores: NDArray[np.float32], k: int) -> Rows:
    """Return the positions of the k highest scores in any order, leaving out minus infinity."""
    group_count = max(_FEWEST_GROUPS, 8 * k)
    if len(scores) < _SMALLEST_GROUP * group_count:
        return _partitioned(scores, k)
    # Partitioning costs many times as much as comparing, and k groups' maxima show what the k-th must reach.
    maxima = scores[: len(scores) - len(scores) % group_count].reshape(-1, group_count).max(axis=0)
    positions: Rows = (scores >= np.partition(maxima, -k)[-k]).nonzero()[0]
    return positions[_partitioned(scores[positions], k)]


def _partitioned(scores: NDArray[np.float32], k: int) -> Rows:
    if len(scores) <= k:
        return (scores > -np.inf).nonzero()[0]
    positions = scores.argpartition(-k)[-k:]
    # The partition puts the lowest of them first.
    return positions if scores.item(positions.item(0)) > -np.inf else positions[scores[positions] > -np.inf]
