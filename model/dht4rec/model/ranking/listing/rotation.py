"""A query's `rotate`: items sink that the user was served and passed over."""

import math

import numpy as np

from dht4rec.model.catalogue.string_table import UNKNOWN
from dht4rec.model.events.times import DAY_MS, NO_TIMESTAMP
from dht4rec.model.ranking.context import Context

HALF_LIFE_MS = DAY_MS
_LEAST_FACTOR = 1e-30
"""At `rotate` 1 such items sink below all others, but a score stays a number."""


def sunk(context: Context) -> dict[int, float]:
    """What is added to each such row's score: ln(1 - rotate) for each list since the user last touched it."""
    query, events = context.query, context.events.favoured
    if not query.rotate or not query.lately_served:
        return {}
    times_ms = np.where(events.timestamps_ms == NO_TIMESTAMP, context.now_ms, events.timestamps_ms)
    touched_ms = dict(zip(events.rows.tolist(), times_ms.tolist(), strict=True))
    per_list = math.log(max(1 - query.rotate, _LEAST_FACTOR))
    amounts: dict[int, float] = {}
    for served_ms, item_ids in query.lately_served:
        amount = per_list * 0.5 ** (max(context.now_ms - served_ms, 0) / HALF_LIFE_MS)
        # Many sites stamp events in whole seconds.
        second_ms = served_ms - served_ms % 1000
        for row in context.catalogue.rows_of(item_ids).tolist():
            if row != UNKNOWN and touched_ms.get(row, -1) < second_ms:
                amounts[row] = amounts.get(row, 0) + amount
    return amounts
