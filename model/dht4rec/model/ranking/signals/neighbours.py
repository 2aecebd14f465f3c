"""How strongly an item goes with the history's last event, its last few and its recent ones."""

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.positions import last_positions
from dht4rec.model.ranking.signals.group import SignalGroup
from dht4rec.model.trained.blend import Floats
from dht4rec.model.trained.neighbours import RELATIONS, Links, NeighbourTable

RECENT_EVENTS = 20
SPANS = ("last", "last_few", "recent")
SPAN_WEIGHTS = np.array([[0.0], [0.7], [0.97]]) ** np.arange(RECENT_EVENTS)
"""For each span, the weight of each event, the newest first."""
SPAN_SHARES = {
    events: SPAN_WEIGHTS[:, :events] / SPAN_WEIGHTS[:, :events].sum(axis=1, keepdims=True)
    for events in range(1, RECENT_EVENTS + 1)
}
"""By the number of events: the same weights, adding up to 1."""


def recent_rows(context: Context) -> Rows:
    """The newest first."""
    return context.events.favoured.rows[: -RECENT_EVENTS - 1 : -1]


def recent_links(context: Context) -> Links:
    return context.model.required(NeighbourTable).links(recent_rows(context))


def strongest_link(context: Context, rows: Rows) -> Rows:
    """For each row, the position in `context.events.favoured.rows` of the event that it goes with most, or -1."""
    strengths_EK = _strengths(context, rows).sum(axis=2)
    strengths_EK *= SPAN_WEIGHTS.sum(axis=0)[: len(strengths_EK), None]
    return np.where(
        strengths_EK.any(axis=0), len(context.events.favoured.rows) - 1 - strengths_EK.argmax(axis=0), -1
    )


def _strengths(context: Context, rows: Rows) -> NDArray[np.float32]:
    """By recent event, row and relation."""
    links = context.once(recent_links)
    # The extra column takes the links to all other items.
    entries_EK = np.zeros((len(recent_rows(context)), len(rows) + 1), np.intp)
    entries_EK[links.owners, last_positions(context, links.rows, rows)] = links.entries
    return context.model.required(NeighbourTable).strengths.take(entries_EK[:, :-1], axis=0)


def _read(context: Context, rows: Rows) -> Floats:
    strengths_EKR = _strengths(context, rows)
    events = len(strengths_EKR)
    sums = SPAN_SHARES[events] @ strengths_EKR.reshape(events, -1)
    sums = sums.reshape(len(SPANS), len(rows), len(RELATIONS)).transpose(0, 2, 1)
    signals_SK: Floats = np.log1p(12 * sums).reshape(len(SPANS) * len(RELATIONS), len(rows))
    return signals_SK


NEIGHBOURS = SignalGroup(tuple(f"{relation}_{span}" for span in SPANS for relation in RELATIONS), _read)
