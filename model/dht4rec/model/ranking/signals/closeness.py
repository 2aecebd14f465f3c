"""How close an item is to the history's recent ones, by the network's vectors and in popularity."""

import numpy as np

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.signals.group import SignalGroup
from dht4rec.model.ranking.signals.neighbours import SPAN_SHARES, SPANS, recent_rows
from dht4rec.model.trained.blend import Floats
from dht4rec.model.trained.item_statistics import STATISTICS, ItemStatistics

_POPULARITY = STATISTICS.index("popularity")
_COSINE_SCALE = 3
_NAMES = (*(f"close_to_{span}" for span in SPANS), "closest", "close_to_interest")


def _read(context: Context, rows: Rows) -> Floats:
    recent = recent_rows(context)
    both, count = np.concatenate([rows, recent]), len(rows)
    vectors_NW = np.concatenate([context.catalogue.vectors_at(both), context.interest_W[None]], dtype=float)
    # An item that is known by its id alone has a vector of zeros.
    scales_N = np.sqrt(_COSINE_SCALE / np.maximum(np.vecdot(vectors_NW, vectors_NW), 1e-12))
    cosines_EK = vectors_NW[count:] @ vectors_NW[:count].T * scales_N[:count] * scales_N[count:, None]
    shares_SE = SPAN_SHARES[len(recent)]
    popularity_N = context.model.required(ItemStatistics).table_NS.take(both, axis=0, mode="clip")[
        :, _POPULARITY
    ]

    signals_SK = np.empty((len(_NAMES) + 2, count))
    signals_SK[:3] = shares_SE @ cosines_EK[:-1]
    signals_SK[3], signals_SK[4] = cosines_EK[:-1].max(axis=0), cosines_EK[-1]
    signals_SK[5] = usual_popularity = shares_SE[1] @ popularity_N[count:]
    signals_SK[6] = np.abs(popularity_N[:count] - usual_popularity)
    return signals_SK


CLOSENESS = SignalGroup((*_NAMES, "usual_popularity", "popularity_gap"), _read)
