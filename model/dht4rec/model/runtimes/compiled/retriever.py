"""An exact scan whose choice of the best rows is compiled."""

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.item_table import ItemTable
from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.retrieval.exact import ExactRetriever
from dht4rec.model.runtimes.compiled.ranking import compile_ranking

_MOST_ITEMS = 10_000
"""The compiled choice passes over the scores many times, so NumPy's is faster on more."""


class CompiledRetriever(ExactRetriever):
    def __init__(self, table: ItemTable) -> None:
        super().__init__(table)
        self._code = compile_ranking()

    def _highest_sums(self, products: NDArray[np.float32], biases: NDArray[np.float32], k: int) -> Rows:
        if len(products) > _MOST_ITEMS:
            return super()._highest_sums(products, biases, k)
        best = np.empty(k, np.int64)
        return best[: self._code.highest_sums(products, biases, best)]
