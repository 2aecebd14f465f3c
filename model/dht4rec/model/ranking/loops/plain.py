"""The steps in NumPy, which defines what they give. Names end in their axes: O owners, K rows, S sums, R relations."""

import math

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.inputs.merges import MergeRule, Vectors, block_starts
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.ordering import ScoredRows, best_first
from dht4rec.model.ranking.positions import last_positions
from dht4rec.model.ranking.signals.network import network_score
from dht4rec.model.ranking.sources.sums import best_by_sum
from dht4rec.model.retrieval.selection import Selection
from dht4rec.model.trained.blend import Floats
from dht4rec.model.trained.neighbours import RELATIONS, NeighbourTable

_EVERY_RELATION = np.ones(len(RELATIONS), np.float32)


class Loops:
    def best_first(self, rows: Rows, scores: NDArray[np.float32], k: int) -> ScoredRows:
        return best_first(rows, scores, k)

    def levelled_scores(self, context: Context, rows: Rows) -> NDArray[np.float32]:
        """The network's scores, less that of a typical popular item."""
        return network_score(context, rows) - context.once(_level)

    def best_neighbours(self, context: Context, owners: Rows, selection: Selection) -> Rows:
        """The allowed rows whose links from the owners are strongest in sum, in any order. Ties fall either way."""
        table = context.model.required(NeighbourTable)
        links = table.links(owners)
        strengths = table.strengths.take(links.entries, axis=0) @ _EVERY_RELATION
        return best_by_sum(context, selection, links.rows, strengths)

    def link_sums(self, context: Context, owners: Rows, weights_SO: Floats, rows: Rows) -> Floats:
        """By set of weights, relation and row: the weighted sum of the owners' links to the row. Rows are distinct."""
        table = context.model.required(NeighbourTable)
        links = table.links(owners)
        # The extra column takes the links to all other items.
        entries_OK = np.zeros((len(owners), len(rows) + 1), np.intp)
        entries_OK[links.owners, last_positions(context, links.rows, rows)] = links.entries
        sums = weights_SO @ table.strengths.take(entries_OK[:, :-1], axis=0).reshape(len(owners), -1)
        return sums.reshape(len(weights_SO), len(rows), len(RELATIONS)).transpose(0, 2, 1)

    def block_starts(
        self, vectors_LW: Vectors, gaps_L: NDArray[np.int64], rule: MergeRule
    ) -> NDArray[np.bool_]:
        return block_starts(vectors_LW, gaps_L, rule)


def _level(context: Context) -> float:
    vectors_NW, biases_N = context.model.table.typical_popular_items
    scores = vectors_NW.dot(context.interest_W) + biases_N
    return float(np.logaddexp.reduce(scores)) - math.log(len(scores))
