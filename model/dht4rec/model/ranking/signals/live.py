"""How many users turned to the item in the last hours and days, and how new it is."""

import numpy as np

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.counts.tallies import DAYS, HALF_LIVES_MS, HOURS
from dht4rec.model.events.times import DAY_MS
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.signals.group import SignalGroup
from dht4rec.model.ranking.traffic import live_traffic
from dht4rec.model.trained.blend import Floats
from dht4rec.model.trained.item_statistics import ItemStatistics

_PRIOR_SHARES = np.array([[0.1], [0.1], [1.0]])
"""Training's counts weigh as much as these shares of its traffic, so they take over as live traffic thins."""
_AGE_HALF_LIVES_MS = np.array([[-1.0], [-14.0]]) * DAY_MS
_HOURS_TO_DAYS = HALF_LIVES_MS[DAYS] / HALF_LIVES_MS[HOURS]
COUNTS = ("live_hours", "live_days", "live_steady")


def _read(context: Context, rows: Rows) -> Floats:
    signals_SK = np.zeros((5, len(rows)))
    if context.counts is None or not (traffic := context.once(live_traffic)):
        return signals_SK
    statistics, counts = context.model.required(ItemStatistics), context.counts.read(rows, context.now_ms)
    priors, counts_SK = _PRIOR_SHARES * statistics.traffic, signals_SK[:3]
    counts_SK[0], counts_SK[1:] = _HOURS_TO_DAYS * counts.hours, counts.days
    counts_SK += priors * statistics.shares_N.take(rows, mode="clip")
    # As counts at training's traffic, so that the weights hold for a site that has grown or shrunk.
    np.log1p(counts_SK * (statistics.traffic / (traffic + priors)), out=counts_SK)
    # The counts know an item from its first vote, and a trained one is older than that.
    ages_ms = np.maximum(counts.age_ms, context.now_ms - statistics.first_ms_N.take(rows, mode="clip"))
    np.exp2(np.abs(ages_ms) / _AGE_HALF_LIVES_MS, out=signals_SK[3:])
    return signals_SK


LIVE = SignalGroup((*COUNTS, "new_today", "new_this_month"), _read)
