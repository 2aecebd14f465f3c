"""Put scored rows in order, and cut them to a list."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Rows

_SORTED_WHOLE = 64


class ScoredRows(NamedTuple):
    rows: Rows
    scores: NDArray[np.float32]


def best_first(rows: Rows, scores: NDArray[np.float32], k: int) -> ScoredRows:
    """Of items with one score, the lower row comes first."""
    if len(rows) > max(k, _SORTED_WHOLE):
        kept = scores >= np.partition(scores, -k)[-k]
        rows, scores = rows[kept], scores[kept]
    order = np.lexsort((rows, -scores))[:k]
    return ScoredRows(rows.take(order), scores.take(order))
