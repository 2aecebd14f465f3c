"""An exact scan whose choice of the best rows is compiled."""

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.item_table import ItemTable
from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.retrieval.exact import ExactRetriever
from dht4rec.model.retrieval.selection import Selection
from dht4rec.model.runtimes.compiled.ranking import compile_ranking

_MOST_ITEMS = 10_000
"""The compiled choice passes over the scores many times, so NumPy's is faster on more."""


class CompiledRetriever(ExactRetriever):
    def __init__(self, table: ItemTable) -> None:
        super().__init__(table)
        self._code = compile_ranking()

    def _best_allowed(self, products: NDArray[np.float32], selection: Selection) -> Rows:
        if len(products) > _MOST_ITEMS:
            return super()._best_allowed(products, selection)
        best = np.empty(selection.k, np.int64)
        return best[: self._code.best_allowed(products, selection.filter.biases, selection.excluded, best)]
