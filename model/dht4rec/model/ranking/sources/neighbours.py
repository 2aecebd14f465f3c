"""The items that go most with the history's last few events."""

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.ranking.context import Context
from dht4rec.model.retrieval.selection import Selection

_EVENTS = 3
"""What goes with older events, the network finds too."""


def best_neighbours(context: Context, selection: Selection) -> Rows:
    newest = context.events.favoured.rows[: -_EVENTS - 1 : -1]
    return context.loops.best_neighbours(context, newest, selection)
