"""The exact scan of a small catalogue as machine code."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.item_table import ItemTable
from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.retrieval.exact import ExactRetriever
from dht4rec.model.retrieval.selection import Selection
from dht4rec.model.runtimes.compiled.ranking import compile_ranking

_MOST_BYTES = 1_000_000
"""Each request reads all the vectors. If they do not stay in the processor's cache, NumPy's batches are faster."""


class CompiledRetriever(ExactRetriever):
    def __init__(self, table: ItemTable) -> None:
        super().__init__(table)
        self._scan = compile_ranking().scan

    def shortlist(self, interests_BW: NDArray[np.float32], selections: Sequence[Selection]) -> list[Rows]:
        if (vectors_NW := self._table.vectors).nbytes > _MOST_BYTES:
            return super().shortlist(interests_BW, selections)
        shortlists = []
        for position, selection in enumerate(selections):
            best = np.empty(min(selection.k, len(vectors_NW)), np.int64)
            count = self._scan(
                vectors_NW, selection.filter.biases, interests_BW[position], selection.excluded, best
            )
            shortlists.append(best[:count])
        return shortlists
