"""How like a user's interests an item is, and the same for plain blocks of their events, to compare with.

Array names end in their axes: K items, I interests, L events, W width, F features.
"""

import numpy as np

from dht4rec.model.catalogue.catalogue import Catalogue
from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.explain.grouping import group_events
from dht4rec.model.explain.taste_space import TasteSpace, unit
from dht4rec.model.inputs.merges import MergeRule, Vectors
from dht4rec.model.inputs.windows import EventColumns


def interest_directions(catalogue: Catalogue, events: EventColumns, rule: MergeRule) -> Vectors:
    """Return [I, F] for one event or more, the strongest interest first."""
    return np.stack([group.direction_F for group in group_events(catalogue, events, rule)])


def block_directions(catalogue: Catalogue, rows: Rows, count: int) -> Vectors:
    """Return [count, F] for runs of events of equal length. There must be as many events as runs."""
    directions_LF = TasteSpace.of(catalogue.table).directions(catalogue.vectors_at(rows))
    return unit(np.add.reduceat(directions_LF, np.arange(count) * len(rows) // count))


def likeness(catalogue: Catalogue, rows: Rows, directions_IF: Vectors) -> Vectors:
    """Return the cosines [K, I]."""
    return TasteSpace.of(catalogue.table).directions(catalogue.vectors_at(rows)) @ directions_IF.T
