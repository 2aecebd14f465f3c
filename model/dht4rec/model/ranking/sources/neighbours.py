"""The items that go most with the history's last few events."""

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.ranking.context import Context
from dht4rec.model.retrieval.selection import Selection
from dht4rec.model.trained.neighbours import NeighbourTable

_EVENTS = 3
"""What goes with older events, the network finds too."""


def best_neighbours(context: Context, selection: Selection) -> Rows:
    newest, table = context.events.favoured.rows[: -_EVENTS - 1 : -1], context.model.required(NeighbourTable)
    return table.totals(context.catalogue, newest, selection).best(selection.k)
