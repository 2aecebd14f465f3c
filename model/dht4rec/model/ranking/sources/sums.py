"""The step that the sources which count end with."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.positions import last_positions
from dht4rec.model.retrieval.selection import Selection


def best_by_sum(context: Context, selection: Selection, rows: Rows, weights: NDArray[Any]) -> Rows:
    """Return the k allowed rows whose weights add up to most. A row may be listed many times."""
    # A row's weights gather where it is listed last, which for an excluded one is past the end.
    listed = np.concatenate([rows, selection.excluded])
    sums = np.bincount(last_positions(context, rows, listed), weights, len(listed))[: len(rows)]
    allowed = np.logical_and(sums, selection.filter.mask.take(rows)).nonzero()[0]
    if len(allowed) > selection.k:
        allowed = allowed.take(sums.take(allowed).argpartition(-selection.k)[-selection.k :])
    return rows.take(allowed)
