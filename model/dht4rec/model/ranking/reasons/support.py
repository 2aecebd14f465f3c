"""Whether each of the newest events raised or lowered the network's score of each item of a list.

The newest event is the network's query, so it is measured: the network runs with it and without it. To measure
the others would take a pass each. They are judged by what the network makes of each one alone, and by how like
the item it is, against the events around it. Array names end in their axes: R recent events, P runs, K listed items.
"""

from typing import NamedTuple

import numpy as np

from dht4rec.model.catalogue.string_table import UNKNOWN, Rows
from dht4rec.model.explain.reasons import LEAST_SUPPORT
from dht4rec.model.explain.taste_space import unit
from dht4rec.model.inputs.windows import EventColumns
from dht4rec.model.ranking.context import Context
from dht4rec.model.runtimes.interest_vectors import InterestVectors

MOST_NAMED = 4
_REACH = 8
"""To remove an older event hardly changes a score."""
_AGES_R = np.arange(_REACH)[::-1]
_FADING_R = 0.7**_AGES_R
"""About how much the network makes of each event."""
_USUAL_R = 0.6**_AGES_R
_ALONE_WEIGHT, _COSINE_WEIGHT = 0.12, 0.5
"""These bring both signs to the scale of a score."""
_REFERENCE_ITEMS = 64
_CLOSE_SHARE = 0.4


class Supporters(NamedTuple):
    rows: list[int]
    """The items without which one of the list would score lower, the strongest first."""
    leading: int
    """1, or 2 if the second comes close to the first. A faint cause would only puzzle a shopper."""


class NetworkSupport:
    def __init__(self, context: Context, rows: Rows, network: InterestVectors) -> None:
        catalogue, events = context.catalogue, context.events
        self._recent = recent = events.window.rows[-_REACH:]
        count = len(recent)
        vectors = catalogue.vectors_at(
            np.concatenate([rows, recent, catalogue.table.popular_rows[:_REFERENCE_ITEMS]])
        )
        listed, popular = slice(len(rows)), slice(len(rows) + count, None)
        # Each of them alone, then all of them, then as many from before the newest.
        newest = EventColumns(events.rows[-count - 1 :], events.timestamps_ms[-count - 1 :])
        end = len(newest.rows)
        runs = [(start, start + 1) for start in range(end - count, end)]
        runs += [(end - count, end), (0, end - 1)] if end > 1 else []
        products = network.interests_of_runs(catalogue, newest, runs) @ vectors.T
        # All scores shift with the history, so what counts is an item's lead over the popular ones.
        leads_PK = products[:, listed] - np.logaddexp.reduce(products[:, popular], axis=1, keepdims=True)

        directions = unit(vectors[: len(rows) + count])
        signs_RK = (
            _ALONE_WEIGHT * leads_PK[:count] + _COSINE_WEIGHT * directions[len(rows) :] @ directions[listed].T
        )
        usual_R = _USUAL_R[-count:]
        self.by_event_RK = (signs_RK - usual_R @ signs_RK / usual_R.sum()) * _FADING_R[-count:, None]
        if end > 1:
            rise_K = products[-2, listed] - products[-1, listed]
            self.by_event_RK[-1] = np.minimum(leads_PK[-2] - leads_PK[-1], rise_K)
        else:
            self.by_event_RK[-1] = products[0, listed]  # Nothing else can have raised the item.

    def supporters(self) -> list[Supporters]:
        recent, found = self._recent.tolist(), []
        for supports in self.by_event_RK.T.tolist():
            strongest = sorted(zip(supports, recent, strict=True), reverse=True)[:MOST_NAMED]
            rows = [*{row: None for support, row in strongest if support > LEAST_SUPPORT}]
            is_close = len(rows) > 1 and strongest[1][0] > _CLOSE_SHARE * strongest[0][0]
            found.append(Supporters(rows, 1 + is_close))
        return found

    def unopposed(self, named: Rows) -> Rows:
        """Take an item for each row, and drop those whose events the network counts against that row."""
        opposed = (self.by_event_RK * (self._recent[:, None] == named)).sum(axis=0) < 0
        return np.where(opposed, UNKNOWN, named)
