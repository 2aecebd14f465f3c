"""What the network makes of an item. It is worked out here, row by row, so that no retriever or rule can change it."""

import math

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.signals.group import SignalGroup


def network_score(context: Context, rows: Rows) -> NDArray[np.float32]:
    products: NDArray[np.float32] = np.vecdot(context.catalogue.vectors_at(rows), context.interest_W)
    return products + context.catalogue.biases_at(rows)


def _level(context: Context) -> float:
    """The score of a typical popular item. Raw scores shift with the history, and with every refit."""
    vectors_NW, biases_N = context.model.table.typical_popular_items
    scores = vectors_NW.dot(context.interest_W) + biases_N
    return float(np.logaddexp.reduce(scores)) - math.log(len(scores))


def _read(context: Context, rows: Rows) -> NDArray[np.float32]:
    return (network_score(context, rows) - context.once(_level))[None]


NETWORK = SignalGroup(("network",), _read)
