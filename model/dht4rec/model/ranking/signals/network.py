"""What the network makes of an item. It is worked out here, row by row, so that no retriever or rule can change it."""

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.signals.group import SignalGroup


def network_score(context: Context, rows: Rows) -> NDArray[np.float32]:
    products: NDArray[np.float32] = np.vecdot(context.catalogue.vectors_at(rows), context.interest_W)
    return products + context.catalogue.biases_at(rows)


def _read(context: Context, rows: Rows) -> NDArray[np.float32]:
    """Raw scores shift with the history, and with every refit."""
    return context.loops.levelled_scores(context, rows)[None]


NETWORK = SignalGroup(("network",), _read)
