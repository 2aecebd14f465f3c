"""Score every allowed item with NumPy."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.item_table import ItemTable
from dht4rec.model.catalogue.string_table import NO_ROWS, Rows
from dht4rec.model.retrieval.base import best_of, highest
from dht4rec.model.retrieval.selection import Selection

_SCORES_AT_ONCE = 4_000_000
_NARROW_SHARE = 8
"""Fetching scattered rows costs several times as much as scanning, so it pays below one row in this many."""
_ROWS_AT_ONCE = 4096
"""Scattered rows are fetched in pieces that stay in the processor's cache."""
_NEVER = np.array(-np.inf, np.float32)


class ExactRetriever:
    def __init__(self, table: ItemTable) -> None:
        self._table = table

    def shortlist(self, interests_BW: NDArray[np.float32], selections: Sequence[Selection]) -> list[Rows]:
        shortlists = [NO_ROWS] * len(selections)
        broad = []
        for position, selection in enumerate(selections):
            if selection.filter.trained_count * _NARROW_SHARE < len(self._table.vectors):
                shortlists[position] = self._among_allowed(interests_BW[position], selection)
            else:
                broad.append(position)
        step = max(1, _SCORES_AT_ONCE // len(self._table.vectors))
        for first in range(0, len(broad), step):
            positions = broad[first : first + step]
            asking_BW = interests_BW if len(positions) == len(selections) else interests_BW[positions]
            scores_BN = asking_BW.dot(self._table.vectors.T)
            for row, position in enumerate(positions):
                scores, selection = scores_BN[row], selections[position]
                scores += selection.filter.biases
                scores.put(selection.excluded, _NEVER)
                shortlists[position] = highest(scores, selection.k)
        return shortlists

    def _among_allowed(self, interest: NDArray[np.float32], selection: Selection) -> Rows:
        rows = selection.filter.trained_rows
        scores = self._table.biases[rows]
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            piece = slice(first, first + _ROWS_AT_ONCE)
            scores[piece] += self._table.vectors.take(rows[piece], axis=0) @ interest
        return best_of(rows, scores, selection)
