"""How strongly an item goes with the history's last event, its last few and its recent ones."""

import numpy as np

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.signals.group import SignalGroup
from dht4rec.model.trained.blend import Floats
from dht4rec.model.trained.neighbours import RELATIONS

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


def strongest_link(context: Context, rows: Rows) -> Rows:
    """For each row, the position in `context.events.favoured.rows` of the event that it goes with most, or -1."""
    recent = recent_rows(context)
    weights_EE = np.diag(SPAN_WEIGHTS.sum(axis=0)[: len(recent)])
    strengths_EK = context.loops.link_sums(context, recent, weights_EE, rows).sum(axis=1)
    return np.where(
        strengths_EK.any(axis=0), len(context.events.favoured.rows) - 1 - strengths_EK.argmax(axis=0), -1
    )


def _read(context: Context, rows: Rows) -> Floats:
    recent = recent_rows(context)
    sums_SRK = context.loops.link_sums(context, recent, SPAN_SHARES[len(recent)], rows)
    signals_SK: Floats = np.log1p(12 * sums_SRK).reshape(len(SPANS) * len(RELATIONS), len(rows))
    return signals_SK


NEIGHBOURS = SignalGroup(tuple(f"{relation}_{span}" for span in SPANS for relation in RELATIONS), _read)
