"""The steps as machine code. Each is one call, where NumPy makes a dozen, and passes over every link as often."""

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.inputs.merges import MergeRule, Vectors
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.loops.plain import Loops
from dht4rec.model.ranking.ordering import ScoredRows
from dht4rec.model.ranking.positions import scratch_by_row
from dht4rec.model.retrieval.selection import Selection
from dht4rec.model.runtimes.compiled.ranking import compile_ranking
from dht4rec.model.trained.blend import Floats
from dht4rec.model.trained.neighbours import RELATIONS, NeighbourTable

_MOST_SORTED = 200
"""NumPy sorts more rows faster."""


class CompiledLoops(Loops):
    def __init__(self) -> None:
        self._code = compile_ranking()

    def best_first(self, rows: Rows, scores: NDArray[np.float32], k: int) -> ScoredRows:
        if len(rows) > _MOST_SORTED:
            return super().best_first(rows, scores, k)
        k = min(k, len(rows))
        best = ScoredRows(np.empty(k, np.int64), np.empty(k, np.float32))
        self._code.best_first(rows, scores, *best)
        return best

    def levelled_scores(self, context: Context, rows: Rows) -> NDArray[np.float32]:
        catalogue, typical = context.catalogue, context.model.table.typical_popular_items
        scores = catalogue.biases_at(rows)
        self._code.levelled_scores(context.interest_W, *typical, catalogue.vectors_at(rows), scores)
        return scores

    def best_neighbours(self, context: Context, owners: Rows, selection: Selection) -> Rows:
        best = np.empty(min(selection.k, len(selection.filter.mask)), np.int64)
        return best[
            : self._code.best_neighbours(
                *_links(context), owners, selection.filter.mask, selection.excluded, best
            )
        ]

    def link_sums(self, context: Context, owners: Rows, weights_SO: Floats, rows: Rows) -> Floats:
        sums_SRK = np.zeros((len(weights_SO), len(RELATIONS), len(rows)))
        self._code.link_sums(*_links(context), owners, weights_SO, rows, sums_SRK)
        return sums_SRK

    def block_starts(
        self, vectors_LW: Vectors, gaps_L: NDArray[np.int64], rule: MergeRule
    ) -> NDArray[np.bool_]:
        """The rule is the compiled network's: causal, with the cosine affinity."""
        starts_DL = np.empty((rule.scales, len(gaps_L)), np.bool_)
        self._code.block_starts(vectors_LW, gaps_L, rule.split_at_pauses, starts_DL)
        return starts_DL


def _links(context: Context) -> tuple[object, ...]:
    table = context.model.required(NeighbourTable)
    return table.offsets, table.rows, table.strengths, scratch_by_row(context)
