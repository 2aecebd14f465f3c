"""The items that the user has had before."""

import numpy as np

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.signals.past import habit_weights
from dht4rec.model.ranking.signals.repeat import repeat_boosts
from dht4rec.model.ranking.sources.sums import best_by_sum
from dht4rec.model.ranking.timeline import timeline
from dht4rec.model.retrieval.selection import Selection
from dht4rec.model.trained.repeat_term import MAX_EVENTS


def past_items(context: Context, selection: Selection) -> Rows:
    """All of them, as far back as a repeat term reads."""
    boosts = context.once(repeat_boosts)
    return selection.allowed(boosts.rows if boosts else np.unique(context.events.rows[-MAX_EVENTS:]))


def habitual_items(context: Context, selection: Selection) -> Rows:
    """Those that the user has had most often, a recent time counting for more."""
    rows = context.once(timeline).rows
    return best_by_sum(context, selection, rows, habit_weights(context))
