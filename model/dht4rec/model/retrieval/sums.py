"""The steps that the sources which count end with."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.catalogue import Catalogue
from dht4rec.model.catalogue.positions import last_positions
from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.retrieval.selection import Selection


class Totals(NamedTuple):
    """Distinct allowed rows, each with a sum above 0."""

    rows: Rows
    sums: NDArray[Any]

    def best(self, k: int) -> Rows:
        return self.rows.take(self.sums.argpartition(-k)[-k:]) if len(self.rows) > k else self.rows


def add_up(catalogue: Catalogue, selection: Selection, rows: Rows, weights: NDArray[Any]) -> Totals:
    """A row may be listed many times."""
    # A row's weights gather where it is listed last, which for an excluded one is past the end.
    listed = np.concatenate([rows, selection.excluded])
    sums = np.bincount(last_positions(catalogue, rows, listed), weights, len(listed))[: len(rows)]
    allowed = np.logical_and(sums, selection.filter.mask.take(rows)).nonzero()[0]
    return Totals(rows.take(allowed), sums.take(allowed))
