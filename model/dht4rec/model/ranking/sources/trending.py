"""The items that most users turned to in the last hours."""

from dht4rec.model.catalogue.string_table import NO_ROWS, Rows
from dht4rec.model.counts.tallies import HOURS
from dht4rec.model.ranking.context import Context
from dht4rec.model.retrieval.selection import Selection


def trending_now(context: Context, selection: Selection) -> Rows:
    if context.counts is None:
        return NO_ROWS
    return context.counts.top(selection.k, context.now_ms, HOURS, selection.allowed)
